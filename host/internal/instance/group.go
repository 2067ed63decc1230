package instance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
)

// A Group is a mounted package that has an [Instance] for each set of callers who may share a process.
//
// The problem: callers with different authority must not share a process, and neither must the clients of an MCP
// server that was written for one client. But clients come without limit, and many never say that they have left.
//
// The invariants:
//
//   - An instance serves one key for all its life. The process that was mounted has served nobody, so it is a
//     spare, which the first key that it suits takes over.
//   - A server has at most limits.processes instances, counting those that are still stopping. At that bound the
//     instance that has been idle longest makes way. If none is idle, the call waits.
//   - The group stops an instance that has a call in flight only when its callers have left.
//   - Callers whose server was stopped or has crashed have lost what it held in memory, and their next result says so.
//   - Close returns only when every process and goroutine of the group has ended.
//
// This file takes a call to its instance, group_start.go mounts the package, and group_stop.go stops instances.
// A Group is safe for concurrent use.
type Group struct {
	spec      *Spec
	opaque    bool
	perClient bool // Each client has processes of its own.
	limit     int  // The most instances that the group may have.

	life  context.Context // Ends when Close begins.
	end   context.CancelCauseFunc
	tasks sync.WaitGroup // Tasks are added only under mu, and before life ends.

	installed chan struct{} // Is closed when Spec.Install is over.
	mounted   chan struct{} // Is closed when the mount has had an outcome, which failures then holds.
	failures  failure.List

	mu          sync.Mutex
	cancelMount context.CancelCauseFunc
	slots       map[slotKey]*slot
	stopping    map[*slot]bool     // The instances that have left slots, and whose processes have yet to end.
	waiting     map[slotKey]int    // The number of calls that are waiting, for each key that has any.
	lost        map[slotKey]string // Why a key's last process was stopped, until a result has said so.
	changed     chan struct{}      // Is closed and replaced when a waiting call may be able to go on.
}

// A slotKey is equal for the calls that share an instance.
type slotKey struct {
	isolation string
	client    string
	spare     bool
}

var spareKey = slotKey{spare: true}

// A slot is one instance of a group. The group's lock guards its fields.
type slot struct {
	*Instance
	key       slotKey
	calls     int       // The number of calls in flight.
	idleSince time.Time // When the last call ended.
	expiry    *time.Timer
	lasting   bool // The instance is never stopped merely for being idle.
}

// A ClientBound is a [Process] that agreed on a protocol and on capabilities as it started.
type ClientBound interface {
	// Suits reports whether a process that was started for client would have agreed on the same.
	Suits(client *caller.Client) bool
	// Subscribed reports whether a client is waiting for news from the process, which then has work even between calls.
	Subscribed() bool
}

func newGroup(spec *Spec) *Group {
	g := &Group{
		spec: spec, opaque: spec.Starter.Opaque(), limit: math.MaxInt,
		installed: make(chan struct{}), mounted: make(chan struct{}), changed: make(chan struct{}),
		slots: map[slotKey]*slot{}, stopping: map[*slot]bool{}, waiting: map[slotKey]int{}, lost: map[slotKey]string{},
	}
	// A plugin's processes are not bounded, since a call that holds one may be waiting for a nested call to another.
	if g.opaque {
		g.perClient, g.limit = spec.Package.Scope.PerClient(), spec.Package.Limits.MaxProcesses()
	}
	g.life, g.end = context.WithCancelCause(context.Background())
	return g
}

// Call sends req to the instance for its isolation key and its client. Requests that the package makes meanwhile
// are served under ctx, and end with the call. The error is a [*failure.CallError].
func (g *Group) Call(ctx context.Context, req Request) error {
	if err := g.awaitMount(ctx, req.Limit); err != nil {
		return err
	}
	return call(ctx, g, req)
}

func (g *Group) attempt(ctx context.Context, req Request) *failure.CallError {
	current, key := binding.CallOf(ctx), slotKey{isolation: req.IsolationKey}
	var client *caller.Client
	if g.perClient && current.Client != nil {
		client, key.client = current.Client, current.Client.ID
	}
	s, err := g.enter(ctx, key, current.Isolation, client)
	if errors.Is(err, failure.ErrStopped) {
		return &failure.CallError{Reason: failure.Cancelled, Err: err}
	} else if err != nil {
		return &failure.CallError{Reason: failure.Overran, Err: err}
	}
	defer g.leave(s)
	if g.opaque {
		s.callers.add(current)
		defer s.callers.remove(current)
	}
	failed := s.attempt(ctx, req)
	if failed == nil && req.TakesNotes && g.opaque {
		g.noteLoss(s, current)
	}
	return failed
}

