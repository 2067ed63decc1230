package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A launch is one try at serving the site's file. The history is an aid to it and never a condition:
// where that cannot be read or written, the launch says so in the log and goes on.
type launch struct {
	*site
	history *history.History
	origin  GenerationOrigin

	lock  *composition.Lock // or nil
	found []resolution      // the code that is wanted, in the file's order
	good  *composition.Lock // the code that last worked; read after a failure
	tried []*generation     // failed ones, held so that their healthy members start only once

	// The outcome: the generation to serve, or nil, and the failures that made it differ from the
	// file and the lock, with a line on each consequence.
	gen      *generation
	failures []Failure
	notes    []string
}

// launch mounts what the lock names, or the sources under Options.Dev. serving, which may be nil, is
// kept if it is what they name. The caller must release the outcome's generation. The error is for a
// mount that could not be judged, which counts as no failure.
func (s *site) launch(ctx context.Context, origin GenerationOrigin, serving *generation) (*launch, error) {
	l := &launch{site: s, history: history.New(s.state.db, s.historyName()), origin: origin}
	defer func() {
		for _, g := range l.tried {
			g.release()
		}
	}()
	find := s.fromSource
	if !s.opts.Dev {
		pins := s.loadPins()
		l.lock, find = pins.lock, s.fromLock(pins)
	}
	plan, found, failures := s.resolve(ctx, find)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	l.found = found
	if serving != nil && len(failures) == 0 && plan.ID == serving.plan.ID {
		serving.retain()
		l.gen = serving
		l.activate(ctx, l.candidate(plan.ID, l.lock), nil)
		return l, nil
	}
	if err := l.mountWanted(ctx, plan, failures); err != nil || l.gen != nil {
		return l, err
	}

	l.good = &composition.Lock{}
	l.consult(ctx, func(ctx context.Context) (err error) {
		l.good.Packages, err = l.history.Good(ctx)
		return err
	})
	if s.opts.FallBack {
		return l, l.fallBack(ctx, serving)
	}
	return l, nil
}

func (l *launch) mountWanted(ctx context.Context, plan *composition.Plan, unresolved []Failure) (err error) {
	wanted := l.candidate(plan.ID, l.lock)
	var record history.Record
	l.gen, l.failures, err = l.try(ctx, plan, unresolved, func() bool {
		l.record(ctx, func(ctx context.Context) (err error) {
			record, err = l.history.Propose(ctx, wanted)
			return err
		})
		return record.Status != history.Quarantined
	})
	switch {
	case errors.Is(err, errNotAllowed):
		if l.failures = unresolved; len(unresolved) == 0 {
			l.failures = failuresOf(record.Faults)
		}
	case err != nil:
		return err
	case l.gen != nil:
		l.activate(ctx, wanted, nil)
		return nil
	case slices.ContainsFunc(l.failures, func(f Failure) bool { return f.machine }):
		return nil // or a bad TMPDIR in one shell would quarantine good code for every process
	default:
		l.record(ctx, func(ctx context.Context) (err error) {
			record, err = l.history.Fail(ctx, wanted, faultsOf(l.failures))
			return err
		})
	}
	if record.Status == history.Quarantined && len(l.failures) > 0 {
		last := &l.failures[len(l.failures)-1]
		last.Diagnostics = append(last.Diagnostics,
			fmt.Sprintf("Generation %s is quarantined after %d failures in a row.", plan.ID.Short(), record.Failures),
			"Change it, or to try it again run: frockhost generations --clear "+plan.ID.Short())
	}
	return nil
}

var errNotAllowed = errors.New("the generation may not be tried")

// try is [site.mount] for a generation that is to serve: it holds a lease, and failures are stored.
//
// Opening the database takes as long as hashing and confining a package, so allowed is asked meanwhile.
// If it says no, no package's code has run and the error is errNotAllowed.
func (l *launch) try(ctx context.Context, plan *composition.Plan, failures []Failure, allowed func() bool) (*generation, []Failure, error) {
	if err := l.own(ctx, plan); err != nil {
		return nil, nil, err
	}
	var endLease func()
	cleared := sync.OnceValue(func() error {
		if !allowed() {
			return errNotAllowed
		}
		endLease = l.lease(ctx, plan)
		return nil
	})
	go cleared() //nolint:errcheck // the result is read below
	gen, failures, err := l.start(ctx, plan, failures, cleared)
	err = cmp.Or(cleared(), err)
	gen.endLease = endLease
	if err == nil && len(failures) == 0 {
		return gen, nil, nil
	}
	l.tried = append(l.tried, gen)
	if err == nil {
		l.storeMountFailures(plan.ID, failures)
	}
	return nil, failures, err
}

// lease keeps gc from the plan's blobs until end, which may be nil, is called.
func (l *launch) lease(ctx context.Context, plan *composition.Plan) (end func()) {
	var blobs []manifest.Digest
	for _, p := range plan.Packages {
		if p.Builtin == "" {
			blobs = append(blobs, p.Manifest.Hash(), p.Artifact)
		}
	}
	if len(blobs) > 0 {
		l.consult(ctx, func(ctx context.Context) (err error) {
			end, err = history.Lease(ctx, l.state.db, l.state.locks, blobs)
			return err
		})
	}
	return end
}

func (l *launch) candidate(id manifest.Digest, lock *composition.Lock) history.Candidate {
	c := history.Candidate{ID: id, Origin: string(l.origin)}
	for _, m := range l.file.Members() {
		if pin, ok := lock.Find(m.Source); ok {
			c.Pins = append(c.Pins, pin)
		}
	}
	return c
}

// activate makes c's code the last known good, with that of the members that c leaves out.
func (l *launch) activate(ctx context.Context, c history.Candidate, leftOut []composition.Pin) {
	l.record(ctx, func(ctx context.Context) error { return l.history.Activate(ctx, c, slices.Concat(c.Pins, leftOut)) })
}

// record is consult for the record of generations, which code that no lock pins stays out of.
func (l *launch) record(ctx context.Context, f func(context.Context) error) {
	if !l.opts.Dev {
		l.consult(ctx, f)
	}
}

// consult lets f finish even if ctx ends, since it may be recording what has already happened.
func (l *launch) consult(ctx context.Context, f func(context.Context) error) {
	ctx, cancel := lifetime.WithTimeout(context.WithoutCancel(ctx), 5*time.Second, context.DeadlineExceeded)
	defer cancel()
	if err := f(ctx); err != nil {
		l.log.Error("the history of generations is unavailable", "error", err)
	}
}

func faultsOf(failures []Failure) (faults []history.Fault) {
	for _, f := range failures {
		faults = append(faults, history.Fault{
			Package: f.Package, Source: f.Source, Phase: string(f.Phase), Message: text.Cut(f.Message, waterfall.MaxMessage),
		})
	}
	return faults
}

func failuresOf(faults []history.Fault) (failures []Failure) {
	for _, f := range faults {
		failures = append(failures, Failure{
			Package: f.Package, Source: f.Source, Phase: Phase(f.Phase), Message: "when last tried: " + f.Message,
			Diagnostics: []string{"For the details, run: frockhost failures"},
		})
	}
	return failures
}
