package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/pack"
	"github.com/frockhost/frockhost/internal/protect"
)

// WatchOptions configure [Host.Watch].
type WatchOptions struct {
	// Lock makes the host lock the composition at once, and again whenever the composition or a file in a
	// package's folder changes. If locking fails, the lock and the running code stay as they are.
	Lock bool
	// Interval is the time between looks at the files. The default is 100 ms.
	Interval time.Duration
}

// Watch reloads whenever the composition or its lock has changed and then stayed the same for one
// interval. A further change cancels a build or a mount that is under way. Problems go to
// [Host.Subscribe], [Host.Problem] and [Options.Warn]. Watch also does the work of [Host.Recover].
//
// Watch returns nil when ctx ends, and [ErrClosed] if the host closes first. opts may be nil.
func (h *Host) Watch(ctx context.Context, opts *WatchOptions) error {
	opts = cmp.Or(opts, &WatchOptions{})
	interval := opts.Interval
	if interval <= 0 {
		interval = 100 * time.Millisecond
	}
	ctx, cancel := lifetime.Within(ctx, h.life)
	defer cancel()
	w := &watcher{host: h, lock: opts.Lock, cancel: func() {}}
	defer w.busy.Wait()
	var recovering sync.WaitGroup
	defer recovering.Wait()
	recovering.Go(func() { _ = h.Recover(ctx) }) // Recover ends when Watch does, and with the same error.

	// Unlike notifications from the system, polling sees a save by rename, a moved link and a network folder alike.
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var previous, handled snapshot
	for {
		now := w.look()
		if now == previous && now != handled {
			handled = now
			w.react(ctx, now)
		}
		previous = now
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(h.life)
		}
	}
}

// A snapshot is the state of the watched files at one look.
type snapshot struct {
	inputs
	sources pack.Stamp
}

type watcher struct {
	host *Host
	lock bool

	cancel context.CancelFunc // Cancels the locking and reloading that is under way.
	busy   sync.WaitGroup
	// locked is the snapshot, without the lock's hash, for which locking last finished. Only the goroutine that
	// locks and reloads uses it.
	locked snapshot
}

func (w *watcher) look() snapshot {
	s := snapshot{inputs: readInputs(w.host.path)}
	if w.lock {
		env := w.host.env
		file := env.CurrentFile()
		s.sources = pack.StampOf(file.Members(), func(path string) bool { return path == env.StateDir || path == file.LockPath() })
	}
	return s
}

// react enforces a changed file at once, and locks and reloads in the background, so that a revocation never waits
// for a build.
func (w *watcher) react(ctx context.Context, now snapshot) {
	h := w.host
	w.cancel()
	err := h.enforceFile()
	w.busy.Wait()
	if err != nil {
		return // enforceFile has reported the problem.
	}
	ctx, w.cancel = context.WithCancel(ctx)
	now.lock = [sha256.Size]byte{} // Locking writes the lock, which must not set off another round of locking.
	w.busy.Go(func() {
		if w.lock && now != w.locked {
			w.relock(ctx)
			if ctx.Err() != nil {
				return
			}
			w.locked = now
		}
		h.mu.Lock()
		loaded := h.loaded
		h.mu.Unlock()
		if readInputs(h.path) != loaded {
			_ = h.Reload(ctx) // Reload reports its own problems.
		}
	})
}

func (w *watcher) relock(ctx context.Context) {
	h := w.host
	report, err := Lock(ctx, h.path, (*Options)(&h.env.Options))
	if err == nil || ctx.Err() == nil {
		h.problems.setError(lockProblem, "The sources cannot be locked, so the locked code stays.", err)
	}
	if err != nil {
		return
	}
	for _, warning := range report.Warnings {
		h.env.WarnOnce(warning)
	}
	if progress := h.env.Progress; progress != nil {
		for _, change := range report.Changes {
			progress("locked " + change)
		}
	}
}

// inputs holds the hashes of a composition and of its lock. The hash of an unreadable file is zero.
type inputs struct{ file, lock [sha256.Size]byte }

func readInputs(path string) inputs {
	return inputs{sumFile(path), sumFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".lock")}
}

func sumFile(path string) (sum [sha256.Size]byte) {
	const limit = 64 << 20 // This is more than a composition or a lock may hold.
	f, err := hostfs.OpenRegular(path)
	if err != nil {
		return sum
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, limit); errors.Is(err, io.EOF) {
		// A file that was refused because a package wrote it must be read again after any save, even an identical one.
		_, _ = io.WriteString(hash, protect.Revision(f))
		hash.Sum(sum[:0])
	}
	return sum
}
