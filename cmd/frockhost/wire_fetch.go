package main

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/fetch"
)

func init() { builtins = append(builtins, host.Builtin{Manifest: fetch.Manifest, Main: fetch.Main}) }
