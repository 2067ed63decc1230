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

// InUse reports whether the lock called name has an owner now. InUse creates no file or folder.
func InUse(dir, name string) (bool, error) { return inUse(lockPath(dir, name)) }

func inUse(path string) (bool, error) {
	// The test takes a shared lock, so that two processes that test at once do not mistake each other for the
	// owner.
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

// lockFiles returns the paths of the lock files in the state folder dir. It goes by their names, because the
// user may keep other files in the same folder.
func lockFiles(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(filepath.Join(dir, lockFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && lockName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, lockFolder, entry.Name()))
		}
	}
	return paths, nil
}

// Idle returns a *HeldError if any lock in the state folder dir has an owner.
func Idle(dir string) error {
	paths, err := lockFiles(dir)
	for _, path := range paths {
		held, err := inUse(path)
		if err != nil {
			return err
		}
		if held {
			return &HeldError{PID: readPID(path)}
		}
	}
	return err
}

// Sweep removes the lock files that killed owners have left, and returns how many there were. With dryRun,
// Sweep only counts them.
func Sweep(dir string, dryRun bool) (n int, _ error) {
	paths, err := lockFiles(dir)
	for _, path := range paths {
		stale, err := sweep(path, dryRun)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return n, fmt.Errorf("remove a stale lock: %w", err)
		}
		if stale {
			n++
		}
	}
	return n, err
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
	// Windows cannot remove an open file. So there the file is removed after unlocking, which fails
	// harmlessly if a new owner has opened it.
	err = lock.Unlock()
	return runtime.GOOS == "windows" && os.Remove(path) == nil, err
}
