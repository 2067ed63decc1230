//go:build !linux

package protect

import (
	"io/fs"
	"os"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// On Linux, a file that a package has written is marked so that it is never loaded as the composition. Nothing
// confines a package on this system, so a package could remove the mark, and files are not marked.

// Mark does nothing on this system.
func Mark(*os.File) error { return nil }

// ReadTrusted is [hostfs.ReadSmall].
func ReadTrusted(path string, limit int) ([]byte, error) { return hostfs.ReadSmall(path, limit) }

// Revision always returns "", since no file is marked on this system.
func Revision(*os.File) string { return "" }

func inodeOf(fs.FileInfo) inode { return inode{} }
