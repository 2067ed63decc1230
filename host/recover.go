package host

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/internal/lifetime"
)

const (
	firstRetry = time.Second
	maxRetry   = 30 * time.Second
)

// Recover brings back packages that could not start for a reason which may pass, such as a missing secret or an
// unreachable server. It tries them again after a second, and then at growing intervals of up to 30 seconds. It also
// leaves out a slow server that [Open] did not wait for, if that fails in the end. New runs get the outcome, and
// [Host.Subscribe] is told as after a reload.
//
// Recover does not follow changes to the composition or the lock. [Host.Watch] does, and includes Recover.
// It returns nil when ctx ends, and [ErrClosed] if the host closes first.
func (h *Host) Recover(ctx context.Context) error {
	ctx, cancel := lifetime.Within(ctx, h.life)
	defer cancel()
	for wait := firstRetry; ; {
		var due <-chan time.Time
		if h.mayRecover() {
			due = time.After(wait)
		}
		select {
		case <-due:
			wait = min(2*wait, maxRetry)
			h.retry(ctx)
		case <-h.env.LateMounts:
			h.retry(ctx)
		case <-h.reloaded:
			wait = firstRetry
		case <-ctx.Done():
			return context.Cause(h.life)
		}
	}
}

// mayRecover reports whether trying again could bring a package back.
func (h *Host) mayRecover() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.failures.Lasting()) < len(h.failures)
}

// retry launches the file in force again. A reload interrupts it, so that a server which hangs delays no edit twice.
func (h *Host) retry(ctx context.Context) {
	select {
	case h.mounting <- struct{}{}:
		defer func() { <-h.mounting }()
	case <-ctx.Done():
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h.mu.Lock()
	h.cancelRetry = cancel
	serving, loaded := h.gen, h.loaded
	h.mu.Unlock()
	if h.life.Err() != nil {
		return
	}
	l, err := h.env.Relaunch(ctx, serving)
	if err == nil {
		h.install(l, loaded)
	} else if ctx.Err() == nil {
		h.env.Logger.Warn("the packages that are left out could not be tried again", "error", err)
	}
}

// A Setback holds the Failures of a host's last try at the generation with GenerationID, and says whether that
// generation is Quarantined.
type Setback = mount.Setback

// LastSetback says what went wrong when a host last tried what the composition and its lock ask for now. It builds
// and runs nothing.
func (s *State) LastSetback(ctx context.Context) (Setback, error) {
	trial, err := mount.NewTrial(s.file, &mount.Options{StateDir: s.folder.Dir, Offline: true}, new([]Warning))
	if err != nil {
		return Setback{}, err
	}
	return trial.LastSetback(ctx, s.folder)
}
