package host

import (
	"context"
	"errors"

	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
)

// RunSchedules makes the calls that packages have scheduled, as they fall due. It returns nil when ctx
// ends, which cancels the calls in flight, and [ErrClosed] if the host closes first.
//
// Any number of hosts may do this for one state folder, and no occurrence fires twice. Each call is a
// [RunAutomation] on the current generation, in a session of kind "schedule". It has nobody to ask, and
// only the tools that the schedule's creator could call.
func (h *Host) RunSchedules(ctx context.Context) error {
	runner := schedule.Runner{
		Store: h.env.State.Store, Composition: h.env.Project.Name,
		Runs: func(owner schedule.Owner) bool { return h.scheduler(owner) != nil },
		Fire: h.fire, Logger: h.env.Logger.Named("schedule"),
	}
	err := runner.Run(ctx)
	if errors.Is(err, store.ErrClosed) {
		return ErrClosed
	}
	return err
}

// scheduler returns the package that is to get owner's scheduled calls in a new run, or nil if there is none.
func (h *Host) scheduler(owner schedule.Owner) *composition.Package {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gen == nil {
		return nil
	}
	return h.gen.Scheduler(owner)
}

var errJustChanged = errors.New("the composition has just changed")

// fire makes one scheduled call. It claims the occurrence only once the run has begun, so that the occurrence stays
// due if this host cannot make the call.
func (h *Host) fire(ctx context.Context, e schedule.Entry, claim func() error) error {
	p := h.scheduler(e.Owner)
	if p == nil {
		return errJustChanged
	}
	tool := p.Prefix + e.Tool // The schedule stores no prefix, since the prefix may change before the call is due.
	session, err := h.OpenSession(ctx, &SessionOptions{Kind: "schedule"})
	if err != nil {
		return err
	}
	log := h.env.Logger.Named("schedule").With("schedule", e.ID, "package", e.PackageID, "session", session.ID())
	defer func() {
		if err := session.Close(); err != nil {
			log.Error("the log of a scheduled call is incomplete", "error", err)
		}
	}()
	r, err := h.Begin(ctx, &RunOptions{Type: RunAutomation, Session: session, Only: append([]string{tool}, e.Only...)})
	if err != nil {
		return err
	}
	defer r.Close() // Close can only fail to store a session that the run opened itself. This run borrows its session.

	if r.inside().Generation().Scheduler(e.Owner) != p {
		return errJustChanged
	}
	if err := claim(); err != nil {
		return err
	}
	session.inside().Journal().Append(journal.ScheduleFired{ScheduleID: e.ID, Package: e.PackageID, Due: e.Next, CreatedIn: e.CreatedIn})
	res, err := r.Call(ctx, tool, e.Arguments)
	if err != nil {
		log.Warn("a scheduled call was not made", "error", err)
	} else if res.IsError {
		log.Warn("a scheduled call failed", "kind", res.ErrorKind, "error", text.Cut(h.env.Vault.Mask(res.Content), 512))
	}
	return nil
}
