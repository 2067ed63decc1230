package main

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/command"
)

func init() { builtins = append(builtins, host.Builtin{Manifest: command.Manifest, Main: command.Main}) }
