package mount

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/manifest"
)

// A Launch is one attempt to serve the file in force, and its outcome.
//
// A launch records what it does in the history of generations, but never depends on that. If the history cannot be
// read or written, the launch logs an error and goes on.
type Launch struct {
	// Generation is the generation to serve, or nil. The caller must release it.
	Generation *Generation
	// Failures say why Generation is not what the file and its lock ask for. They are empty if it is.
	Failures failure.List

	*mounter
	history *state.History
	origin  state.Origin
	again   bool     // The launch only tries again what the last one left out.
	notes   []string // A line for the user on each consequence of the failures.

	lock   *composition.Lock // Nil under Options.Dev, or if the lock cannot be read.
	wanted []resolution      // The code that the lock or the sources ask for, in the file's order.
	good   *composition.Lock // The code that last worked. It is read only after a failure.
	failed []*Generation     // These are held until the launch ends, so that their healthy packages start only once.
}

// Launch mounts the code that the lock pins, or the sources under Options.Dev. If that fails, it falls back under
// Options.FallBack or Options.LeaveOut. Otherwise it keeps serving, which may be nil, as long as that has every
// safeguard of the file.
//
// Launches must not overlap. The error is for a mount that could not be judged, which counts as no failure.
func (e *Environment) Launch(ctx context.Context, origin state.Origin, serving *Generation) (*Launch, error) {
	return e.launch(ctx, &Launch{origin: origin}, serving)
}

// Relaunch is like Launch, for trying again what the last launch left out. It keeps to the lock that that launch read,
// and does not store a temporary failure once more.
func (e *Environment) Relaunch(ctx context.Context, serving *Generation) (*Launch, error) {
	return e.launch(ctx, &Launch{origin: state.OriginReload, again: true}, serving)
}

func (e *Environment) launch(ctx context.Context, l *Launch, serving *Generation) (*Launch, error) {
	l.mounter, l.history = e.newMounter(), state.NewHistory(e.State.Store, e.historyName())
	l.hurried = (e.FallBack || e.LeaveOut && e.Needs != "") && l.origin == state.OriginStart
	defer func() {
		for _, g := range l.failed {
			g.Release()
		}
	}()
	find := l.fromSource
	if !e.Dev {
		if !l.again || e.pins.err != nil {
			e.pins = loadLock(l.file)
		}
		l.lock, find = e.pins.lock, l.fromLock(e.pins)
		if e.InstallLate {
			l.installFrom = l.lock
		}
	}
	plan, wanted, unresolved := l.resolve(ctx, find)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	l.wanted = wanted
	if len(unresolved) == 0 && serving.serves(plan) {
		l.keep(serving)
		l.activate(ctx, l.candidate(plan.ID, l.lock), nil)
		return l, nil
	}
	if err := l.mountWanted(ctx, plan, unresolved); err != nil || l.Generation != nil {
		return l, err
	}

	l.good = &composition.Lock{}
	l.consult(ctx, func(ctx context.Context) (err error) {
		l.good.Packages, err = l.history.Good(ctx)
		return err
	})
	if e.FallBack || e.LeaveOut {
		return l, l.fallBack(ctx, serving)
	}
	if serving != nil && l.safeToKeep(serving) {
		l.keep(serving)
	}
	return l, nil
}

// serves reports whether g, which may be nil, is a working mount of plan.
func (g *Generation) serves(plan *composition.Plan) bool {
	return g != nil && g.ID() == plan.ID && !g.failedLate()
}

// keep makes the generation that is already being served the outcome of the launch.
func (l *Launch) keep(serving *Generation) {
	serving.Retain()
	l.Generation = serving
}

// Problem tells the user why the outcome is not what the file asks for. It is empty if nothing failed.
func (l *Launch) Problem() string {
	if len(l.Failures) == 0 {
		return ""
	}
	head := "The composition does not mount, and nothing is served until it does."
	if l.Generation != nil {
		head = "The composition does not mount, so generation " + l.Generation.ID().Short() + " serves in its place."
	}
	failures := &failure.MountError{Failures: l.Failures}
	return strings.Join(slices.Concat([]string{head}, l.notes, []string{failures.Error()}), "\n")
}

var errQuarantined = errors.New("the generation may not be tried")

