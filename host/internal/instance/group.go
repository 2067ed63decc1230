package instance

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
)

// A Group is one mounted package, with an instance for each authority that it is called under. A
// process that served two could spend the one's for the other.
//
// The instance that was mounted goes to the first authority to call. Others start at their first
// call and stop when they have been idle for a while. A server is confined before anyone calls, so its
// first instance is that of callers with no isolation. A Group is safe for concurrent use.
type Group struct {
	first   *Instance
	closing sync.WaitGroup // idle instances that are stopping

	mu       sync.Mutex
	claimed  bool
	firstKey string
	others   map[string]*variant // nil once closed
}

type variant struct {
	*Instance
	callers int
	idle    *time.Timer
}

const maxIdle = 2 * time.Minute

// StartGroup mounts a package as [Start] does.
func StartGroup(ctx context.Context, spec *Spec) (*Group, error) {
	first, err := Start(ctx, spec.under(binding.Isolation{}))
	if err != nil {
		return nil, err
	}
	return &Group{first: first, claimed: spec.Server != nil, others: map[string]*variant{}}, nil
}

// Call is [Instance.Call] on the instance for authority.
func (g *Group) Call(ctx context.Context, authority string, limit time.Duration, method string, req, reply proto.Message) error {
	in, call := g.first, binding.CallOf(ctx)
	var isolation binding.Isolation
	if call != nil {
		isolation = call.Isolation
	}
	if v := g.enter(authority, isolation); v != nil {
		defer g.leave(v)
		in = v.Instance
	}
	if callers := in.spec.callers; callers != nil && call != nil {
		defer callers.enter(call)()
	}
	return in.Call(ctx, limit, method, req, reply)
}

// Evict kills every process at once, failing its calls with reason. Later calls start new ones.
func (g *Group) Evict(reason error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.first.evict(reason)
	for _, v := range g.others {
		v.evict(reason)
	}
}

// enter returns nil for the first instance.
func (g *Group) enter(authority string, isolation binding.Isolation) *variant {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.claimed {
		g.claimed, g.firstKey = true, authority
	}
	if authority == g.firstKey || g.others == nil { // once closed, the first refuses for all
		return nil
	}
	v := g.others[authority]
	if v == nil {
		v = &variant{Instance: newInstance(g.first.spec.under(isolation))}
		v.idle = time.AfterFunc(maxIdle, func() { g.expire(authority, v) })
		g.others[authority] = v
		if v.spec.Server != nil && isolation.Tree != nil {
			// It could write during the commit, and its sandbox holds on to a folder that is about to go.
			isolation.Tree.BeforeFinish(func() { g.dismiss(authority, v) })
		}
	}
	v.callers++
	return v
}

func (g *Group) leave(v *variant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.callers--; v.callers == 0 && g.others != nil {
		v.idle.Reset(maxIdle)
	}
}

func (g *Group) expire(authority string, v *variant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.callers == 0 && g.others[authority] == v {
		delete(g.others, authority)
		g.closing.Go(v.Close)
	}
}

// dismiss stops v, whatever its callers, and waits for that.
func (g *Group) dismiss(authority string, v *variant) {
	v.Close() // while g still has it, so that g's own Close waits too
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.idle.Stop(); g.others[authority] == v {
		delete(g.others, authority)
	}
}

// Close stops every instance. It is bounded and idempotent.
func (g *Group) Close() {
	g.first.Close()
	g.mu.Lock()
	for _, v := range g.others {
		v.idle.Stop()
		g.closing.Go(v.Close)
	}
	g.others = nil
	g.mu.Unlock()
	g.closing.Wait()
}
