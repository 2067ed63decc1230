package tree

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

// Folder is where a state folder keeps its copies.
const Folder = "trees"

// Unpacking or deleting a copy takes seconds, and a command may be suspended meanwhile. So that no
// other waits for it, both happen under a private name, and a copy comes and goes by one rename.
//
//   - A private name starts with partialPrefix. While it is being filled, its maker holds the lock of
//     that name. Any other is rubbish, which anyone may delete.
//   - An intact copy is never replaced, since a server may be running from it. Whoever moves a changed
//     copy away holds lockName from seeing that it is still the same folder until it has moved.
const (
	lockName      = "lock"
	partialPrefix = "partial"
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
	if err := replace(store, root, d); err != nil {
		return "", err
	}
	return root, nil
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
	dir, name := filepath.Dir(root), partialName()
	unlock, err := statedir.Lock(dir, name)
	if err != nil {
		return err
	}
	defer func() {
		unlock()
		_ = removeRubbish(dir) // Sweep reports what cannot be removed
	}()
	partial := filepath.Join(dir, name)
	if err := extract(archive, partial); err != nil {
		return fmt.Errorf("unpacking the artifact: %w", err)
	}
	if !intact(partial, d) {
		return fmt.Errorf("the file system of %s does not keep the artifact's names or modes; put the state folder on another", dir)
	}
	return install(partial, root, d)
}

func partialName() string { return partialPrefix + "-" + rand.Text() }

// install renames partial to root, unless an intact copy gets there first.
func install(partial, root string, d manifest.Digest) error {
	for {
		present, err := os.Lstat(root)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = os.Rename(partial, root)
			if _, lost := os.Lstat(root); err == nil || lost != nil {
				return err
			}
		case err != nil:
			return err
		case intact(root, d):
			return nil
		default:
			if err := evict(root, present); err != nil {
				return err
			}
		}
	}
}

// evict discards root if it is still the changed copy that the caller has seen.
func evict(root string, changed fs.FileInfo) error {
	lock := flock.New(filepath.Join(filepath.Dir(root), lockName))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	present, err := os.Lstat(root)
	if err == nil && os.SameFile(present, changed) {
		return discard(root)
	}
	return nil
}

// discard turns a copy into rubbish.
func discard(root string) error {
	err := os.Rename(root, filepath.Join(filepath.Dir(root), partialName()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeRubbish deletes the discarded copies in dir, and those that nobody is still unpacking.
func removeRubbish(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), partialPrefix) {
			continue
		}
		filling, err := statedir.InUse(dir, e.Name())
		if err == nil && !filling {
			err = os.RemoveAll(filepath.Join(dir, e.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	for _, e := range entries {
		d, err := manifest.ParseDigest("sha256:" + e.Name())
		if err != nil || keep(d) {
			continue
		}
		copies++
		if dryRun {
			continue
		}
		if err := discard(filepath.Join(dir, e.Name())); err != nil {
			return copies, err
		}
	}
	if dryRun {
		return copies, nil
	}
	_, err = statedir.Sweep(dir, false)
	return copies, errors.Join(err, removeRubbish(dir))
}
