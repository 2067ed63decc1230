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

// IsPlaceholder reports whether path is a dangling link that release 0.1.0 made to reserve a protected name,
// and so is no file of the user's.
func IsPlaceholder(path string) bool {
	target, _ := os.Readlink(path)
	return target == placeholder
}

// RemovePlaceholders removes the placeholder links of release 0.1.0 from dir, and returns their paths. If
// dryRun is set it only returns them. It removes none while a running host still depends on them.
func RemovePlaceholders(dir string, dryRun bool) (paths []string, err error) {
	// A host could not have put placeholders in a folder that cannot be listed.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); e.Type() == os.ModeSymlink && IsPlaceholder(path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	// A running host of release 0.1.0 holds a shared lock on each folder that has its placeholders.
	inUse := flock.New(dir, flock.SetFlag(os.O_RDONLY))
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
