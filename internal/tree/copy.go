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

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

// Folder is the name of the subfolder in which a state folder keeps its unpacked trees.
const Folder = "trees"

// Many processes share the unpacked copies of trees. Unpacking or deleting a copy takes seconds, and a process
// may be suspended meanwhile. So that no other process waits for it, both jobs are done under a temporary name,
// and a copy appears and disappears by one rename.
//
// Invariants:
//   - A temporary name starts with partialPrefix. The process that is filling such a folder holds a lock of the
//     same name. A temporary folder whose lock is free is a leftover, which anyone may delete.
//   - An intact copy is never replaced, since a server may be running from it. To move a changed copy away, a
//     process takes lockName, checks that the folder is still the one that it hashed, and renames it.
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
	dir, err = filepath.Abs(dir)
	if err != nil {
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

// intact reports whether the folder root hashes to d. Unlike [Write] it skips no file, because a server would
// run a __pycache__ that someone had added.
func intact(root string, d manifest.Digest) bool {
	if info, err := os.Lstat(root); err != nil || !info.IsDir() {
		return false
	}
	sum := sha256.New()
	err := write(context.Background(), sum, layer{root, func(string) bool { return false }})
	return err == nil && fmt.Sprintf("%x", sum.Sum(nil)) == d.Hex()
}

// replace unpacks the tree d from store and installs it at root. It syncs nothing, since a copy that a crash
// damages fails its next check.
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
		_ = statedir.RemoveLeftovers(dir, partialPrefix) // Sweep, which gc runs, reports leftovers that cannot be removed.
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

// install renames the unpacked folder partial to root, unless another process puts an intact copy there first.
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

// evict discards the copy at root, if that is still the folder which the caller found to be changed.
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

// discard renames a copy to a temporary name, under which [statedir.RemoveLeftovers] deletes it.
func discard(root string) error {
	err := os.Rename(root, filepath.Join(filepath.Dir(root), partialName()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// extract unpacks archive into the new folder dir. The files are read-only. The folders stay writable, so that
// users can delete the copy.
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

// Sweep removes the copies under dir for which keep returns false, and whatever a killed process left half
// unpacked. With dryRun it only counts the copies.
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
	return copies, errors.Join(err, statedir.RemoveLeftovers(dir, partialPrefix))
}
