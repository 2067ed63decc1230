package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Idle returns a *HeldError if any lock in the state folder dir has an owner.
func Idle(dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, lockFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !lockName.MatchString(entry.Name()) {
			continue // the folder may have other uses
		}
		path := filepath.Join(dir, lockFolder, entry.Name())
		held, err := inUse(path)
		if err != nil {
			return err
		}
		if held {
			return &HeldError{PID: readPID(path)}
		}
	}
	return nil
}
