//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/sandbox/keeper"
)

// Where no view guards a protected path in a writable root, mounts must. A mount on the path itself
// would not do: a missing path offers it nothing to sit on, and it is lost when an editor renames a new
// file into place. So each folder on the way to the path is frozen: it is read-only itself, and each of
// its other entries is mounted writable. Whatever appears in such a folder later is then read-only.

// maxEntries bounds the mounts that one program's frozen folders take.
const maxEntries = 4000

// thaw adds writable mounts for the entries of a frozen folder.
func (l *layout) thaw(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil //nolint:nilerr // What cannot be listed stays read-only.
	}
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case len(l.entries) == maxEntries:
			return fmt.Errorf("%s leads to a protected path and has too many entries to guard without FUSE; grant the folders in it that the program needs", dir)
		case l.closed[path]:
		case l.frozen[path]:
			if err := l.thaw(path); err != nil {
				return err
			}
		case e.IsDir(), e.Type().IsRegular():
			l.entries = append(l.entries, keeper.Mount{Path: path, Kind: keeper.Writable, Optional: true})
		}
	}
	return nil
}

// lend prepares the writable mounts of single files that are beside a trusted file. Such a mount follows
// its file through a rename, and the file may be an editor's temporary one that is about to become the
// composition. So the file is marked, and its mount is tied to it. The caller releases the result, even
// after an error.
func lend(mounts []keeper.Mount, trusted []string) (protect.Hold, error) {
	marker := protect.NewMarker(trusted)
	var files []*os.File
	for i := range mounts {
		m := &mounts[i]
		if m.Kind != keeper.Writable || !marker.Beside(m.Path) || isFolder(m.Path) {
			continue
		}
		m.Optional, m.Inode = true, keeper.NoInode
		f, err := os.OpenFile(m.Path, unix.O_PATH|unix.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		var stat unix.Stat_t
		if info, err := f.Stat(); err != nil || info.Mode().Type() != fs.FileMode(0) || marker.IsTrusted(info) || unix.Fstat(int(f.Fd()), &stat) != nil {
			_ = f.Close()
			continue
		}
		m.Inode, files = stat.Ino, append(files, f)
	}
	if len(files) == 0 {
		return nil, nil
	}
	return marker.Lend(files)
}
