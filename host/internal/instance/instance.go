package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// An Instance is a mounted package that outlives its processes. Its invariants:
//
//   - New calls go to at most one process, the current one.
//   - At most one start is under way. It belongs to the instance, so no caller's cancellation ends it
//     for the others.
//   - A retired process takes no new calls and is killed when its last caller has left.
//   - Close returns only when every process and goroutine of the instance has ended.
//
// An Instance is safe for concurrent use.
type Instance struct {
	spec  *Spec
	life  context.Context // ends at Close
	end   context.CancelFunc
	tasks sync.WaitGroup // added to only under mu, while life lasts

	mu       sync.Mutex
	current  *worker
	retired  []*worker
	starting *start
	hasRun   bool      // whether it has ever had a process, which makes a start a restart
	strikes  int       // crashes and failed starts since a call was last answered
	struck   time.Time // the latest of them
	lastErr  error     // and what it was
}

// A worker is one process of an instance. The instance's lock guards callers and retired.
type worker struct {
	running
	callers int
	retired bool
}

type start struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	err    error
}

const (
	maxRetired = 2

	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// A call waits out a short back-off, and fails at once during a long one.
	maxBackoffWait = time.Second
)

// ErrStopped is wrapped by the error of a call that Close cut short. It is no fault of the package.
var ErrStopped = errors.New("the package has been stopped")

var errRetired = errors.New("it ignored a cancellation and was replaced")

// Start mounts a package. ctx bounds only the mount. The error is a [*MountError].
func Start(ctx context.Context, spec *Spec) (*Instance, error) {
	proc, failure := mount(ctx, spec, spec.ready)
	if failure != nil {
		return nil, failure
	}
	in := newInstance(spec)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.adopt(proc)
	return in, nil
}

// newInstance returns an instance whose first call starts its process.
func newInstance(spec *Spec) *Instance {
	in := &Instance{spec: spec}
	in.life, in.end = context.WithCancel(context.Background())
	return in
}

// Close stops the package, failing any calls in flight. It is bounded and idempotent.
func (in *Instance) Close() {
	in.mu.Lock()
	in.end()
	in.mu.Unlock()
	in.tasks.Wait()
}

// adopt makes proc the current process and watches it to its end. The caller holds in.mu.
func (in *Instance) adopt(proc running) {
	w := &worker{running: proc}
	in.current, in.hasRun = w, true
	in.tasks.Go(func() {
		select {
		case <-w.Done():
			in.ended(w)
		case <-in.life.Done():
		}
		w.Close()
	})
}

// ended takes note that w's process is gone. Both its watcher and its callers report it.
func (in *Instance) ended(w *worker) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.retired = slices.DeleteFunc(in.retired, func(r *worker) bool { return r == w })
	if in.current != w || in.life.Err() != nil {
		return
	}
	in.current = nil
	in.strike(w.Err())
	in.spec.Logger.Warn("the package ended; the next call restarts it", "reason", w.Err(), "output", w.Tail())
}

func (in *Instance) strike(err error) {
	in.strikes++
	in.struck, in.lastErr = time.Now(), err
}

// backoff returns how long from now the next start must wait. One crash alone costs nothing.
func (in *Instance) backoff() time.Duration {
	if in.strikes < 2 {
		return 0
	}
	return time.Until(in.struck.Add(min(firstBackoff<<min(in.strikes-2, 16), maxBackoff)))
}

// acquire returns the current process, starting one if need be. The caller must release it.
func (in *Instance) acquire(ctx context.Context) (*worker, error) {
	for {
		w, s, err := in.currentOrStart()
		if s == nil {
			return w, err
		}
		select {
		case <-s.done:
			if s.err != nil {
				return nil, fmt.Errorf("it could not be restarted: %w", s.err)
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (in *Instance) currentOrStart() (*worker, *start, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.life.Err() != nil:
		return nil, nil, ErrStopped
	case in.current != nil:
		in.current.callers++
		return in.current, nil, nil
	case in.starting == nil:
		wait := in.backoff()
		if wait > maxBackoffWait {
			return nil, nil, fmt.Errorf("it has failed %d times in a row and is not restarted for %v; last: %w",
				in.strikes, wait.Round(time.Second), in.lastErr)
		}
		if in.hasRun {
			in.spec.restarting()
		}
		starting, cancel := context.WithCancelCause(in.life)
		s := &start{cancel: cancel, done: make(chan struct{})}
		in.starting = s
		in.tasks.Go(func() { in.restart(starting, s, wait) })
	}
	return nil, in.starting, nil
}

func (in *Instance) restart(ctx context.Context, s *start, wait time.Duration) {
	defer close(s.done)
	defer s.cancel(nil)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	proc, failure := mount(ctx, in.spec, in.spec.readyAgain)
	if failure != nil && ctx.Err() == nil && in.spec.OnRestartFailure != nil {
		in.spec.OnRestartFailure(failure)
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	in.starting = nil
	switch {
	case ctx.Err() != nil: // closed or evicted, which its callers find out by asking again
		if failure == nil {
			proc.Kill(context.Cause(ctx))
			in.tasks.Go(proc.Close) // even after Close has begun: this task keeps it waiting
		}
	case failure != nil:
		s.err = failure
		in.strike(failure)
	default:
		in.adopt(proc)
	}
}

// evict kills every process, and any that is starting, through no fault of theirs. The next call
// starts another.
func (in *Instance) evict(reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.starting != nil {
		in.starting.cancel(reason)
	}
	if in.current != nil {
		in.current.Kill(reason)
	}
	for _, w := range in.retired {
		w.Kill(reason)
	}
	in.current, in.retired = nil, nil
}

func (in *Instance) release(w *worker, answered bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if answered && w == in.current {
		in.strikes = 0
	}
	if w.callers--; w.callers == 0 && w.retired {
		w.Kill(errRetired)
	}
}

// retireUnless retires w if settled is still open after the grace that a cancelled call gets.
func (in *Instance) retireUnless(w *worker, settled <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.life.Err() != nil {
		return
	}
	in.tasks.Go(func() {
		if !heeds(in.life, settled) {
			in.retire(w)
		}
	})
}

func (in *Instance) retire(w *worker) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.current != w {
		return
	}
	in.current, w.retired = nil, true
	in.spec.Logger.Warn("the package ignored a cancellation; new calls go to a fresh process")
	if w.callers == 0 {
		w.Kill(errRetired)
		return
	}
	if in.retired = append(in.retired, w); len(in.retired) > maxRetired {
		in.retired[0].Kill(errRetired)
		in.retired = slices.Delete(in.retired, 0, 1)
	}
}
