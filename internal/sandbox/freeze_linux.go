//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// Where no FUSE view guards a protected path in a writable folder, mounts must. A mount on the path itself
// would not do: it needs the path to exist, and it is lost when an editor renames a new file into place. So
// each folder on the way to the path is frozen: the folder itself is read-only, and each of its other entries
// is mounted writable. Whatever appears in such a folder later is then read-only.

// maxEntries limits the mounts that one program may need to keep files writable inside folders that are mounted
// read-only to guard a protected path.
const maxEntries = 4000

// addWritableEntries adds a writable mount for each unprotected entry of a frozen folder, which is one that is
// mounted read-only because it leads to a protected path.
func (l *layout) addWritableEntries(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil //nolint:nilerr // The entries of a folder that cannot be listed stay read-only.
	}
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case len(l.entries) == maxEntries:
			return fmt.Errorf("%s leads to a protected path and has too many entries to guard without FUSE; grant the folders in it that the program needs", dir)
		case l.closed[path]:
		case l.frozen[path]:
			if err := l.addWritableEntries(path); err != nil {
				return err
			}
		case e.IsDir(), e.Type().IsRegular():
			l.entries = append(l.entries, supervisor.Mount{Path: path, Kind: supervisor.Writable, Optional: true})
		}
	}
	return nil
}

// holdWritableFiles guards against the writable mounts of single files in the folder of the composition or the
// lock. Such a mount follows its file through a rename, and the file may be an editor's temporary one that is
// about to become the composition. So each such file is marked and held, and its mount is tied to its inode.
// The caller releases the result, even after an error.
func holdWritableFiles(mounts []supervisor.Mount, trusted []string) (protect.Hold, error) {
	marker := protect.NewMarker(trusted)
	var files []*os.File
	for i := range mounts {
		m := &mounts[i]
		if m.Kind != supervisor.Writable || !marker.Beside(m.Path) || isFolder(m.Path) {
			continue
		}
		m.Optional, m.Inode = true, supervisor.NoInode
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
	return marker.Expose(files)
}
