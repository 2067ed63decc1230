// Package frockhost holds the SDK's source code for `frockhost new` to copy. It is no
// part of the API that releases keep.
//
// Plugins import [github.com/frockhost/frockhost/sdk], and programs that embed
// the host import [github.com/frockhost/frockhost/host].
package frockhost

import (
	"embed"
	"io/fs"
)

// A directive reaches only files below its own, so this one is at the root.
//
//go:embed LICENSE go.mod go.sum sdk internal/guest internal/lifetime internal/text internal/version internal/wire
var source embed.FS

//go:embed plugins/js/frockhost.d.ts
var declarations string

// JSDeclarations returns the TypeScript declarations that js packages are written against.
func JSDeclarations() string { return declarations }

// SDKSource returns the part of this module that plugins build against. Which
// files it holds changes from version to version.
func SDKSource() fs.FS { return source }
