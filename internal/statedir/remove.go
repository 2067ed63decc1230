package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// RemoveAll removes a folder that a package could write to. Unlike os.RemoveAll, it also removes subfolders
// whose modes deny their owner access, such as those of Go's read-only module cache.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	_ = fs.WalkDir(root.FS(), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(path, 0o700) // If this fails, the final os.RemoveAll reports the folder that is left.
		}
		return nil
	})
	_ = root.Close()
	return os.RemoveAll(dir)
}

// RemoveLeftovers removes the temporary folders in dir, whose names begin with prefix, that no process is using. A
// process that uses one holds the [Lock] of the same name in dir.
func RemoveLeftovers(dir, prefix string) error {
	entries, failures := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), prefix) {
			continue
		}
		used, err := InUse(dir, e.Name())
		if err == nil && !used {
			err = RemoveAll(filepath.Join(dir, e.Name()))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
