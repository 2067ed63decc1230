package schedule

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
)

const (
	// The wall clock is polled, since a timer stands still while the machine sleeps, and since other
	// processes add schedules.
	pollEvery  = 250 * time.Millisecond
	retryAfter = 5 * time.Second
	maxFiring  = 8
)

// A FireFunc makes the call of a due schedule. It gets ready, calls claim, and makes the call only if
// that succeeds; otherwise it returns claim's error. If it fails before the claim, the schedule stays due.
type FireFunc func(ctx context.Context, e Entry, claim func() error) error

// A Runner fires the schedules of one composition. Any number may share a store:
//
//   - An occurrence is claimed by a synced write that moves its entry on, if the entry is still as read.
//   - A call starts only after its claim, so none is made twice, and a crash between the two loses it.
//   - One runner never has two calls of a schedule going.
type Runner struct {
	Store store.Store
	// Composition is an [Owner]'s.
	Composition string
	// Runs reports whether an owner's package is there to be called. While it is not, its schedules wait.
	Runs   func(Owner) bool
	Fire   FireFunc
	Logger hclog.Logger
}

// A shift is the state of one Run, which only its goroutine touches.
type shift struct {
	*Runner
	entries []Entry
	stamp   string // as it was before entries were read
	fresh   bool   // whether entries still hold, if the stamp is the same

	firing  map[string]bool
	waiting map[Owner]bool       // those that the log has been told of
	resting map[string]time.Time // after a failure, until when
	done    chan outcome
	calls   sync.WaitGroup
}

type outcome struct {
	id  string
	err error
}

// Run fires what is due until ctx ends or the store closes, and then waits for its calls, which get ctx.
func (r *Runner) Run(ctx context.Context) error {
	s := &shift{
		Runner: r, firing: map[string]bool{}, waiting: map[Owner]bool{},
		resting: map[string]time.Time{}, done: make(chan outcome, maxFiring),
	}
	defer s.calls.Wait()
	for {
		pause := pollEvery
		switch err := s.refresh(ctx); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, store.ErrClosed):
			return err
		case err != nil:
			s.Logger.Warn("the schedules cannot be read", "error", err)
			pause = retryAfter
		default:
			s.startDue(ctx)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		case o := <-s.done:
			delete(s.firing, o.id)
			s.fresh = false
			if o.err != nil && ctx.Err() == nil {
				s.Logger.Warn("a scheduled call is delayed", "schedule", o.id, "error", o.err)
				s.resting[o.id] = time.Now().Add(retryAfter)
			}
		}
	}
}

// refresh may leave entries that others have since fired or cancelled. Their claims fail.
func (s *shift) refresh(ctx context.Context) error {
	stamp, err := readStamp(ctx, s.Store)
	if err != nil || s.fresh && stamp == s.stamp {
		return err
	}
	s.entries, err = scan(ctx, s.Store, prefixOf(s.Composition))
	s.stamp, s.fresh = stamp, err == nil
	return err
}

func (s *shift) startDue(ctx context.Context) {
	now := time.Now()
	for id, until := range s.resting {
		if !now.Before(until) {
			delete(s.resting, id)
		}
	}
	for _, e := range s.entries {
		if e.Next.After(now) || len(s.firing) == maxFiring {
			return
		}
		if _, resting := s.resting[e.ID]; !resting && !s.firing[e.ID] && !s.waits(e) {
			s.firing[e.ID] = true
			s.calls.Go(func() { s.done <- outcome{e.ID, s.fire(ctx, e)} })
		}
	}
}

// waits reports whether e's package is away, and warns when it goes.
func (s *shift) waits(e Entry) bool {
	if s.Runs(e.Owner) {
		delete(s.waiting, e.Owner)
		return false
	}
	if !s.waiting[e.Owner] {
		s.waiting[e.Owner] = true
		s.Logger.Warn("a schedule waits until its package runs with the schedule grant; to remove it, run: frockhost schedules cancel "+e.ID,
			"package", e.PackageID, "tool", e.Tool)
	}
	return true
}

func (r *Runner) fire(ctx context.Context, e Entry) error {
	err := r.Fire(context.WithValue(ctx, firingKey{}, true), e, func() error {
		next, err := e.following(time.Now())
		if err != nil {
			return fmt.Errorf("cron expression %q: %w", e.Cron, err)
		}
		return move(ctx, r.Store, e, next)
	})
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

type firingKey struct{}

// isFiring reports whether ctx is that of a scheduled call, or of a call below one.
func isFiring(ctx context.Context) bool { return ctx.Value(firingKey{}) != nil }
