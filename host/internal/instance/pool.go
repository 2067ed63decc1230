package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Pool is a mounted package whose every call has a process to itself, so that a script which loops
// or exhausts memory fails alone. Its invariants:
//
//   - A process serves one call at a time, and only calls of the authority that it first served.
//   - A call holds a slot of its lane until its process is idle again or killed. Each depth of nesting
//     has a lane, so no call waits for a slot that an ancestor holds. Shadows have one more.
//   - A shadow never takes the last idle process that its real script could use.
//   - Starts belong to the pool, so a caller that leaves wastes none. There is no back-off: a crash
//     says something about one script, and nothing about the next.
//   - Close returns only when every process and goroutine of the pool has ended.
//
// A Pool is safe for concurrent use.
type Pool struct {
	spec  *Spec
	life  context.Context // ends at Close
	end   context.CancelFunc
	tasks sync.WaitGroup // added to only under mu, while life lasts or by one of the tasks

	mu       sync.Mutex
	lanes    map[lane]chan struct{}
	idle     []*pooled // the longest idle first
	starting int
	waiting  int
	changed  *change // what waiters wait for
}

// A pooled is one process of a pool. The pool's lock guards claimed and authority.
type pooled struct {
	running
	claimed   bool
	authority string
	expiry    *time.Timer
}

// A change is the next time that a process becomes idle or a start fails.
type change struct {
	done chan struct{}
	err  error // of the start
}

// A lane is how many of a call's ancestors hold a process of the pool, or shadowLane.
type lane int

const shadowLane lane = -1

const (
	maxScripts = 8
	maxShadows = 4
	maxSpares  = 8

	maxReserve = 250 * time.Millisecond
)

func (l lane) slots() int {
	if l == shadowLane {
		return maxShadows
	}
	return max(maxScripts>>l, 1)
}

// depthKey holds, in a context, the lane of the calls that are made under it.
type depthKey struct{ pool *Pool }

var (
	errOverran = errors.New("its script overran")
	errSurplus = errors.New("it was no longer needed")
)

// StartPool mounts a package as [Start] does.
func StartPool(ctx context.Context, spec *Spec) (*Pool, error) {
	proc, failure := mount(ctx, spec, spec.ready)
	if failure != nil {
		return nil, failure
	}
	p := &Pool{spec: spec, lanes: map[lane]chan struct{}{}, changed: &change{done: make(chan struct{})}}
	p.life, p.end = context.WithCancel(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adopt(proc)
	return p, nil
}

// Close stops every process, failing any calls in flight. It is bounded and idempotent.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.tasks.Wait()
}

// Call is like [Group.Call]. The wait for a slot counts toward limit. The call is cancelled just before
// that has passed, so that it can say how far it got, and its process is killed at limit at the latest.
func (p *Pool) Call(ctx context.Context, authority string, limit time.Duration, method string, req, reply proto.Message) error {
	depth, _ := ctx.Value(depthKey{p}).(lane)
	l := depth
	if call, ok := req.(*wire.ToolCall); ok && call.GetOrigin().GetSpeculative() {
		l = shadowLane
	}
	return within(context.WithValue(ctx, depthKey{p}, depth+1), limit, func(ctx context.Context) *CallError {
		working, stop := lifetime.WithDeadline(ctx, limit-min(limit/5, maxReserve))
		defer stop()
		w, leave, err := p.acquire(ctx, l, authority)
		if err != nil {
			return unstarted(ctx, p.life, err)
		}
		w.GrantCPU()
		tellTimeLeft(working, req)
		err = w.Conn().Call(working, method, req, reply)
		defer p.release(w, err, leave)
		abandoned, ok := errors.AsType[*wire.AbandonedError](err)
		if !ok || ctx.Err() != nil {
			return unanswered(working, p.life, w.running, err)
		}
		overrun := &CallError{Reason: Overran, Sent: true, Err: &lifetime.ExceededError{Limit: limit}}
		select {
		case <-abandoned.Settled:
			overrun.Answered = abandoned.Answer(reply)
		case <-ctx.Done():
		}
		return overrun
	})
}

