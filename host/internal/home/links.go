package home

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
	// linksSuffix names the file beside a home that lists the links made in it, with a NUL after each.
	linksSuffix = ".links"
	// asideSuffix names what a link has displaced, until the link goes again.
	asideSuffix = ".displaced"
)

// Link gives the home a link to each of names in the folder user, at the same place, and takes away
// those that it made before and names lacks. A stale link, or a folder in a new one's way, would break
// the program that looks there. names are relative, with parents first.
func (h Home) Link(user string, names []string) error {
	recorded, err := os.ReadFile(h.Path + linksSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	root, err := os.OpenRoot(h.Path) // programs write here, so no link of theirs may lead the host outside
	if err != nil {
		return err
	}
	defer root.Close()
	// A step in the home fails only where a program has put something in the way, which is its own affair.
	for name := range strings.SplitSeq(string(recorded), "\x00") {
		if _, err := root.Readlink(name); err == nil && !slices.Contains(names, name) && root.Remove(name) == nil {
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
	if root.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = root.Symlink(target, name)
	}
}
