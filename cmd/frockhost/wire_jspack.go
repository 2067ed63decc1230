package main

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/js"
)

func init() {
	builtins = append(builtins, host.Builtin{Runtime: manifest.RuntimeJS, Main: js.Main})
}
