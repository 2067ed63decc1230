//go:build linux && (amd64 || arm64)

package keeper

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A watcher puts guards back. A mount belongs to a file and not to its name,
// so it is lost when a process outside renames another file into its place.
// The path is unguarded from then until the watcher has run.
type watcher struct {
	events int
	guards []Mount
}

// watch returns nil if there is nothing to guard.
func watch(mounts []Mount) (*watcher, error) {
	guards := slices.DeleteFunc(slices.Clone(mounts), func(m Mount) bool { return !m.Kind.guard() })
	if len(guards) == 0 {
		return nil, nil
	}
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{events, guards}
	return w, w.mend()
}

// run returns only on failure.
func (w *watcher) run() error {
	var buf [4096]byte
	for {
		// Any event leads to a full check, so an overflow loses nothing.
		if _, err := unix.Read(w.events, buf[:]); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if err := w.mend(); err != nil {
			return err
		}
	}
}

func (w *watcher) mend() error {
	for _, m := range w.guards {
		if err := w.mendOne(m); err != nil && !errors.Is(err, unix.ENOENT) {
			return at(m.Path, err)
		}
	}
	return nil
}

func (w *watcher) mendOne(m Mount) error {
	// The watch comes first, so that no change falls between it and the look.
	if _, err := unix.InotifyAddWatch(w.events, filepath.Dir(m.Path), unix.IN_CREATE|unix.IN_MOVED_TO); err != nil {
		return err
	}
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, m.Path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat); err != nil {
		return err
	}
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return nil
	}
	return guard(m, nil)
}
