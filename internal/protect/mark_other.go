//go:build !linux

package protect

import (
	"io/fs"
	"os"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// Nothing confines a package on this system, so it could remove any mark, and none is made.

// Mark does nothing.
func Mark(*os.File) error { return nil }

// ReadTrusted is [hostfs.ReadSmall].
func ReadTrusted(path string, limit int) ([]byte, error) { return hostfs.ReadSmall(path, limit) }

// Revision returns "".
func Revision(*os.File) string { return "" }

func inodeOf(fs.FileInfo) inode { return inode{} }
