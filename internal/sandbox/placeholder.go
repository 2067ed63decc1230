package sandbox

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// placeholder is the target of the links with which release 0.1.0 held the names of protected paths that
// did not exist. A host of that release left them in the user's folder when it was killed.
const placeholder = "/proc/frockhost-placeholder"

// IsPlaceholder reports whether path is such a link, and no file of the user's.
func IsPlaceholder(path string) bool {
	target, _ := os.Readlink(path)
	return target == placeholder
}

// RemovePlaceholders removes the placeholders in dir and returns their paths. If dryRun is set it only
// returns them. It spares those on which a host that is still running depends.
func RemovePlaceholders(dir string, dryRun bool) (paths []string, err error) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed was given none
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); e.Type() == os.ModeSymlink && IsPlaceholder(path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	inUse := flock.New(dir, flock.SetFlag(os.O_RDONLY)) // a running host has a shared lock on the folder
	defer inUse.Close()
	if free, err := inUse.TryLock(); !free || err != nil {
		return nil, err
	}
	for _, path := range paths {
		if !dryRun {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return paths, err
}
