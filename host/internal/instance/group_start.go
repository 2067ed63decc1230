package instance

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
)

// StartGroup mounts a package. ctx bounds only the wait for the mount. If [Spec.Patience] runs out first, StartGroup
// returns a group that is still mounting, and calls to that group wait for the outcome.
func StartGroup(ctx context.Context, spec *Spec) (*Group, failure.List) {
	g := newGroup(spec)
	g.tasks.Go(g.mount)
	var patience <-chan time.Time
	if spec.Patience > 0 {
		patience = time.After(spec.Patience)
	}
	select {
	case <-g.mounted:
	case <-patience:
		g.tasks.Go(g.reportLateMount)
		return g, nil
	case <-ctx.Done():
		g.close(context.Cause(ctx))
	}
	if g.failures != nil {
		g.Close()
		return nil, g.failures
	}
	return g, nil
}

// mount starts the package's first process, and makes it the spare. It starts over if the process is evicted meanwhile.
func (g *Group) mount() {
	defer close(g.mounted)
	g.failures = g.install()
	if g.failures != nil {
		return
	}
	for {
		ctx, cancel := context.WithCancelCause(g.life)
		g.mu.Lock()
		g.cancelMount = cancel
		g.mu.Unlock()
		settled := g.tryMount(ctx)
		cancel(nil)
		if settled {
			return
		}
	}
}

// install runs [Spec.Install]. An eviction does not interrupt it, since it runs none of the package's code.
func (g *Group) install() failure.List {
	defer close(g.installed)
	if g.spec.Install == nil {
		return nil
	}
	if err := g.spec.Install(g.life); err != nil {
		return g.spec.Subject().FailedWith(failure.Resolve, err).Masked(g.spec.Mask)
	}
	return nil
}

// tryMount reports false if the mount was interrupted by an eviction, and so has had no outcome.
func (g *Group) tryMount(ctx context.Context) bool {
	callers := &Callers{}
	proc, failures := start(ctx, g.spec, callers, g.spec.ready)
	if failures == nil && !g.addSpare(ctx, proc, callers) {
		failures = g.spec.Subject().FailedWith(failure.Mount, context.Cause(ctx))
		discard(proc, failures)
	}
	g.failures = failures
	return failures == nil || ctx.Err() == nil || g.life.Err() != nil
}

// addSpare makes proc the spare, and reports false if ctx has ended.
func (g *Group) addSpare(ctx context.Context, proc started, callers *Callers) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	s := g.add(spareKey, callers)
	s.lasting = !g.perClient
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopt(proc)
	return true
}

func (g *Group) reportLateMount() {
	<-g.mounted
	if g.life.Err() == nil {
		g.spec.Observer.MountedLate(g.failures)
	}
}

// Outcome reports whether the package's mount is over and, if it has failed, why.
func (g *Group) Outcome() (over bool, _ failure.List) {
	select {
	case <-g.mounted:
		return true, g.failures
	default:
		return false, nil
	}
}

// awaitMount returns nil once the package has mounted. The wait for its start is no part of a call's deadline, since
// that has time limits of its own. An install has none, so the wait for it ends after limit.
func (g *Group) awaitMount(ctx context.Context, limit time.Duration) error {
	if over, _ := g.Outcome(); !over {
		select {
		case <-g.installed:
		case <-ctx.Done():
		case <-time.After(limit):
			err := fmt.Errorf("%s is still being installed after a wait of %v, so call it again later", g.spec.Package.Manifest.ID, limit)
			return &failure.CallError{Reason: failure.Overran, Err: err}
		}
		select {
		case <-g.mounted:
		case <-ctx.Done():
			return &failure.CallError{Reason: failure.Cancelled, Err: context.Cause(ctx)}
		}
	}
	if g.failures == nil || g.life.Err() != nil { // After Close, the call is refused further on.
		return nil
	}
	details := strings.Join(append([]string{""}, g.failures[0].Diagnostics...), "\n")
	return &failure.CallError{Reason: failure.Crashed, Err: fmt.Errorf("it did not start: %w%s", g.failures.Brief(), details)}
}
