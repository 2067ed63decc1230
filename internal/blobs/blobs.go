// Package blobs keeps manifests and artifacts on disk, named by their digests.
//
// Invariants:
//   - A blob appears by rename, whole and synced, and its file is never written
//     again. Replacing a blob therefore cannot disturb a process that runs it.
//   - A name proves nothing. Content is hashed each time it is handed out.
//
// Any number of goroutines and processes may share a folder without locks,
// since all writers of one name write the same bytes.
package blobs

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

// MaxSize is the size in bytes of the largest blob.
const MaxSize = 1 << 30

var (
	// ErrCorrupt means that a blob's content is not what its name says.
	ErrCorrupt = errors.New("its content does not match its digest")
	// ErrTooLarge means that content is over MaxSize.
	ErrTooLarge = errors.New("larger than the limit of 1 GiB")
)

const (
	// blobMode makes each blob executable, since it may be a program, and not writable.
	blobMode = 0o500
	// A partial file older than abandonedAfter belongs to a writer that has died.
	abandonedAfter = time.Hour
)

// A Store is a folder of blobs. It holds no resources and needs no closing.
type Store struct {
	whole   string // whole is the folder of finished blobs, which are named by digest.
	partial string // partial is the folder of files that are still being written.
}

// Open returns the store in dir, which it creates if need be.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the blob store: %w", err)
	}
	s := &Store{whole: filepath.Join(dir, "sha256"), partial: filepath.Join(dir, "partial")}
	if err := s.prepare(); err != nil {
		return nil, fmt.Errorf("opening the blob store: %w", err)
	}
	s.sweep()
	return s, nil
}

func (s *Store) prepare() error {
	return cmp.Or(os.MkdirAll(s.whole, 0o700), os.MkdirAll(s.partial, 0o700))
}

// sweep removes the partial files of writers that have died. It ignores errors, since a file that stays only
// wastes space.
func (s *Store) sweep() {
	entries, _ := os.ReadDir(s.partial)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(s.partial, entry.Name()))
		}
	}
}

// Sum returns the digest that Put would give to what r yields.
func Sum(r io.Reader) (manifest.Digest, error) {
	h := sha256.New()
	n, err := io.Copy(h, io.LimitReader(r, MaxSize+1))
	if err != nil {
		return "", err
	}
	if n > MaxSize {
		return "", ErrTooLarge
	}
	return manifest.Digest(fmt.Sprintf("sha256:%x", h.Sum(nil))), nil
}

// Put stores what r yields and returns its digest. It leaves an intact blob of
// that digest alone and replaces a corrupt one.
func (s *Store) Put(r io.Reader) (manifest.Digest, error) {
	d, err := s.put(r)
	if err != nil {
		return "", fmt.Errorf("storing a blob: %w", err)
	}
	return d, nil
}

func (s *Store) put(r io.Reader) (manifest.Digest, error) {
	// The blob store's folders are made again here, because users may delete the state folder while a host runs.
	if err := s.prepare(); err != nil {
		return "", err
	}
	tmp, err := os.CreateTemp(s.partial, "")
	if err != nil {
		return "", err
	}
	defer func() {
		_ = tmp.Close()
		_ = os.Remove(tmp.Name())
	}()
	d, err := Sum(io.TeeReader(r, tmp))
	if err != nil {
		return "", err
	}
	if s.Check(d) == nil {
		return d, nil
	}
	if err := errors.Join(tmp.Chmod(blobMode), tmp.Sync(), tmp.Close()); err != nil {
		return "", err
	}
	path, err := s.path(d)
	if err != nil {
		return "", err
	}
	if os.Rename(tmp.Name(), path) == nil || s.Check(d) == nil {
		return d, nil
	}
	// The corrupt blob must be removed first, because a rename replaces neither a folder nor, on Windows, a
	// read-only file.
	if err := os.RemoveAll(path); err != nil {
		return "", err
	}
	return d, os.Rename(tmp.Name(), path)
}

