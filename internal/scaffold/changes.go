package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// Changes makes folders and files, and remembers enough to take them back if a later step fails. The zero value is
// ready to use.
type Changes struct {
	made []change
}

type change struct {
	path string
	old  []byte // old is the content of a file that was replaced, and nil for a new file or folder.
}

// MakeFolder makes dir and any missing folders above it.
func (c *Changes) MakeFolder(dir string) error {
	dir = filepath.Clean(dir)
	switch info, err := os.Stat(dir); {
	case err == nil && info.IsDir():
		return nil
	case err == nil:
		return errors.New("it is not a folder")
	case !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir:
		return err
	}
	if err := c.MakeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	c.made = append(c.made, change{path: dir})
	return nil
}

// Write creates or replaces a file.
func (c *Changes) Write(path string, data []byte) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := hostfs.WriteAtomic(path, data); err != nil {
		return err
	}
	c.made = append(c.made, change{path, old})
	return nil
}

// Undo takes the changes back. It ignores errors, since the caller reports that of the step which failed.
func (c *Changes) Undo() {
	for _, made := range slices.Backward(c.made) {
		if made.old == nil {
			_ = os.Remove(made.path)
		} else {
			_ = hostfs.WriteAtomic(made.path, made.old)
		}
	}
}
