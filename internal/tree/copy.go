package tree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/manifest"
)

// Folder is where a state folder keeps its copies.
const Folder = "trees"

// In a folder of copies, whoever holds lockName may add or remove one, and owns partialName.
const (
	lockName    = "lock"
	partialName = "partial"
)

// Materialize returns the absolute path of a copy of the tree d, under dir. It
// hashes the copy at every call, and makes it afresh from store if it is missing
// or changed; the errors are then those of [blobs.Store.Open]. Any number of
// goroutines and processes may share dir.
func Materialize(store *blobs.Store, dir string, d manifest.Digest) (root string, err error) {
	if _, err := manifest.ParseDigest(string(d)); err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	root = filepath.Join(dir, d.Hex())
	if intact(root, d) {
		return root, nil
	}
	err = locked(dir, func() error {
		if intact(root, d) { // another has made it, and may be running it
			return nil
		}
		return replace(store, root, d)
	})
	if err != nil {
		return "", err
	}
	return root, nil
}

func locked(dir string, do func() error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(do(), lock.Unlock())
}

// intact skips nothing: a planted __pycache__ would be run.
func intact(root string, d manifest.Digest) bool {
	if info, err := os.Lstat(root); err != nil || !info.IsDir() {
		return false
	}
	sum := sha256.New()
	err := write(context.Background(), sum, root, func(string) bool { return false })
	return err == nil && fmt.Sprintf("%x", sum.Sum(nil)) == d.Hex()
}

// replace syncs nothing, since a copy that a crash damages fails its next check.
func replace(store *blobs.Store, root string, d manifest.Digest) error {
	archive, err := store.Open(d)
	if err != nil {
		return err
	}
	defer archive.Close()
	partial := filepath.Join(filepath.Dir(root), partialName)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := extract(archive, partial); err != nil {
		return fmt.Errorf("unpacking the artifact: %w", err)
	}
	if !intact(partial, d) {
		return fmt.Errorf("the file system of %s does not keep the artifact's names or modes; put the state folder on another", filepath.Dir(root))
	}
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	return os.Rename(partial, root)
}

// extract makes the folder dir. Its files are read-only. Its folders are not, so
// that users can delete it.
func extract(archive io.Reader, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := "."
	return read(archive, func(e entry, content io.Reader) error {
		if parent := path.Dir(e.path); parent != made {
			if err := root.MkdirAll(parent, 0o700); err != nil {
				return err
			}
			made = parent
		}
		mode := fs.FileMode(0o400)
		switch e.kind {
		case link:
			return root.Symlink(e.target, e.path)
		case executable:
			mode = 0o500
		case plain:
		}
		f, err := root.OpenFile(e.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	})
}

// Sweep removes the copies under dir that keep does not want, and what a killed
// process left half made. With dryRun it only counts the copies.
func Sweep(dir string, keep func(manifest.Digest) bool, dryRun bool) (copies int, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	err = locked(dir, func() error {
		for _, e := range entries {
			if d, err := manifest.ParseDigest("sha256:" + e.Name()); err == nil && !keep(d) {
				copies++
			} else if e.Name() != partialName {
				continue
			}
			if dryRun {
				continue
			}
			if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
				return err
			}
		}
		return nil
	})
	return copies, err
}