// Has reports whether anything is stored under d. It does not read or hash the blob.
func (s *Store) Has(d manifest.Digest) bool {
	_, err := s.ModTime(d)
	return err == nil
}

// Check hashes the blob d. Its errors are those of Open.
func (s *Store) Check(d manifest.Digest) error {
	f, err := s.Open(d)
	if err != nil {
		return err
	}
	return f.Close()
}

// Open returns the blob d as a read-only file, positioned at its start. The content was hashed through this very
// descriptor, so replacing the blob's file afterwards does not change what the caller reads. The caller closes
// the file. The error wraps [fs.ErrNotExist] for a missing blob and [ErrCorrupt] for a changed one.
func (s *Store) Open(d manifest.Digest) (*os.File, error) {
	f, err := s.OpenUnchecked(d)
	if err != nil {
		return nil, err
	}
	if err := CheckFile(f, d); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// CheckFile checks that a file from [Store.OpenUnchecked] hashes to d. It does not move the file's offset.
func CheckFile(f *os.File, d manifest.Digest) error {
	got, err := Sum(io.NewSectionReader(f, 0, MaxSize+1))
	if err == nil && got != d {
		return corrupt(f.Name())
	}
	return err
}

// Read returns the content of the blob d. Its errors are those of Open.
func (s *Store) Read(d manifest.Digest) ([]byte, error) {
	f, err := s.OpenUnchecked(d)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize))
	if err != nil {
		return nil, err
	}
	if manifest.Sum(data) != d {
		return nil, corrupt(f.Name())
	}
	return data, nil
}

// OpenUnchecked opens the blob d without hashing it. The caller must run [CheckFile] before it trusts the
// content, and can do other work meanwhile.
func (s *Store) OpenUnchecked(d manifest.Digest) (*os.File, error) {
	path, err := s.path(d)
	if err != nil {
		return nil, err
	}
	// The file's type is checked before it is opened, because opening a named pipe would block.
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil, corrupt(path)
	}
	if runtime.GOOS != "windows" && info.Mode()&blobMode != blobMode {
		// CI caches and archives drop the executable bit, so it is put back. If that fails, whoever runs the
		// blob reports the error.
		_ = os.Chmod(path, blobMode)
	}
	return os.Open(path)
}

// Touch sets the modification time of the blob d to now.
func (s *Store) Touch(d manifest.Digest) error {
	path, err := s.path(d)
	if err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Now())
}

// ModTime returns when the blob d was stored or last touched.
func (s *Store) ModTime(d manifest.Digest) (time.Time, error) {
	path, err := s.path(d)
	if err != nil {
		return time.Time{}, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Remove deletes the blob d, if there is one.
func (s *Store) Remove(d manifest.Digest) error {
	path, err := s.path(d)
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// path returns the file of the blob d. It first checks that d is a well-formed digest, because d may come from a
// lock file that someone else wrote and must not name a path outside the store.
func (s *Store) path(d manifest.Digest) (string, error) {
	if _, err := manifest.ParseDigest(string(d)); err != nil {
		return "", err
	}
	name := d.Hex()
	if runtime.GOOS == "windows" {
		name += ".exe" // Windows runs only files with such an extension.
	}
	return filepath.Join(s.whole, name), nil
}

func corrupt(path string) error {
	return &fs.PathError{Op: "blob", Path: path, Err: ErrCorrupt}
}

// An Entry describes a stored blob.
type Entry struct {
	Digest manifest.Digest
	Size   int64
}

// List returns the blobs in the order of their digests. It leaves out files whose names are not digests.
func (s *Store) List() ([]Entry, error) {
	files, err := os.ReadDir(s.whole)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, file := range files {
		d, err := manifest.ParseDigest("sha256:" + strings.TrimSuffix(file.Name(), ".exe"))
		if err != nil {
			continue
		}
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Digest: d, Size: info.Size()})
	}
	return entries, nil
}
