package host

import (
	"context"
	"reflect"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
)

// Reload reads the composition and its lock again, and gives new runs what they say. Only packages
// that changed are restarted, and if none did, nothing happens. ctx bounds the mount.
//
// Runs stay on their generation, but what the file takes away is gone for them too before anything is
// built or mounted. A new or changed blocking hook ends them with [ErrSuperseded].
//
// An error means that the host is not serving what the file says. After a [*composition.Error] the host keeps
// the last valid file. After a [*MountError] it falls back under [Options.FallBack], and otherwise keeps its
// generation. In either case it serves nothing rather than go without a blocking hook.
func (h *Host) Reload(ctx context.Context) error {
	ctx, cancel := lifetime.Within(ctx, h.life)
	defer cancel()
	loaded := readInputs(h.path)
	if err := h.enforceFile(); err != nil {
		return err
	}
	h.mu.Lock()
	h.cancelRetry()
	h.mu.Unlock()
	select {
	case h.mounting <- struct{}{}:
		defer func() { <-h.mounting }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := context.Cause(h.life); err != nil {
		return err
	}
	l, err := h.env.Launch(ctx, OriginReload, h.gen) // Only the holder of the token changes h.gen, so no lock is needed.
	if err != nil {
		return err
	}
	h.install(l, loaded)
	select {
	case h.reloaded <- struct{}{}:
	default:
	}
	if len(l.Failures) > 0 {
		return &MountError{Failures: l.Failures}
	}
	return nil
}

// enforceFile reads the composition, and holds everything that runs to it. It does not wait for a mount.
func (h *Host) enforceFile() error {
	h.reading.Lock()
	defer h.reading.Unlock()
	if err := context.Cause(h.life); err != nil {
		return err
	}
	was := h.env.CurrentFile().Listing()
	file, err := composition.Load(h.path)
	if err == nil {
		err = h.env.Enforce(file)
	}
	if err == nil && !reflect.DeepEqual(was, file.Listing()) { // The listing is no part of a generation.
		h.env.Notices.Publish(Notice{Kind: NoticeChanged, Text: "The listing of tools has changed."})
	}
	h.problems.setError(fileProblem, "The composition cannot be used, so the last valid one stays in force.", err)
	return err
}

// install gives new runs the generation of a launch, which may be nil or the one that they already get.
func (h *Host) install(l *mount.Launch, loaded inputs) {
	h.mu.Lock()
	old, next := h.gen, l.Generation
	h.gen, h.failures, h.loaded = next, l.Failures, loaded
	for r := range h.runs {
		if next == nil || !r.Generation().HasSafeguardsOf(next) {
			r.Cancel(ErrSuperseded)
		}
	}
	h.mu.Unlock()

	if old != nil {
		old.Retire(next)
	}
	h.problems.set(mountProblem, l.Problem())
	if old != next {
		text := "Nothing is served."
		if next != nil {
			text = "Generation " + next.ID().Short() + " is active."
		}
		h.env.Logger.Info(text)
		h.env.Notices.Publish(Notice{Kind: NoticeChanged, Text: text})
	}
}
