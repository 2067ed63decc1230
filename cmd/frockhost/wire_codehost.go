package main

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/code"
)

func init() {
	moreCommands = append(moreCommands, (*app).execCommand)
	builtins = append(builtins, host.Builtin{Manifest: code.Manifest, Main: code.Main})
}
