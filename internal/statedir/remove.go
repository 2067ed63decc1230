package statedir

import (
	"io/fs"
	"os"
)

// RemoveAll removes a folder in which a package has had its way: it can make folders that not even
// their owner may enter, and Go's module cache is read-only.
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
			_ = root.Chmod(path, 0o700) // the next removal reports what this leaves
		}
		return nil
	})
	_ = root.Close()
	return os.RemoveAll(dir)
}
