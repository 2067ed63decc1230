package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Pool is a mounted package whose every call has a process to itself, so that a script which loops
// or exhausts memory fails alone. Its invariants:
//
//   - A process serves one call at a time, and only calls with the isolation key of its first call.
//   - A call holds a slot in a lane until its process is idle again or killed. Each depth of nesting has
//     a lane, so no call waits for a slot that one of its ancestors holds. Speculative scripts, called
//     shadows, have a lane of their own.
//   - A shadow never takes the last idle process that the real script could use.
//   - Starts belong to the pool, so a caller that leaves wastes none. There is no back-off, because a
//     crash says something about one script and nothing about the next.
//   - Close returns only when every process and goroutine of the pool has ended.
//
// A Pool is safe for concurrent use.
type Pool struct {
	spec  *Spec
	life  context.Context // Ends when Close begins.
	end   context.CancelFunc
	tasks sync.WaitGroup // Tasks are added only under mu, either before life ends or by another task.

	mu       sync.Mutex
	lanes    map[lane]chan struct{}
	idle     []*pooled // The process that has been idle longest comes first.
	starting int       // The number of processes that are starting.
	waiting  int       // The number of calls that are waiting for a process.
	changed  *change
}

// A pooled is one process of a pool. The pool's lock guards claimed and key.
type pooled struct {
	started
	claimed bool // The process has served a call, and belongs to key.
	key     string
	expiry  *time.Timer
}

// A change is the next time that a process becomes idle or that a start fails with err.
type change struct {
	done chan struct{}
	err  error
}

// A lane is the number of a call's ancestors that hold a process of the pool, or else shadowLane.
type lane int

const shadowLane lane = -1

const (
	maxScripts = 8
	maxShadows = 4
	maxSpares  = 8

	// maxReserve is how long before its deadline a script is told to stop, at the most.
	maxReserve = 250 * time.Millisecond
)

func (l lane) slots() int {
	if l == shadowLane {
		return maxShadows
	}
	return max(maxScripts>>l, 1)
}

// depthKey is the context key for the number of a pool's processes that the calls under a context hold.
type depthKey struct{ pool *Pool }

var (
	errOverran = errors.New("its script overran")
	errSurplus = errors.New("it was no longer needed")
)

// StartPool mounts a package. ctx bounds only the mount.
func StartPool(ctx context.Context, spec *Spec) (*Pool, failure.List) {
	proc, failures := start(ctx, spec, &Callers{}, spec.ready)
	if failures != nil {
		return nil, failures
	}
	p := &Pool{spec: spec, lanes: map[lane]chan struct{}{}, changed: &change{done: make(chan struct{})}}
	p.life, p.end = context.WithCancel(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adopt(proc)
	return p, nil
}

// Close stops every process, and fails any calls in flight. It is bounded and idempotent.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.tasks.Wait()
}

// Call is like [Group.Call]. The script is cancelled just before its deadline, so that it can say how far
// it got. At the deadline its process is killed.
func (p *Pool) Call(ctx context.Context, req Request) error { return call(ctx, p, req) }

func (p *Pool) attempt(ctx context.Context, req Request) *failure.CallError {
	l, _ := ctx.Value(depthKey{p}).(lane)
	ctx = context.WithValue(ctx, depthKey{p}, l+1)
	if call, ok := req.Message.(*wire.ToolCall); ok && call.GetOrigin().GetSpeculative() {
		l = shadowLane
	}
	reserve := min(req.Limit/5, maxReserve)
	working, stop := lifetime.WithRenewableDeadline(ctx, req.Limit-reserve, req.Ceiling-reserve)
	defer stop()
	w, leave, err := p.acquire(ctx, l, req.IsolationKey)
	if err != nil {
		return unstarted(ctx, p.life, err)
	}
	err = req.send(working, w.Process)
	defer p.release(w, err, leave)
	abandoned, ok := errors.AsType[*wire.AbandonedError](err)
	if !ok || ctx.Err() != nil {
		return unanswered(working, p.life, w.started, err)
	}
	overrun := &failure.CallError{Reason: failure.Overran, Sent: true, Err: abandoned.Cause}
	if early, ok := errors.AsType[*lifetime.ExceededError](abandoned.Cause); ok {
		overrun.Err = &lifetime.ExceededError{Limit: early.Limit + reserve, Capped: early.Capped}
	}
	select {
	case <-abandoned.Settled:
		overrun.Answered = abandoned.Answer(req.Reply)
	case <-ctx.Done():
	}
	return overrun
}

