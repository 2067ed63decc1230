package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/tree"
)

const stagePrefix = tree.OwnPrefix + "installing-"

// A stage is a temporary folder near the place that files are installed for, so that one rename can move them there.
// Neither git nor a pin sees it. Its process holds its lock, so a stage whose lock is free was left by a killed
// process, and the next install removes it.
type stage struct {
	dir   string
	files string // files is an empty folder in dir, to install in.
	lock  *flock.Flock
}

// newStage makes a stage in the folder parent. The caller holds the lock of parent, which keeps other processes from
// taking the new stage for a leftover before it is locked.
func newStage(parent string) (*stage, error) {
	removeLeftovers(parent)
	dir, err := ignoredFolder(parent, stagePrefix)
	if err != nil {
		return nil, err
	}
	s := &stage{dir: dir, files: filepath.Join(dir, "files"), lock: lockOf(dir)}
	if err := errors.Join(s.lock.Lock(), os.Mkdir(s.files, 0o777)); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

// newStageNear makes a stage in the nearest folder above path that exists.
func newStageNear(ctx context.Context, path string) (*stage, error) {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		return newStageNear(ctx, parent)
	}
	lock, err := waitForLock(ctx, parent)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return newStage(parent)
}

func (s *stage) remove() {
	_ = statedir.RemoveAll(s.dir) // The next install tries again.
	_ = s.lock.Close()
}

func removeLeftovers(parent string) {
	entries, _ := os.ReadDir(parent) // Making the new stage reports a folder that cannot be used.
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), stagePrefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		leftover := &stage{dir: dir, lock: lockOf(dir)}
		if free, _ := leftover.lock.TryLock(); free {
			leftover.remove()
		}
	}
}

// ignoredFolder makes a new folder in parent, which git ignores whatever the project's rules are.
func ignoredFolder(parent, prefix string) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	if err := writeFile(dir, ".gitignore", "*\n"); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// lockOf returns the lock of a folder. The folder itself is locked, so there is no file to leave behind. Windows
// cannot lock a folder, and gets a file in the user's temporary folder.
func lockOf(dir string) *flock.Flock {
	if runtime.GOOS == "windows" {
		return flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("frockhost-%x.lock", sha256.Sum256([]byte(hostfs.RealPath(dir))))))
	}
	return flock.New(dir, flock.SetFlag(os.O_RDONLY))
}

func waitForLock(ctx context.Context, dir string) (*flock.Flock, error) {
	lock := lockOf(dir)
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	return lock, err
}