// enter counts a call to the instance for key, and returns that instance. If the key has none, enter waits until
// there is room for one.
func (g *Group) enter(ctx context.Context, key slotKey, isolation caller.Isolation, client *caller.Client) (*slot, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.life.Err() == nil {
		s := g.slots[key]
		if s == nil {
			s = g.open(key, isolation, client)
		}
		if s != nil {
			s.calls++
			return s, nil
		}
		if err := g.awaitRoom(ctx, key); err != nil {
			return nil, err
		}
	}
	return nil, failure.ErrStopped
}

// open gives key an instance, or returns nil if it has to wait for one to stop. The caller holds g.mu.
func (g *Group) open(key slotKey, isolation caller.Isolation, client *caller.Client) *slot {
	// An opaque process is confined before anyone calls, so its spare is only for callers with no isolation.
	if spare := g.slots[spareKey]; spare != nil && (!g.opaque || key.isolation == "") {
		if proc := spare.bound(); client == nil || proc == nil || proc.Suits(client) {
			delete(g.slots, spareKey)
			spare.key, spare.lasting, g.slots[key] = key, key.client == "", spare
			spare.callers.setClient(client)
			return spare
		}
		g.stop(spare)
	}
	if len(g.slots)+len(g.stopping) >= g.limit || g.spareIsStopping() {
		return nil
	}
	s := g.add(key, &Callers{Isolation: isolation, client: client})
	s.lasting = g.opaque && key == slotKey{}
	if g.opaque && isolation.Tree != nil {
		// The process must stop before the worktree is committed and removed, or it could still write there.
		isolation.Tree.BeforeFinish(func() { g.finish(s) })
	}
	return s
}

// spareIsStopping reports whether the spare has yet to end. Its successor waits for that, since a server that expects
// to run alone may hold a lock or a port. The caller holds g.mu.
func (g *Group) spareIsStopping() bool {
	for s := range g.stopping {
		if s.key.spare {
			return true
		}
	}
	return false
}

// add makes an instance for key, whose first call starts its process. The caller holds g.mu.
func (g *Group) add(key slotKey, callers *Callers) *slot {
	s := &slot{Instance: newInstance(g.spec, callers), key: key, idleSince: time.Now()}
	s.expiry = time.AfterFunc(maxIdle, func() { g.expire(s) })
	g.slots[key] = s
	return s
}

// bound returns the instance's process if that is running and is bound to a client, or else nil.
func (s *slot) bound() ClientBound {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return nil
	}
	bound, _ := s.current.Process.(ClientBound)
	return bound
}

// awaitRoom stops an idle instance if one has to make way for key, and waits for a change. The caller holds g.mu,
// which is released meanwhile.
func (g *Group) awaitRoom(ctx context.Context, key slotKey) error {
	g.waiting[key]++
	defer func() {
		g.waiting[key]--
		if g.waiting[key] == 0 {
			delete(g.waiting, key)
		}
	}()
	if len(g.slots)+len(g.waiting) > g.limit {
		g.stopIdlest()
	}
	changed := g.changed
	g.mu.Unlock()
	select {
	case <-changed:
	case <-g.life.Done():
	case <-ctx.Done():
	}
	g.mu.Lock()
	if err := context.Cause(ctx); err != nil {
		g.wake() // An idle instance may have been spared for this call.
		return fmt.Errorf("%w, while it waited for one of the server's processes (limits.processes is %d)", err, g.limit)
	}
	return nil
}

func (g *Group) leave(s *slot) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.calls--
	if s.calls > 0 || g.slots[s.key] != s {
		return
	}
	s.idleSince = time.Now()
	s.expiry.Reset(s.key.maxIdle())
	g.wake()
}

// wake lets the waiting calls look for room again. The caller holds g.mu.
func (g *Group) wake() {
	if len(g.waiting) > 0 {
		close(g.changed)
		g.changed = make(chan struct{})
	}
}
