package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/gofrs/flock"
)

// InUse reports whether the lock called name has an owner now. It creates nothing.
func InUse(dir, name string) (bool, error) { return inUse(lockPath(dir, name)) }

func inUse(path string) (bool, error) {
	// A shared lock, so that two who ask do not take each other for the owner.
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("look at a lock in the state folder: %w", err)
	}
	return !locked, lock.Unlock()
}

var lockName = regexp.MustCompile(`^[0-9a-f]{32}$`)

// Sweep removes the lock files that killed owners have left, and returns how
// many there were. With dryRun it only counts them.
func Sweep(dir string, dryRun bool) (int, error) {
	entries, err := os.ReadDir(filepath.Join(dir, lockFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	n := 0
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !lockName.MatchString(entry.Name()) {
			continue // the folder may have other uses
		}
		stale, err := sweep(filepath.Join(dir, lockFolder, entry.Name()), dryRun)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return n, fmt.Errorf("remove a stale lock: %w", err)
		}
		if stale {
			n++
		}
	}
	return n, nil
}

func sweep(path string, dryRun bool) (stale bool, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	if locked, err := lock.TryLock(); !locked {
		return false, err
	}
	stale, err = stillNamed(lock)
	if !stale || dryRun || os.Remove(path) == nil {
		return stale, errors.Join(err, lock.Unlock())
	}
	// Windows removes no file that is open, ours or a new owner's.
	err = lock.Unlock()
	return runtime.GOOS == "windows" && os.Remove(path) == nil, err
}
