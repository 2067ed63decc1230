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

// A Folder is a private temporary folder for one plugin or program. It holds a lock file, so the program must
// be given only folders below it. The host holds the lock for as long as the Folder is in use. A Folder whose
// lock is free was therefore left by a killed host, and the next host removes it.
type Folder struct {
	path string
	lock *flock.Flock
}

// NewFolder makes a Folder, which the caller must remove.
func NewFolder(logger hclog.Logger) (*Folder, error) {
	sweepOnce(logger)
	return newFolder()
}

// Path returns the folder's absolute path.
func (f *Folder) Path() string { return f.path }

func newFolder() (*Folder, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	// Making the folder is retried, since another host may take it for abandoned and remove it between the
	// creation of its lock file and the locking.
	for range 10 {
		path, err := os.MkdirTemp(temp, folderPrefix)
		if err != nil {
			return nil, err
		}
		f := &Folder{path: path, lock: flock.New(filepath.Join(path, lockName))}
		locked, err := f.lock.TryLock()
		if err != nil {
			return nil, errors.Join(err, f.Remove())
		}
		if _, err := os.Stat(f.lock.Path()); locked && err == nil {
			return f, nil
		}
		// Another host is removing this folder too, so an error here means nothing.
		_ = f.Remove()
	}
	return nil, fmt.Errorf("folders in %s keep disappearing", temp)
}

// Remove deletes the folder. The caller makes sure that nothing runs in it any more.
func (f *Folder) Remove() error {
	if !removesOpenFiles {
		_ = f.lock.Close()
	}
	defer f.lock.Close()
	return statedir.RemoveAll(f.path)
}

var swept atomic.Bool

// sweepOnce removes the temporary folders that killed hosts have left. Only its first call in a process does
// anything.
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
		// The lock file is opened without O_CREATE, because a folder that has no lock file yet is still being
		// made and must be left alone.
		f := &Folder{path: path, lock: flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDWR))}
		if locked, _ := f.lock.TryLock(); locked {
			errs = append(errs, f.Remove())
		}
	}
	return errors.Join(errs...)
}
