package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Changes makes, replaces and removes files and folders, and remembers enough to take that back if a later step
// fails. The zero value is ready to use.
type Changes struct {
	undo []func() error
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
	return c.done(os.Mkdir(dir, 0o777), func() error { return os.Remove(dir) })
}

// OnUndo records how to take back a step of the caller's own.
func (c *Changes) OnUndo(undo func() error) { c.undo = append(c.undo, undo) }

// done records how to take a step back, unless the step has failed with err.
func (c *Changes) done(err error, undo func() error) error {
	if err == nil {
		c.OnUndo(undo)
	}
	return err
}

// Write creates or replaces a file.
func (c *Changes) Write(path string, data []byte) error {
	return c.Change(path, func(path string) error { return WriteAtomic(path, data) })
}

// Change lets change create, replace or remove the file at path. If change fails, it must leave the file as it was.
func (c *Changes) Change(path string, change func(path string) error) error {
	old, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c.done(change(path), func() error { return os.Remove(path) })
	case err != nil:
		return err
	}
	return c.done(change(path), func() error { return WriteAtomic(path, old) })
}

// RemoveFolder removes an empty folder.
func (c *Changes) RemoveFolder(dir string) error {
	return c.done(os.Remove(dir), func() error { return os.Mkdir(dir, 0o777) })
}

// Rename moves a file or a folder to a path at which there is nothing yet.
func (c *Changes) Rename(from, to string) error {
	return c.done(os.Rename(from, to), func() error { return os.Rename(to, from) })
}

// Undo takes the changes back, last first. It ignores errors, since the caller reports that of the step which failed.
func (c *Changes) Undo() {
	for _, undo := range slices.Backward(c.undo) {
		_ = undo()
	}
	c.undo = nil
}