// acquire takes a slot and a process. The caller must pass both to release.
func (p *Pool) acquire(ctx context.Context, l lane, authority string) (_ *pooled, leave func(), _ error) {
	p.mu.Lock()
	slots := p.lanes[l]
	if slots == nil {
		slots = make(chan struct{}, l.slots())
		p.lanes[l] = slots
	}
	p.mu.Unlock()
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	case <-p.life.Done():
		return nil, nil, ErrStopped
	}
	leave = func() { <-slots }
	w, err := p.await(ctx, l, authority)
	if err != nil {
		leave()
	}
	return w, leave, err
}

func (p *Pool) await(ctx context.Context, l lane, authority string) (*pooled, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting++
	defer func() { p.waiting-- }()
	for p.life.Err() == nil {
		if w := p.take(l, authority); w != nil {
			return w, nil
		}
		if p.starting < p.waiting {
			p.grow()
		}
		next := p.changed
		p.mu.Unlock()
		select {
		case <-next.done:
		case <-ctx.Done():
		case <-p.life.Done():
		}
		p.mu.Lock()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if next.err != nil {
			return nil, fmt.Errorf("no process could be started for it: %w", next.err)
		}
	}
	return nil, ErrStopped
}

// take prefers a process that has served authority, since a fresh one is a spare for every caller.
// The caller holds p.mu.
func (p *Pool) take(l lane, authority string) *pooled {
	var best *pooled
	usable := 0
	for _, w := range p.idle {
		if w.claimed && w.authority != authority {
			continue
		}
		if usable++; best == nil || w.claimed {
			best = w
		}
	}
	if usable == 0 || usable == 1 && l == shadowLane {
		return nil
	}
	p.withdraw(best)
	best.claimed, best.authority = true, authority
	return best
}

// withdraw takes w off the idle list, and reports whether it was there. The caller holds p.mu.
func (p *Pool) withdraw(w *pooled) bool {
	i := slices.Index(p.idle, w)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	return i >= 0
}

// release decides what becomes of a process whose call ended with err, and then frees the slot.
func (p *Pool) release(w *pooled, err error, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	abandoned, busy := errors.AsType[*wire.AbandonedError](err)
	switch {
	case !busy || p.life.Err() != nil:
	case errors.Is(abandoned.Cause, context.DeadlineExceeded):
		w.Kill(errOverran)
	default:
		p.tasks.Go(func() {
			if !heeds(p.life, abandoned.Settled) {
				w.Kill(errRetired)
			}
			p.release(w, nil, leave)
		})
		return
	}
	defer leave()
	switch {
	case p.life.Err() != nil:
	case w.Conn().Err() == nil:
		p.rest(w)
	default:
		p.spec.restarting()
		if p.starting+len(p.idle) < maxSpares {
			p.grow()
		}
	}
}

// grow starts one more process. The caller holds p.mu, and life lasts.
func (p *Pool) grow() {
	p.starting++
	p.tasks.Go(func() {
		proc, failure := mount(p.life, p.spec, p.spec.ready)
		if failure != nil && p.life.Err() == nil && p.spec.OnRestartFailure != nil {
			p.spec.OnRestartFailure(failure)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.starting--; failure != nil {
			p.announce(failure)
			return
		}
		p.adopt(proc) // even after Close has begun: this task keeps it waiting, and the watcher stops proc
	})
}

// adopt makes proc idle and watches it to its end. The caller holds p.mu.
func (p *Pool) adopt(proc running) {
	w := &pooled{running: proc, expiry: time.NewTimer(maxIdle)}
	p.rest(w)
	p.tasks.Go(func() {
		defer w.Close()
		for {
			select {
			case <-w.expiry.C:
				p.expire(w)
			case <-w.Done():
				p.mu.Lock()
				p.withdraw(w)
				p.mu.Unlock()
				return
			case <-p.life.Done():
				return
			}
		}
	})
}

// rest makes w idle. The caller holds p.mu.
func (p *Pool) rest(w *pooled) {
	w.expiry.Reset(maxIdle)
	if p.idle = append(p.idle, w); len(p.idle) > maxSpares {
		p.idle[0].Kill(errSurplus)
		p.withdraw(p.idle[0])
	}
	p.announce(nil)
}

// expire stops a process that has long been idle, unless it is the only idle one.
func (p *Pool) expire(w *pooled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 1 && p.withdraw(w) {
		w.Kill(errSurplus)
	} else {
		w.expiry.Reset(maxIdle)
	}
}

// announce wakes the waiters. The caller holds p.mu.
func (p *Pool) announce(err error) {
	p.changed.err = err
	close(p.changed.done)
	p.changed = &change{done: make(chan struct{})}
}
