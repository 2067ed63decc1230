package host

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/text"
)

// RunSchedules makes the calls that packages have scheduled, as they fall due. It returns nil when ctx
// ends, which cancels those in flight, and [ErrClosed] if the host closes first.
//
// Any number of hosts may do this for one state folder, and no occurrence fires twice. Each is a
// [RunAutomation] on the current generation, in a session of kind "schedule", with nobody to ask and
// only the tools that the schedule's creator could call.
func (h *Host) RunSchedules(ctx context.Context) error {
	runner := schedule.Runner{
		Store: h.site.state.db, Composition: h.site.project.Name,
		Runs: func(owner schedule.Owner) bool { return h.scheduler(owner) != nil },
		Fire: h.fire, Logger: h.site.log.Named("schedule"),
	}
	err := runner.Run(ctx)
	if errors.Is(err, store.ErrClosed) {
		return ErrClosed
	}
	return err
}

// scheduler returns the package that new runs have for owner's schedules, or nil.
func (h *Host) scheduler(owner schedule.Owner) *composition.Package {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gen == nil {
		return nil
	}
	return h.gen.scheduler(owner)
}

// scheduler returns owner's package, if both g and the file in force give it the schedule grant and the
// same prefix. Otherwise it returns nil.
func (g *generation) scheduler(owner schedule.Owner) *composition.Package {
	i := slices.IndexFunc(g.members, func(m *member) bool { return m.owner.Source == owner.Source && m.owner.PackageID == owner.PackageID })
	if i < 0 {
		return nil
	}
	p := &g.plan.Packages[i]
	if now := g.site.authority.Load().members[p.Source]; !p.Grants.Schedule || !now.Grants.Schedule || now.Prefix != p.Prefix {
		return nil
	}
	return p
}

var errJustChanged = errors.New("the composition has just changed")

// fire is a [schedule.FireFunc].
func (h *Host) fire(ctx context.Context, e schedule.Entry, claim func() error) error {
	p := h.scheduler(e.Owner)
	if p == nil {
		return errJustChanged
	}
	tool := p.Prefix + e.Tool // the prefix may have changed since
	session, err := h.OpenSession(ctx, &SessionOptions{Kind: "schedule"})
	if err != nil {
		return err
	}
	log := h.site.log.Named("schedule").With("schedule", e.ID, "package", e.PackageID, "session", session.ID())
	defer func() {
		if err := session.Close(); err != nil {
			log.Error("the log of a scheduled call is incomplete", "error", err)
		}
	}()
	run, err := h.Begin(ctx, &RunOptions{Type: RunAutomation, Session: session, Only: append([]string{tool}, e.Only...)})
	if err != nil {
		return err
	}
	defer run.Close() // its only error is about a session of its own

	if run.gen.scheduler(e.Owner) != p {
		return errJustChanged
	}
	if err := claim(); err != nil {
		return err
	}
	session.log.Append(journal.ScheduleFired{ScheduleID: e.ID, Package: e.PackageID, Due: e.Next, CreatedIn: e.CreatedIn})
	res, err := run.Call(ctx, tool, e.Arguments)
	if err != nil {
		log.Warn("a scheduled call was not made", "error", err)
	} else if res.IsError {
		log.Warn("a scheduled call failed", "kind", res.ErrorKind, "error", text.Cut(h.site.vault.Mask(res.Content), 512))
	}
	return nil
}

// A Schedule is a call that a package is to get later.
type Schedule struct {
	ID        string `json:"id"`
	PackageID string `json:"packageId"`
	// Tool is named as in the package's manifest, without a prefix.
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// Next is in the past while no host runs schedules.
	Next time.Time `json:"next"`
	// Every or Cron is set if it recurs.
	Every time.Duration `json:"everyNanos,omitzero"`
	Cron  string        `json:"cron,omitempty"`
	// SessionID is the session that made it.
	SessionID string `json:"sessionId"`
}

// ErrNoSchedule is wrapped by the error for an id that no pending schedule has.
var ErrNoSchedule = schedule.ErrNotFound

// Schedules returns the pending schedules, the soonest first.
func (s *State) Schedules(ctx context.Context) ([]Schedule, error) {
	entries, err := schedule.List(ctx, s.db)
	var all []Schedule
	for _, e := range entries {
		all = append(all, Schedule{
			ID: e.ID, PackageID: e.PackageID, Tool: e.Tool, Arguments: e.Arguments,
			Next: e.Next, Every: e.Every, Cron: e.Cron, SessionID: e.CreatedIn,
		})
	}
	return all, err
}

// CancelSchedule removes a schedule. A call of it that has begun goes on.
func (s *State) CancelSchedule(ctx context.Context, id string) error {
	return schedule.Cancel(ctx, s.db, id)
}
