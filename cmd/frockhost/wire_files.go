package main

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/files"
)

func init() { builtins = append(builtins, host.Builtin{Manifest: files.Manifest, Main: files.Main}) }