// acquire takes a slot and a process. The caller must pass the process and leave, which frees the slot, to release.
func (p *Pool) acquire(ctx context.Context, l lane, key string) (_ *pooled, leave func(), _ error) {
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
		return nil, nil, failure.ErrStopped
	}
	leave = func() { <-slots }
	w, err := p.await(ctx, l, key)
	if err != nil {
		leave()
	}
	return w, leave, err
}

func (p *Pool) await(ctx context.Context, l lane, key string) (*pooled, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting++
	defer func() { p.waiting-- }()
	for p.life.Err() == nil {
		w := p.take(l, key)
		if w != nil {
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
	return nil, failure.ErrStopped
}

// take returns an idle process for key, or nil. It prefers a process that has served key before, since a
// fresh one could still serve anybody. The caller holds p.mu.
func (p *Pool) take(l lane, key string) *pooled {
	var best *pooled
	usable := 0
	for _, w := range p.idle {
		if w.claimed && w.key != key {
			continue
		}
		usable++
		if best == nil || w.claimed {
			best = w
		}
	}
	if usable == 0 || usable == 1 && l == shadowLane {
		return nil
	}
	p.removeIdle(best)
	best.claimed, best.key = true, key
	return best
}

// removeIdle takes a process off the idle list, if it is there. The caller holds p.mu.
func (p *Pool) removeIdle(w *pooled) {
	p.idle = slices.DeleteFunc(p.idle, func(other *pooled) bool { return other == w })
}

// release decides what becomes of a process whose call ended with err, and then frees the call's slot.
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
			if !settlesInGrace(p.life, abandoned.Settled) {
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
		p.addIdle(w)
	default:
		p.spec.Observer.Restarting()
		if p.starting+len(p.idle) < maxSpares {
			p.grow()
		}
	}
}

// grow starts one more process. The caller holds p.mu, and has checked that the pool is not closed.
func (p *Pool) grow() {
	p.starting++
	p.tasks.Go(func() {
		proc, failures := start(p.life, p.spec, &Callers{}, p.spec.readyAgain)
		if failures != nil && p.life.Err() == nil {
			p.spec.Observer.RestartFailed(failures)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.starting--
		if failures != nil {
			p.announce(failures.Brief())
			return
		}
		p.adopt(proc) // If Close has begun, it is still waiting for this task, and the watcher stops proc.
	})
}

// adopt makes proc idle, and watches it until it ends. The caller holds p.mu.
func (p *Pool) adopt(proc started) {
	w := &pooled{started: proc, expiry: time.NewTimer(maxIdle)}
	p.addIdle(w)
	p.tasks.Go(func() {
		defer w.Close()
		for {
			select {
			case <-w.expiry.C:
				p.expire(w)
			case <-w.Done():
				p.mu.Lock()
				p.removeIdle(w)
				p.mu.Unlock()
				return
			case <-p.life.Done():
				return
			}
		}
	})
}

// addIdle puts a process on the idle list, and stops the oldest if there are too many. The caller holds p.mu.
func (p *Pool) addIdle(w *pooled) {
	w.expiry.Reset(maxIdle)
	p.idle = append(p.idle, w)
	if len(p.idle) > maxSpares {
		p.idle[0].Kill(errSurplus)
		p.removeIdle(p.idle[0])
	}
	p.announce(nil)
}

// expire stops a process that has long been idle, unless it is the only idle one.
func (p *Pool) expire(w *pooled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 1 && slices.Contains(p.idle, w) {
		p.removeIdle(w)
		w.Kill(errSurplus)
	} else {
		w.expiry.Reset(maxIdle)
	}
}

// announce wakes the calls that are waiting for a process. The caller holds p.mu.
func (p *Pool) announce(err error) {
	p.changed.err = err
	close(p.changed.done)
	p.changed = &change{done: make(chan struct{})}
}
