package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/statedir"
)

const (
	folderPrefix = "frockhost-plugin-"
	lockName     = "lock"
)

// A folder holds a plugin's own folder and, beside it and so out of the
// plugin's reach, a lock file. The host holds the lock for as long as the
// folder is in use, so a folder whose lock is free was left by a killed host.
type folder struct {
	path string
	lock *flock.Flock
}

func newFolder() (*folder, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	// Another host's sweep can take the folder between the lock's creation and its locking.
	for range 10 {
		path, err := os.MkdirTemp(temp, folderPrefix)
		if err != nil {
			return nil, err
		}
		f := &folder{path: path, lock: flock.New(filepath.Join(path, lockName))}
		locked, err := f.lock.TryLock()
		if err != nil {
			return nil, errors.Join(err, f.remove())
		}
		if _, err := os.Stat(f.lock.Path()); locked && err == nil {
			return f, nil
		}
		_ = f.remove() // the sweep is doing the same
	}
	return nil, fmt.Errorf("folders in %s keep disappearing", temp)
}

// remove deletes the folder, whose plugin must have ended.
func (f *folder) remove() error {
	if !removesOpenFiles {
		_ = f.lock.Close()
	}
	defer f.lock.Close()
	return statedir.RemoveAll(f.path)
}

var swept atomic.Bool

// sweepOnce sweeps the first time that this host starts a plugin.
func sweepOnce(logger hclog.Logger) {
	if swept.CompareAndSwap(false, true) {
		if err := sweep(os.TempDir()); err != nil {
			logger.Debug("cannot remove folders that killed hosts left", "error", err)
		}
	}
}

// sweep removes this user's plugin folders in temp that no host is using.
func sweep(temp string) error {
	entries, err := os.ReadDir(temp)
	errs := []error{err}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), folderPrefix) {
			continue
		}
		if info, err := e.Info(); err != nil || !info.IsDir() || !ownedByUser(info) {
			continue
		}
		path := filepath.Join(temp, e.Name())
		// Without O_CREATE: a folder that has no lock yet is being made.
		f := &folder{path: path, lock: flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDWR))}
		if locked, _ := f.lock.TryLock(); locked {
			errs = append(errs, f.remove())
		}
	}
	return errors.Join(errs...)
}
