//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/keeper"
)

// placeholders are the folders in which one family has some. Removing a link
// would take the mount from every family that uses it, so each holds a shared
// lock on the folder, and the last to leave removes them all.
type placeholders []*os.File

// occupy makes the placeholders that mounts need, and returns the mounts that
// have something to sit on. The caller releases held, even after an error.
func (v *view) occupy(mounts []keeper.Mount) (held placeholders, kept []keeper.Mount, err error) {
	for _, m := range mounts {
		if slices.Contains(v.absent, m.Path) {
			if !v.canReplace(m.Path) || !couldCreate(m.Path) {
				kept = append(kept, keeper.Mount{Path: m.Path, Kind: m.Kind, Absent: true})
				continue
			}
			if err := held.add(m.Path); err != nil {
				return held, nil, fmt.Errorf("cannot protect %s, which does not exist: %w", m.Path, err)
			}
		}
		kept = append(kept, m)
	}
	return held, kept, nil
}

// couldCreate is true as well if the program would first have to change the folder's mode.
func couldCreate(path string) bool {
	dir := filepath.Dir(path)
	err := unix.Access(dir, unix.W_OK)
	var stat unix.Stat_t
	return err == nil || !errors.Is(err, unix.EROFS) && unix.Stat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid()
}

func (p *placeholders) add(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	*p = append(*p, dir)
	// Another host holds the lock only to tidy up, but a program could keep it.
	for attempt := 0; ; attempt++ {
		if err = unix.Flock(int(dir.Fd()), unix.LOCK_SH|unix.LOCK_NB); err == nil {
			break
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || attempt == 200 {
			return fmt.Errorf("cannot lock its folder: %w", err)
		}
		time.Sleep(5 * time.Millisecond)
	}
	if err := os.Symlink(placeholder, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// release also removes what a killed host left in these folders.
func (p placeholders) release() {
	for _, dir := range p {
		if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			entries, _ := dir.ReadDir(-1) // the next family tries again
			for _, e := range entries {
				path := filepath.Join(dir.Name(), e.Name())
				if IsPlaceholder(path) {
					_ = os.Remove(path)
				}
			}
		}
		// A child that is being started may have a copy of the descriptor.
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN)
		_ = dir.Close()
	}
}