// mountWanted tries the plan that the file asks for, unless it is quarantined, and records how that went.
func (l *Launch) mountWanted(ctx context.Context, plan *composition.Plan, unresolved failure.List) (err error) {
	candidate := l.candidate(plan.ID, l.lock)
	var record state.Record
	l.Generation, l.Failures, err = l.try(ctx, plan, unresolved, func() error {
		l.record(ctx, func(ctx context.Context) (err error) {
			record, err = l.history.Propose(ctx, candidate)
			return err
		})
		if len(barredBy(record, plan, unresolved)) > 0 {
			return errQuarantined
		}
		return nil
	})
	switch {
	case errors.Is(err, errQuarantined):
		barred := barredBy(record, plan, unresolved)
		for i := range barred {
			f := &barred[i]
			f.Message, f.Diagnostics = "when last tried: "+f.Message, []string{"For the details, run: frockhost failures"}
		}
		l.Failures = unresolved.Extended(barred)
	case err != nil:
		return err
	case l.Generation != nil:
		l.activate(ctx, candidate, nil)
		return nil
	case l.Failures.BlamesMachine():
		return nil // This does not count, or a bad TMPDIR in one shell would quarantine good code for every process.
	default:
		l.record(ctx, func(ctx context.Context) (err error) {
			record, err = l.history.Fail(ctx, candidate, l.Failures)
			return err
		})
	}
	if record.Status == state.Quarantined && len(l.Failures) > 0 {
		last := &l.Failures[len(l.Failures)-1]
		last.Diagnostics = append(last.Diagnostics,
			fmt.Sprintf("Generation %s is quarantined after %d failures in a row.", plan.ID.Short(), record.Failures),
			"Change it, or to try it again run: frockhost generations --clear "+plan.ID.Short())
	}
	return nil
}

// try mounts a plan that is to be served. It takes a lease on the plan's blobs, and stores any failures. It returns
// a generation only if nothing has failed.
//
// admit decides whether the plan may be tried at all. It needs the database, which takes as long to open as a package
// takes to hash and confine, so it runs meanwhile. If it refuses, no package's code has run, and try returns its error.
func (l *Launch) try(ctx context.Context, plan *composition.Plan, unresolved failure.List, admit func() error) (*Generation, failure.List, error) {
	if err := l.findOwners(ctx, plan); err != nil {
		return nil, nil, err
	}
	var endLease func()
	cleared := sync.OnceValue(func() error {
		err := admit()
		if err == nil {
			endLease = l.lease(ctx, plan)
		}
		return err
	})
	go cleared() //nolint:errcheck // The result is read below.
	gen, failures, err := l.mount(ctx, plan, unresolved, cleared)
	err = cmp.Or(cleared(), err)
	gen.endLease = endLease
	if err == nil && len(failures) == 0 {
		return gen, nil, nil
	}
	l.failed = append(l.failed, gen)
	if err == nil && l.again {
		l.storeFailures(plan.ID, failures.Lasting())
	} else if err == nil {
		l.storeFailures(plan.ID, failures)
	}
	return nil, failures, err
}

// lease keeps gc from the plan's blobs until end is called. end is nil if no lease was taken.
func (l *Launch) lease(ctx context.Context, plan *composition.Plan) (end func()) {
	var blobs []manifest.Digest
	for _, p := range plan.Packages {
		if p.Builtin == "" {
			blobs = append(blobs, p.Manifest.Hash(), p.Artifact)
		}
	}
	if len(blobs) > 0 {
		l.consult(ctx, func(ctx context.Context) (err error) {
			end, err = l.State.Lease(ctx, blobs)
			return err
		})
	}
	return end
}

func (l *Launch) candidate(id manifest.Digest, lock *composition.Lock) state.Candidate {
	c := state.Candidate{ID: id, Origin: l.origin}
	for _, m := range l.file.Members() {
		if pin, ok := lock.Find(m.Source); ok {
			c.Pins = append(c.Pins, pin)
		}
	}
	return c
}

// activate records that a candidate is being served. Its pins become the last good code, together with the pins of
// any packages that it leaves out. A server that is still starting keeps the last good code that it had.
func (l *Launch) activate(ctx context.Context, c state.Candidate, leftOut []composition.Pin) {
	l.record(ctx, func(ctx context.Context) error {
		good := slices.Concat(c.Pins, leftOut)
		if unproven := l.Generation.unproven(); len(unproven) > 0 {
			earlier, err := l.history.Good(ctx)
			if err != nil {
				return err
			}
			good = slices.Concat(
				slices.DeleteFunc(good, func(pin composition.Pin) bool { return slices.Contains(unproven, pin.Source) }),
				slices.DeleteFunc(earlier, func(pin composition.Pin) bool { return !slices.Contains(unproven, pin.Source) }))
		}
		return l.history.Activate(ctx, c, good)
	})
}

// record lets f change the history of generations, as [Launch.consult] does. Under Options.Dev it does nothing,
// since no lock pins that code.
func (l *Launch) record(ctx context.Context, f func(context.Context) error) {
	if !l.Dev {
		l.consult(ctx, f)
	}
}

// consult lets f use the history, and logs its error. f may finish even if ctx ends, since it may be recording
// something that has already happened.
func (l *Launch) consult(ctx context.Context, f func(context.Context) error) {
	ctx, cancel := lifetime.WithTimeout(context.WithoutCancel(ctx), 5*time.Second, context.DeadlineExceeded)
	defer cancel()
	if err := f(ctx); err != nil {
		l.Logger.Error("the history of generations is unavailable", "error", err)
	}
}
