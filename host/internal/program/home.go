package program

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

// A home is the private folder that a package's programs have as $HOME. A package's commands share
// one home, and a server has its own. Both last until gc is asked to remove them.
//
// Beside each home is its mark, an empty file that no program can reach:
//
//   - Whoever uses the home holds a shared lock on the mark, and whoever removes the home holds an exclusive
//     one.
//   - The mark's modification time is when a use of the home last began or ended.
//   - The mark is never removed, so all hosts lock the same file. A folder with no mark is not a home.

const (
	homesFolder  = "homes"
	markSuffix   = ".used"
	serverSuffix = "-server"
	// discardedPrefix starts the name that a home folder is given while it is being deleted. No package's id
	// starts with it, so it cannot clash with a live home.
	discardedPrefix = ".discarded-"
)

// markName matches the name of the ".used" lock file beside a home folder, and captures the owning package's key
// and any suffix. Release 0.1.0 added a suffix of eight hex digits to the name of a home that held links.
var markName = regexp.MustCompile(`^(.+@[0-9a-f]{32})(|-[0-9a-f]{8}|` + serverSuffix + `)\.used$`)

// A Home is the home folder of one package's commands or of its server. The folder need not exist yet.
type Home struct {
	Path string
	// Owner is the key of the package that the home belongs to.
	Owner string
	// Server is set for a server's home, which holds data. The home of commands holds only caches.
	Server bool
}

// ServerHome returns the home of owner's server, below base.
func ServerHome(base, owner string) Home {
	return Home{Path: filepath.Join(base, homesFolder, owner+serverSuffix), Owner: owner, Server: true}
}

// CommandsHome returns the home of owner's commands, below base. Release 0.1.0 may have left several, and then it
// returns the one that was used last.
func CommandsHome(base, owner string) (Home, error) {
	found := Home{Path: filepath.Join(base, homesFolder, owner), Owner: owner}
	all, err := Homes(base)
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

// Homes returns the homes below base that have ever been used.
func Homes(base string) (all []Home, _ error) {
	dir := filepath.Join(base, homesFolder)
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

// Enter makes the home's folder if it is missing, and keeps it from being removed until leave is called.
func (h Home) Enter(ctx context.Context) (leave func(), err error) {
	if err := statedir.Prepare(filepath.Dir(h.Path)); err != nil {
		return nil, err
	}
	mark := flock.New(h.Path+markSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := mark.TryRLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	// The lock file's modification time records the home's last use. If it cannot be set, the worst outcome is
	// that gc removes a cache early.
	touch := func() { _ = os.Chtimes(mark.Path(), time.Time{}, time.Now()) }
	touch()
	leave = func() {
		touch()
		_ = mark.Unlock()
	}
	// The folder's mode is reset, since the last program may have taken away its own access.
	if err := errors.Join(os.MkdirAll(h.Path, 0o700), os.Chmod(h.Path, 0o700)); err != nil { //nolint:gosec // A folder needs its search bit.
		leave()
		return nil, err
	}
	return leave, nil
}

// ErrHomeInUse is Remove's error for a home that is in use, or has been since the cutoff.
var ErrHomeInUse = errors.New("the home is in use")

// Remove deletes the home unless it has been used since cutoff, and reports whether its folder existed. With
// dryRun it deletes nothing.
func (h Home) Remove(cutoff time.Time, dryRun bool) (found bool, _ error) {
	found, err := h.discard(cutoff, dryRun)
	if !found || dryRun || err != nil {
		return found, err
	}
	return true, removeDiscarded(filepath.Dir(h.Path))
}

// discard renames an unused home folder, so that it can be deleted after its lock file is unlocked. Deleting a
// large home takes long, and if gc were suspended meanwhile with the lock held, the package's programs could not
// start.
func (h Home) discard(cutoff time.Time, dryRun bool) (found bool, _ error) {
	mark := flock.New(h.Path+markSuffix, flock.SetFlag(os.O_RDWR))
	if locked, err := mark.TryLock(); err != nil {
		return false, err
	} else if !locked {
		return false, ErrHomeInUse
	}
	defer mark.Close()
	if info, err := mark.Stat(); err != nil {
		return false, err
	} else if info.ModTime().After(cutoff) {
		return false, ErrHomeInUse
	}
	if _, err := os.Lstat(h.Path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || dryRun {
		return err == nil, err
	}
	return true, os.Rename(h.Path, filepath.Join(filepath.Dir(h.Path), discardedPrefix+rand.Text()))
}

// removeDiscarded deletes the discarded homes in dir, including any that a killed gc has left.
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

// SweepCommandHomes removes the homes in which no command runs, or has run since cutoff, and returns how
// many there were. With dryRun it only counts them.
func SweepCommandHomes(base string, cutoff time.Time, dryRun bool) (n int, _ error) {
	all, err := Homes(base)
	for _, h := range all {
		if h.Server {
			continue
		}
		if found, err := h.Remove(cutoff, dryRun); err != nil && !errors.Is(err, ErrHomeInUse) {
			return n, err
		} else if found {
			n++
		}
	}
	if err != nil || dryRun {
		return n, err
	}
	return n, removeDiscarded(filepath.Join(base, homesFolder))
}
