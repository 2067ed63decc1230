package instance

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
)

// A Group is a mounted package that has an [Instance] for each isolation key that it is called with.
//
// The instance that was mounted goes to the key of the first call. Other instances start at their first
// call, and stop when they have been idle for a while. An opaque package is confined before anyone calls,
// so its first instance belongs to the empty key. A Group is safe for concurrent use.
type Group struct {
	first   *Instance
	closing sync.WaitGroup // Counts the instances that are being stopped.

	mu       sync.Mutex
	claimed  bool // The first instance belongs to firstKey.
	firstKey string
	others   map[string]*extra // By isolation key. Close sets the map to nil.
}

// An extra is any instance of a group but the first.
type extra struct {
	*Instance
	calls int // The number of calls in flight.
	idle  *time.Timer
}

// maxIdle is how long a process that is not a package's last one may go without a call.
const maxIdle = 2 * time.Minute

// StartGroup mounts a package. ctx bounds only the mount.
func StartGroup(ctx context.Context, spec *Spec) (*Group, failure.List) {
	callers := &Callers{}
	proc, failures := start(ctx, spec, callers, spec.ready)
	if failures != nil {
		return nil, failures
	}
	first := newInstance(spec, callers)
	first.mu.Lock()
	defer first.mu.Unlock()
	first.adopt(proc)
	return &Group{first: first, claimed: spec.Starter.Opaque(), others: map[string]*extra{}}, nil
}

// Call sends req to the instance for its isolation key. Requests that the package makes meanwhile are
// served under ctx, and end with the call. The error is a [*failure.CallError].
func (g *Group) Call(ctx context.Context, req Request) error {
	in, current := g.first, binding.CallOf(ctx)
	if e := g.enter(req.IsolationKey, current.Isolation); e != nil {
		defer g.leave(e)
		in = e.Instance
	}
	if in.spec.Starter.Opaque() {
		in.callers.add(current)
		defer in.callers.remove(current)
	}
	return call(ctx, in, req)
}

// Evict kills every process at once, and fails their calls with reason. Later calls start new processes.
func (g *Group) Evict(reason error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.first.evict(reason)
	for _, e := range g.others {
		e.evict(reason)
	}
}

// enter counts a call to the instance for key, and returns that instance, or nil if it is the first.
func (g *Group) enter(key string, isolation caller.Isolation) *extra {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.claimed {
		g.claimed, g.firstKey = true, key
	}
	if key == g.firstKey || g.others == nil { // After Close, the first instance refuses every call.
		return nil
	}
	e := g.others[key]
	if e == nil {
		e = &extra{Instance: newInstance(g.first.spec, &Callers{Isolation: isolation})}
		e.idle = time.AfterFunc(maxIdle, func() { g.expire(key, e) })
		g.others[key] = e
		if e.spec.Starter.Opaque() && isolation.Tree != nil {
			// The process must stop before the worktree is committed and removed, or it could still write there.
			isolation.Tree.BeforeFinish(func() { g.dismiss(key, e) })
		}
	}
	e.calls++
	return e
}

func (g *Group) leave(e *extra) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e.calls--
	if e.calls == 0 && g.others != nil {
		e.idle.Reset(maxIdle)
	}
}

func (g *Group) expire(key string, e *extra) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.calls == 0 && g.others[key] == e {
		delete(g.others, key)
		g.closing.Go(e.Close)
	}
}

// dismiss stops an instance even if it has calls in flight, and waits until it has stopped.
func (g *Group) dismiss(key string, e *extra) {
	e.Close() // The instance stays in the group meanwhile, so that Group.Close waits for it too.
	g.mu.Lock()
	defer g.mu.Unlock()
	e.idle.Stop()
	if g.others[key] == e {
		delete(g.others, key)
	}
}

// Close stops every instance. It is bounded and idempotent.
func (g *Group) Close() {
	g.first.Close()
	g.mu.Lock()
	for _, e := range g.others {
		e.idle.Stop()
		g.closing.Go(e.Close)
	}
	g.others = nil
	g.mu.Unlock()
	g.closing.Wait()
}

// Callers are those whom one instance of an opaque package serves. A [Starter] confines the process to
// their isolation, and attributes what the process does to their calls. It is safe for concurrent use.
type Callers struct {
	Isolation caller.Isolation

	mu    sync.Mutex
	calls []*binding.Call
}

// InFlight returns the calls that the instance is serving now.
func (c *Callers) InFlight() []*binding.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func (c *Callers) add(call *binding.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
}

func (c *Callers) remove(call *binding.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.calls, call)
	c.calls = slices.Delete(c.calls, i, i+1)
}
