package composition

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// CopiesPath returns the path of the folder beside the lock that holds copies of manifests. It is the file's path with
// the extension ".manifests".
func (f *File) CopiesPath() string {
	return strings.TrimSuffix(f.LockPath(), lockExtension) + ".manifests"
}

// CopyPath returns the path that the copy of a package's manifest has, if there is one.
func (f *File) CopyPath(id string) string { return filepath.Join(f.CopiesPath(), id+".json") }

// Repository returns the top folder of the git repository that the file is in. Without one, it returns the file's own
// folder and false.
func (f *File) Repository() (top string, found bool) {
	start := hostfs.RealPath(f.Dir())
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return start, false
		}
	}
}
