package manage

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/statedir"
)

// stage returns an empty folder in which to prepare files, and which lasts as long as the change. The folder is in the
// state folder, because a package that is being served may be able to write anywhere else in the project, and what it
// put there would be pinned.
func (c *Change) stage(name string) (string, error) {
	dir := filepath.Join(c.StateDir(), ".staged-"+name)
	if err := c.reserve(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o777)
}

// reserve frees a path that only frockhost uses, and has it removed however the change ends.
func (c *Change) reserve(path string) error {
	c.OnUndo(func() error { return statedir.RemoveAll(path) })
	c.litter = append(c.litter, path)
	return statedir.RemoveAll(path) // A killed command may have left something there.
}

// replace moves a staged file or folder to path. What was there is removed when the change has succeeded.
func (c *Change) replace(path, staged string) error {
	if err := c.MakeFolder(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w", filepath.Dir(path), err)
	}
	near, old := beside(path, "new"), beside(path, "old")
	if err := c.reserve(near); err != nil {
		return err
	}
	// The state folder may be on another file system than the project.
	if err := os.Rename(staged, near); err != nil {
		if err := copyAll(staged, near); err != nil {
			return err
		}
	}
	if exists(path) {
		if err := statedir.RemoveAll(old); err != nil {
			return err
		}
		if err := c.Rename(path, old); err != nil {
			return err
		}
		c.litter = append(c.litter, old)
	}
	return c.Rename(near, path)
}

func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".frockhost-"+suffix)
}

// A replacement is a draft of the composition that, when it is saved, first moves a staged file or folder to its place.
type replacement struct {
	*edit.Document
	change       *Change
	path, staged string
}

func (r replacement) Save() error {
	if err := r.change.replace(r.path, r.staged); err != nil {
		return err
	}
	return r.Document.Save()
}

// copyAll copies a file, a link or a folder. Unlike [os.CopyFS], it keeps a private file private, and keeps each
// file's time, so that the copy does not look newer than its pin.
func copyAll(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		to := to + path[len(from):]
		switch {
		case info.IsDir():
			return os.Mkdir(to, info.Mode().Perm()|0o700)
		case info.Mode().Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return cmp.Or(err, os.Symlink(target, to))
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is neither a file nor a folder; move it away", path)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return cmp.Or(os.WriteFile(to, data, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	})
}
