// Package home keeps the private folders that a package's programs have as $HOME. A package's
// commands share one, and a server has one. Both last until gc is asked to remove them.
//
// Beside each home is its mark, a file that no program can reach.
//
//   - Whoever uses the home holds a shared lock on the mark, and whoever removes it an exclusive one.
//   - Its time is when a use last began or ended.
//   - It is never removed, so all lock the same file. A folder with no mark is not ours.
package home

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/statedir"
)

const (
	folder       = "homes"
	markSuffix   = ".used"
	serverSuffix = "-server"
	// discardedPrefix starts the name of a home that is being deleted. No package's id starts so.
	discardedPrefix = ".discarded-"
)

// markName matches an owner's key and what may follow it. Release 0.1.0 added eight digits to the
// name of a home that has links.
var markName = regexp.MustCompile(`^(.+@[0-9a-f]{32})(|-[0-9a-f]{8}|` + serverSuffix + `)\.used$`)

// A Home is one of the homes below a folder. Its own folder need not exist.
type Home struct {
	Path string
	// Owner is the key of the package that has it.
	Owner string
	// Server says that it is a server's, and so holds data where that of commands holds caches.
	Server bool
}

// OfServer returns the home of owner's server, below base.
func OfServer(base, owner string) Home {
	return Home{Path: filepath.Join(base, folder, owner+serverSuffix), Owner: owner, Server: true}
}

// OfCommands returns the home of owner's commands, below base. Of several, it is the one last used.
func OfCommands(base, owner string) (Home, error) {
	found := Home{Path: filepath.Join(base, folder, owner), Owner: owner}
	all, err := List(base)
	var latest time.Time
	for _, h := range all {
		if h.Owner != owner || h.Server {
			continue
		}
		if info, err := os.Stat(h.Path + markSuffix); err == nil && info.ModTime().After(latest) {
			found, latest = h, info.ModTime()
		}
	}
	return found, err
}

// List returns the homes below base that have ever been used.
func List(base string) (all []Home, _ error) {
	dir := filepath.Join(base, folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if m := markName.FindStringSubmatch(entry.Name()); m != nil {
			all = append(all, Home{Path: filepath.Join(dir, m[1]+m[2]), Owner: m[1], Server: m[2] == serverSuffix})
		}
	}
	return all, nil
}

// Enter makes the home, and keeps it from being removed until leave is called.
func (h Home) Enter(ctx context.Context) (leave func(), err error) {
	if err := statedir.Prepare(filepath.Dir(h.Path)); err != nil {
		return nil, err
	}
	mark := flock.New(h.Path+markSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := mark.TryRLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	touch := func() { _ = os.Chtimes(mark.Path(), time.Time{}, time.Now()) } // at worst, a cache goes early
	touch()
	leave = func() {
		touch()
		_ = mark.Unlock()
	}
	// The last program may have shut itself out.
	if err := errors.Join(os.MkdirAll(h.Path, 0o700), os.Chmod(h.Path, 0o700)); err != nil { //nolint:gosec // A folder needs its search bit.
		leave()
		return nil, err
	}
	return leave, nil
}

// ErrInUse is Remove's error for a home that is in use, or has been since the cutoff.
var ErrInUse = errors.New("the home is in use")

// Remove deletes the home unless it has been used since cutoff, and reports whether there was one.
// With dryRun it only looks.
func (h Home) Remove(cutoff time.Time, dryRun bool) (found bool, _ error) {
	found, err := h.discard(cutoff, dryRun)
	if !found || dryRun || err != nil {
		return found, err
	}
	return true, removeDiscarded(filepath.Dir(h.Path))
}

// discard only renames the home. Deleting a large one takes long, and if gc were suspended meanwhile
// with the mark locked, the package's programs could not start.
func (h Home) discard(cutoff time.Time, dryRun bool) (found bool, _ error) {
	mark := flock.New(h.Path+markSuffix, flock.SetFlag(os.O_RDWR))
	if locked, err := mark.TryLock(); err != nil {
		return false, err
	} else if !locked {
		return false, ErrInUse
	}
	defer mark.Close()
	if info, err := mark.Stat(); err != nil {
		return false, err
	} else if info.ModTime().After(cutoff) {
		return false, ErrInUse
	}
	if _, err := os.Lstat(h.Path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || dryRun {
		return err == nil, err
	}
	return true, os.Rename(h.Path, filepath.Join(filepath.Dir(h.Path), discardedPrefix+rand.Text()))
}

// removeDiscarded deletes the discarded homes in dir, with those that a killed gc has left.
func removeDiscarded(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), discardedPrefix) {
			continue
		}
		if err := statedir.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// SweepCommands removes the homes in which no command runs, or has run since cutoff, and returns how
// many there were. With dryRun it only counts them.
func SweepCommands(base string, cutoff time.Time, dryRun bool) (n int, _ error) {
	all, err := List(base)
	for _, h := range all {
		if h.Server {
			continue
		}
		if found, err := h.Remove(cutoff, dryRun); err != nil && !errors.Is(err, ErrInUse) {
			return n, err
		} else if found {
			n++
		}
	}
	if err != nil || dryRun {
		return n, err
	}
	return n, removeDiscarded(filepath.Join(base, folder))
}
