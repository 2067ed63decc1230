package tree

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// Store puts the archive of the package in dir into store.
func Store(ctx context.Context, store *blobs.Store, dir string) (manifest.Digest, error) {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(Write(ctx, w, dir)) }()
	return store.Put(r)
}

// Restore replaces the files of the package in dir with the tree d. What an archive leaves out at the top of dir, such
// as the manifest and .git, stays. The caller must call sweep, which deletes the replaced files, once it is sure that
// it will not undo changes, or has done so.
func Restore(changes *hostfs.Changes, store *blobs.Store, d manifest.Digest, dir string) (sweep func(), _ error) {
	// The work is done inside dir, which is on the right file system and which no package can write.
	work, err := os.MkdirTemp(dir, OwnPrefix+"reverting-")
	if err != nil {
		return func() {}, err
	}
	sweep = func() { _ = os.RemoveAll(work) }
	earlier, replaced := filepath.Join(work, "earlier"), filepath.Join(work, "replaced")
	if err := unpackToEdit(store, d, earlier, dir); err != nil {
		return sweep, err
	}
	if err := os.Mkdir(replaced, 0o700); err != nil {
		return sweep, err
	}
	if err := moveEntries(changes, dir, replaced); err != nil {
		return sweep, err
	}
	return sweep, moveEntries(changes, earlier, dir)
}

// unpackToEdit unpacks a tree into the new folder to, as files that their owner can edit. An archive has no
// permissions, so each file takes those of its counterpart in like, or else those of that folder.
func unpackToEdit(store *blobs.Store, d manifest.Digest, to, like string) error {
	archive, err := store.Open(d)
	if err != nil {
		return err
	}
	defer archive.Close()
	folder, err := os.Stat(like)
	if err != nil {
		return err
	}
	if err := extract(archive, to); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(to), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode := folder.Mode().Perm()
		if counterpart, err := os.Lstat(filepath.Join(like, name)); err == nil && counterpart.Mode().Type() == entry.Type() {
			mode = counterpart.Mode().Perm()
		}
		if info.Mode()&0o100 == 0 {
			mode &^= 0o111
		}
		return os.Chmod(filepath.Join(to, name), mode|info.Mode().Perm()|0o200)
	})
}

// moveEntries moves all that an archive would hold from one folder to another.
func moveEntries(changes *hostfs.Changes, from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if notPinned(e.Name()) {
			continue
		}
		if err := changes.Rename(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())); err != nil {
			return err
		}
	}
	return nil
}
