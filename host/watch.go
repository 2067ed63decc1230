package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/pack"
	"github.com/frockhost/frockhost/internal/protect"
)

// WatchOptions configure [Host.Watch].
type WatchOptions struct {
	// Lock makes the host lock the composition at once, and again whenever it or a file in a package's
	// folder changes. If that fails, the lock and the running code stay as they are.
	Lock bool
	// Interval is the time between looks. The default is 100 ms.
	Interval time.Duration
}

// Watch reloads whenever the composition or its lock has changed and then stayed the same for one
// interval. A further change cancels a build or a mount that is under way. Problems go to
// [Host.Subscribe], [Host.Problem] and [Options.Warn].
//
// It returns nil when ctx ends, and [ErrClosed] if the host closes first. opts may be nil.
func (h *Host) Watch(ctx context.Context, opts *WatchOptions) error {
	opts = cmp.Or(opts, &WatchOptions{})
	interval := opts.Interval
	if interval <= 0 {
		interval = 100 * time.Millisecond
	}
	ctx, cancel := h.within(ctx)
	defer cancel()
	w := &watcher{host: h, lock: opts.Lock, cancel: func() {}}
	defer w.busy.Wait()

	// Polling sees a save by rename, a link that moves and a network folder alike.
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var previous, handled sight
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

// inputs are the hashes of a composition and its lock. That of an unreadable file is zero.
type inputs struct{ file, lock [sha256.Size]byte }

func readInputs(path string) inputs {
	return inputs{sumFile(path), sumFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".lock")}
}

func sumFile(path string) (sum [sha256.Size]byte) {
	const limit = 64 << 20 // more than either file may hold
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return sum // a pipe is not ours to drain
	}
	f, err := os.Open(path)
	if err != nil {
		return sum
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, limit); errors.Is(err, io.EOF) {
		// A file that was refused because a package wrote to it is loaded again after any save.
		_, _ = io.WriteString(hash, protect.Revision(f))
		hash.Sum(sum[:0])
	}
	return sum
}

// A sight is what one look finds.
type sight struct {
	inputs
	sources pack.Stamp
}

type watcher struct {
	host *Host
	lock bool

	cancel context.CancelFunc // of the work that is under way
	busy   sync.WaitGroup
	locked sight // what the last finished try at locking saw, less the lock; belongs to the work
}

func (w *watcher) look() sight {
	s := sight{inputs: readInputs(w.host.path)}
	if w.lock {
		file := w.host.site.authority.Load().file
		s.sources = pack.StampOf(file.Members(), func(path string) bool {
			return path == w.host.site.stateDir || path == file.LockPath()
		})
	}
	return s
}

// react leaves the slow part to a goroutine, so that a revocation never waits for a build.
func (w *watcher) react(ctx context.Context, now sight) {
	w.cancel()
	err := w.host.readFile()
	w.busy.Wait()
	if err != nil {
		return // and it has been reported
	}
	ctx, w.cancel = context.WithCancel(ctx)
	w.busy.Go(func() {
		h := w.host
		if now.lock = [sha256.Size]byte{}; w.lock && now != w.locked {
			if w.relock(ctx); ctx.Err() != nil {
				return
			}
			w.locked = now
		}
		h.mu.Lock()
		loaded := h.loaded
		h.mu.Unlock()
		if readInputs(h.path) != loaded {
			_ = h.Reload(ctx) // it reports its own problems
		}
	})
}

func (w *watcher) relock(ctx context.Context) {
	h := w.host
	report, err := Lock(ctx, h.path, &h.site.opts)
	switch {
	case err == nil:
		h.report(&h.unlocked, "")
		for _, warning := range report.Warnings {
			h.site.advise(warning)
		}
		for _, change := range report.Changes {
			if progress := h.site.opts.Progress; progress != nil {
				progress("locked " + change)
			}
		}
	case ctx.Err() == nil:
		h.report(&h.unlocked, block("The sources cannot be locked, so the locked code stays.", strings.Split(err.Error(), "\n")))
	}
}
