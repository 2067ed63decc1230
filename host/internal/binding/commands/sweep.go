package commands

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/statedir"
)

// Beside each home is its mark, an empty file that no command can reach.
//
//   - Each running command holds a shared lock on it, and a sweep an exclusive one.
//   - Its time is when a command last began or ended there.
//   - It is never removed, so all lock the same file. A folder with no mark is not ours.
const (
	homesFolder = "homes"
	markSuffix  = ".used"
)

// occupy keeps home from being swept until leave is called.
func occupy(ctx context.Context, home string) (leave func(), err error) {
	if err := os.MkdirAll(filepath.Dir(home), 0o700); err != nil {
		return nil, err
	}
	mark := flock.New(home+markSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if _, err := mark.TryRLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	touch := func() { _ = os.Chtimes(mark.Path(), time.Time{}, time.Now()) } // at worst, a cache goes early
	touch()
	return func() {
		touch()
		_ = mark.Unlock()
	}, nil
}

// SweepHomes removes the homes in which no command runs, or has run since cutoff, and returns how many
// there were. With dryRun it only counts them.
func SweepHomes(stateDir string, cutoff time.Time, dryRun bool) (n int, _ error) {
	dir := filepath.Join(stateDir, homesFolder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for _, entry := range entries {
		name, marked := strings.CutSuffix(entry.Name(), markSuffix)
		if !marked || !strings.Contains(name, "@") { // as every owner's name does
			continue
		}
		if idle, err := sweepHome(filepath.Join(dir, name), cutoff, dryRun); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return n, err
		} else if idle {
			n++
		}
	}
	return n, nil
}

func sweepHome(home string, cutoff time.Time, dryRun bool) (idle bool, _ error) {
	mark := flock.New(home+markSuffix, flock.SetFlag(os.O_RDWR))
	if locked, err := mark.TryLock(); !locked {
		return false, err
	}
	defer mark.Close()
	if info, err := mark.Stat(); err != nil || !info.ModTime().Before(cutoff) {
		return false, err
	}
	if _, err := os.Lstat(home); err != nil || dryRun {
		return err == nil, err
	}
	return true, statedir.RemoveAll(home)
}
