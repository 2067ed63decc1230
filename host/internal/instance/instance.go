package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/wire"
)

// An Instance serves calls with one process, and replaces the process when it fails. Its invariants:
//
//   - New calls go to at most one process, the current one.
//   - At most one restart is under way. The restart belongs to the instance, so a caller that leaves does
//     not cancel it for the others.
//   - A process that ignores a cancellation is retired: it takes no new calls, and is killed when its last
//     call has ended.
//   - Close returns only when every process and goroutine of the instance has ended.
//
// An Instance is safe for concurrent use.
type Instance struct {
	spec    *Spec
	callers *Callers
	life    context.Context // Ends when Close begins.
	end     context.CancelFunc
	tasks   sync.WaitGroup // Tasks are added only under mu, and before life ends.

	mu         sync.Mutex
	current    *worker
	retired    []*worker
	restarting *restart
	hasRun     bool // The instance has had a process, so the next start counts as a restart.
	// failures counts the crashes and failed starts since a call was last answered. The latest of them
	// was lastErr, at failedAt.
	failures int
	failedAt time.Time
	lastErr  error
	// lost says why the last process that had served a call is gone. The next process takes it over as its news.
	lost string
}

// A worker is one process of an instance. The instance's lock guards every field but started.
type worker struct {
	started
	calls   int
	retired bool
	used    bool   // The process has been given a call, so it may hold something of its callers.
	news    string // Why the process before this one was lost, until a result has said so.
}

// A restart is the start of a process that calls are waiting for. err is set before done is closed.
type restart struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	err    error
}

const (
	maxRetired = 2

	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// maxBackoffWait is the longest back-off that a call waits out. During a longer one it fails at once.
	maxBackoffWait = time.Second
)

var errRetired = errors.New("it ignored a cancellation and was replaced")

// newInstance returns an instance whose first call starts its process.
func newInstance(spec *Spec, callers *Callers) *Instance {
	in := &Instance{spec: spec, callers: callers}
	in.life, in.end = context.WithCancel(context.Background())
	return in
}

// Close stops the instance's processes, and fails any calls in flight. It is bounded and idempotent.
func (in *Instance) Close() {
	in.mu.Lock()
	in.end()
	in.mu.Unlock()
	in.tasks.Wait()
}

func (in *Instance) attempt(ctx context.Context, req Request) *failure.CallError {
	w, err := in.acquire(ctx)
	if err != nil {
		return unstarted(ctx, in.life, err)
	}
	err = req.send(ctx, w.Process)
	in.release(w, err == nil)

	explained := unanswered(ctx, in.life, w.started, err)
	if abandoned, ok := errors.AsType[*wire.AbandonedError](err); ok {
		in.retireUnless(w, abandoned.Settled)
	} else if errors.Is(err, wire.ErrClosed) {
		in.ended(w)
	}
	return explained
}

// adopt makes proc the current process, and watches it until it ends. The caller holds in.mu.
func (in *Instance) adopt(proc started) {
	w := &worker{started: proc, news: in.lost}
	in.current, in.hasRun, in.lost = w, true, ""
	in.tasks.Go(func() {
		select {
		case <-w.Done():
			in.ended(w)
		case <-in.life.Done():
		}
		w.Close()
	})
}

// ended notes that a process is gone. Its watcher and each of its calls report that, and it counts once.
func (in *Instance) ended(w *worker) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.retired = slices.DeleteFunc(in.retired, func(r *worker) bool { return r == w })
	if in.current != w || in.life.Err() != nil {
		return
	}
	in.lose("it had ended unexpectedly")
	in.countFailure(w.Err())
	in.spec.Logger.Warn("the package ended; the next call restarts it", "reason", w.Err(), "output", w.Tail())
}

// lose gives up the current process, and keeps why for its callers. The caller holds in.mu.
func (in *Instance) lose(why string) {
	if in.current.used {
		in.lost = why
	}
	in.current = nil
}

// takeNews returns why the current process had to replace another, or "" if it did not or if that has been told.
func (in *Instance) takeNews() (why string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.current != nil {
		why, in.current.news = in.current.news, ""
	}
	return why
}

func (in *Instance) countFailure(err error) {
	in.failures++
	in.failedAt, in.lastErr = time.Now(), err
}

// backoff returns how long from now the next start must wait. After a single crash there is no wait.
func (in *Instance) backoff() time.Duration {
	if in.failures < 2 {
		return 0
	}
	return time.Until(in.failedAt.Add(min(firstBackoff<<min(in.failures-2, 16), maxBackoff)))
}

// acquire returns the current process, and starts one if there is none. The caller must release it.
func (in *Instance) acquire(ctx context.Context) (*worker, error) {
	for {
		w, r, err := in.currentOrRestart()
		if r == nil {
			return w, err
		}
		select {
		case <-r.done:
			if r.err != nil {
				return nil, fmt.Errorf("it could not be restarted: %w", r.err)
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (in *Instance) currentOrRestart() (*worker, *restart, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.life.Err() != nil:
		return nil, nil, failure.ErrStopped
	case in.current != nil:
		in.current.calls++
		in.current.used = true
		return in.current, nil, nil
	case in.restarting == nil:
		wait := in.backoff()
		if wait > maxBackoffWait {
			return nil, nil, fmt.Errorf("it has failed %d times in a row and is not restarted for %v; last: %w",
				in.failures, wait.Round(time.Second), in.lastErr)
		}
		if in.hasRun {
			in.spec.Observer.Restarting()
		}
		ctx, cancel := context.WithCancelCause(in.life)
		r := &restart{cancel: cancel, done: make(chan struct{})}
		in.restarting = r
		in.tasks.Go(func() { in.restart(ctx, r, wait) })
	}
	return nil, in.restarting, nil
}

func (in *Instance) restart(ctx context.Context, r *restart, wait time.Duration) {
	defer close(r.done)
	defer r.cancel(nil)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	proc, failures := start(ctx, in.spec, in.callers, in.spec.readyAgain)
	if failures != nil && ctx.Err() == nil {
		in.spec.Observer.RestartFailed(failures)
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	in.restarting = nil
	switch {
	case ctx.Err() != nil: // The instance was closed or evicted. Waiting calls find out which by asking again.
		if failures == nil {
			proc.Kill(context.Cause(ctx))
			in.tasks.Go(proc.Close) // Adding a task is safe even during Close, which is still waiting for this one.
		}
	case failures != nil:
		r.err = failures.Brief()
		in.countFailure(r.err)
	default:
		in.adopt(proc)
	}
}

// evict kills every process, including one that is starting, without counting that as a failure.
func (in *Instance) evict(reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.restarting != nil {
		in.restarting.cancel(reason)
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
		in.failures = 0
	}
	w.calls--
	if w.calls == 0 && w.retired {
		w.Kill(errRetired)
	}
}

// retireUnless retires a process unless it settles a cancelled call within the grace period.
func (in *Instance) retireUnless(w *worker, settled <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.life.Err() != nil {
		return
	}
	in.tasks.Go(func() {
		if !settlesInGrace(in.life, settled) {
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
	in.lose("it ignored the cancellation of a call")
	w.retired = true
	in.spec.Logger.Warn("the package ignored a cancellation; new calls go to a fresh process")
	if w.calls == 0 {
		w.Kill(errRetired)
		return
	}
	in.retired = append(in.retired, w)
	if len(in.retired) > maxRetired {
		in.retired[0].Kill(errRetired)
		in.retired = slices.Delete(in.retired, 0, 1)
	}
}
