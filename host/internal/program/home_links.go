package program

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

const (
	// linksSuffix is added to a home's path to name the file that lists the links made in the home, with a NUL
	// after each.
	linksSuffix = ".links"
	// asideSuffix is added to the name of a file or folder in a home when a link has to be made in its place. The
	// name is restored when the link is removed.
	asideSuffix = ".displaced"
)

// Link makes each of names in the home a link to the same name in the user's real home folder, user. It also
// removes the links that it made earlier and that names lacks, since a stale link would break a program that looks
// there. names are relative paths, with parents first.
func (h Home) Link(user string, names []string) error {
	recorded, err := os.ReadFile(h.Path + linksSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Programs write in the home, so it is opened as an os.Root, where no link of theirs can lead the host
	// outside.
	root, err := os.OpenRoot(h.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	// Errors inside the home are ignored. They occur only where a program has put something in the way, which
	// harms only that program.
	for name := range strings.SplitSeq(string(recorded), "\x00") {
		_, err := root.Readlink(name)
		if err != nil || slices.Contains(names, name) {
			continue
		}
		if err := root.Remove(name); err == nil {
			_ = root.Rename(name+asideSuffix, name)
		}
	}
	var list []byte
	for _, name := range names {
		list = append(append(list, name...), 0)
	}
	if !bytes.Equal(list, recorded) {
		if err := hostfs.WriteAtomic(h.Path+linksSuffix, list); err != nil {
			return err
		}
	}
	for _, name := range names {
		link(root, name, filepath.Join(user, name))
	}
	return nil
}

func link(root *os.Root, name, target string) {
	switch info, err := root.Lstat(name); {
	case err != nil:
	case info.Mode()&fs.ModeSymlink == 0:
		_ = root.Rename(name, name+asideSuffix)
	default:
		if old, _ := root.Readlink(name); old == target {
			return
		}
		_ = root.Remove(name)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err == nil {
		_ = root.Symlink(target, name)
	}
}
