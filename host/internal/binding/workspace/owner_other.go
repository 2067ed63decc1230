//go:build !unix

package workspace

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}

func otherLinks(fs.FileInfo) uint32 { return 0 }
