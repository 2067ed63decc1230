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
	// pollEvery is how often a runner looks at the wall clock and the store. A timer would not do, since it
	// stands still while the machine sleeps, and since other processes add schedules.
	pollEvery  = 250 * time.Millisecond
	retryAfter = 5 * time.Second
	maxFiring  = 8
)

// A FireFunc makes the call of a schedule that is due. It prepares the call, calls claim, and goes ahead only
// if claim succeeds; otherwise it returns claim's error. If a FireFunc fails before it calls claim, the
// schedule stays due.
type FireFunc func(ctx context.Context, e Entry, claim func() error) error

// A Runner makes the scheduled calls of one composition. Any number of runners may share a store:
//
//   - A runner claims a due call with a synced write that advances the schedule's entry, on condition that the
//     entry has not changed since it was read.
//   - A call starts only after its claim. So no call is made twice, and a crash between the claim and the start
//     loses the call.
//   - One runner never has two calls of the same schedule going at once.
type Runner struct {
	Store store.Store
	// Composition selects the schedules to run: those whose [Owner] has the same Composition.
	Composition string
	// Runs reports whether an owner's package is running and can be called. While it is not, its schedules
	// wait.
	Runs   func(Owner) bool
	Fire   FireFunc
	Logger hclog.Logger
}

// A runState is the state of one call of [Runner.Run]. Only that call's goroutine touches it.
type runState struct {
	*Runner
	entries []Entry
	// stamp is the value that stampKey had in the store just before entries were read. Adding a schedule changes
	// it.
	stamp string
	// fresh is set while the cached entries may be used without reading the store's schedules again, provided that
	// no schedule has been added since.
	fresh bool

	firing map[string]bool
	// waiting holds the packages whose schedules are waiting because the package is not running, and for which
	// that has already been logged.
	waiting map[Owner]bool
	// retryAt holds, for each schedule whose call could not start, when to try again.
	retryAt map[string]time.Time
	done    chan outcome
	calls   sync.WaitGroup
}

type outcome struct {
	id  string
	err error
}

// Run makes the calls that are due until ctx ends or the store closes, and then waits for the calls under way.
// Each call gets ctx.
func (r *Runner) Run(ctx context.Context) error {
	s := &runState{
		Runner: r, firing: map[string]bool{}, waiting: map[Owner]bool{},
		retryAt: map[string]time.Time{}, done: make(chan outcome, maxFiring),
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
				s.retryAt[o.id] = time.Now().Add(retryAfter)
			}
		}
	}
}

// refresh reads the schedules again if they may have changed. It can keep an entry that another process has
// since fired or cancelled, which is harmless because claiming that entry fails.
func (s *runState) refresh(ctx context.Context) error {
	stamp, err := readStamp(ctx, s.Store)
	if err != nil || s.fresh && stamp == s.stamp {
		return err
	}
	s.entries, err = scan(ctx, s.Store, prefixOf(s.Composition))
	s.stamp, s.fresh = stamp, err == nil
	return err
}

func (s *runState) startDue(ctx context.Context) {
	now := time.Now()
	for id, until := range s.retryAt {
		if !now.Before(until) {
			delete(s.retryAt, id)
		}
	}
	for _, e := range s.entries {
		if e.Next.After(now) || len(s.firing) == maxFiring {
			return
		}
		if _, delayed := s.retryAt[e.ID]; !delayed && !s.firing[e.ID] && !s.waits(e) {
			s.firing[e.ID] = true
			s.calls.Go(func() { s.done <- outcome{e.ID, s.fire(ctx, e)} })
		}
	}
}

// waits reports whether a schedule has to wait because its package is not running. It logs one warning for each
// such absence.
func (s *runState) waits(e Entry) bool {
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

// isFiring reports whether ctx belongs to a scheduled call, or to a call that a scheduled call made.
func isFiring(ctx context.Context) bool { return ctx.Value(firingKey{}) != nil }
