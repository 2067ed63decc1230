package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

// lockRetry is how often a change asks for the project's lock while another command holds it.
const lockRetry = 50 * time.Millisecond

// A Change makes folders and files in a project, and takes them back if a later step fails.
type Change struct {
	Project
	hostfs.Changes
	// litter lists the folders to remove when the change has succeeded.
	litter []string
}

// Change calls work while no other command changes the project. If work fails, all that it did through the
// [Change] is undone, and a state folder that was made only for it is removed.
func (p Project) Change(ctx context.Context, work func(*Change) error) error {
	c := &Change{Project: p}
	unlock, err := c.lock(ctx)
	if err != nil {
		c.Undo()
		return err
	}
	defer unlock()
	return c.run(work)
}

func (c *Change) run(work func(*Change) error) error {
	if err := work(c); err != nil {
		c.Undo()
		return err
	}
	for _, dir := range c.litter {
		if err := statedir.RemoveAll(dir); err != nil {
			c.warn(host.Warning{Message: fmt.Sprintf("%s is no longer needed, and could not be removed: %v", dir, err)})
		}
	}
	return nil
}

// StateDir returns the project's state folder, which need not exist.
func (p Project) StateDir() string {
	return cmp.Or(p.Options.StateDir, filepath.Join(filepath.Dir(p.File), statedir.DefaultName))
}

func (c *Change) lock(ctx context.Context) (unlock func(), _ error) {
	dir := c.StateDir()
	if err := c.MakeFolder(filepath.Dir(filepath.Clean(dir))); err != nil {
		return nil, fmt.Errorf("the folder above %s: %w", dir, err)
	}
	for waited := false; ; waited = true {
		isNew := !exists(dir)
		unlock, err := statedir.Lock(dir, "change")
		if err == nil && isNew {
			c.OnUndo(func() error { return removeUnused(dir) })
		}
		if !errors.Is(err, store.ErrHeld) {
			return unlock, err
		}
		if !waited {
			c.progress("waiting for another command that is changing the project")
		}
		select {
		case <-time.After(lockRetry):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// removeUnused removes a state folder, unless a host has run in it. A client may start one at any time.
func removeUnused(stateDir string) error {
	if exists(filepath.Join(stateDir, statedir.Database)) {
		return nil
	}
	return statedir.RemoveAll(stateDir)
}

// Undo takes back all that the change has done so far, as a dry run must.
func (c *Change) Undo() {
	c.Changes.Undo()
	c.litter = nil // A folder that could not be put back must not be lost.
}

func (p Project) warn(w host.Warning) {
	if p.Options.Warn != nil {
		p.Options.Warn(w)
	}
}

func (p Project) progress(message string) {
	if p.Options.Progress != nil {
		p.Options.Progress(message)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
