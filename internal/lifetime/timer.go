package lifetime

import (
	"context"
	"sync"
	"time"
)

const (
	maxStep = time.Second
	// A timer that fires later than due by more than suspension shows that the process was suspended, since a busy
	// machine does not cause so long a delay.
	suspension = 500 * time.Millisecond
)

// A Timer is like one from [time.AfterFunc], but does not count time during which this process is
// suspended. No signal announces SIGSTOP, so a Timer waits in short steps, and takes a step that ends
// very late for a suspension. It is safe for concurrent use.
type Timer struct {
	expire func()

	mu      sync.Mutex
	step    *time.Timer
	began   time.Time     // began is when the current short wait, or step, began.
	left    time.Duration // left is the time that the Timer still had to run at began.
	stopped bool
}

// AfterFunc calls f on its own goroutine once this process has been awake for d.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{expire: f, began: time.Now(), left: d}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.step = time.AfterFunc(min(d, maxStep), t.advance)
	return t
}

func (t *Timer) advance() {
	t.mu.Lock()
	if t.stopped {
		t.mu.Unlock()
		return
	}
	t.account()
	expired := t.left <= 0
	if expired {
		t.stopped = true
	} else {
		t.step.Reset(min(t.left, maxStep))
	}
	t.mu.Unlock()
	if expired {
		t.expire()
	}
}

// account subtracts the time since t.began from the time that the Timer has left, unless the process was suspended
// in that time.
func (t *Timer) account() {
	now := time.Now()
	t.left, t.began = t.leftAt(now), now
}

func (t *Timer) leftAt(now time.Time) time.Duration {
	elapsed := now.Sub(t.began)
	if t.stopped || elapsed > min(t.left, maxStep)+suspension {
		return t.left
	}
	return t.left - elapsed
}

// Left returns how much longer the timer has to run.
func (t *Timer) Left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.leftAt(time.Now())
}

// Stop keeps the timer from expiring, if it has not yet. [Timer.Left] then stays as it is.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.account()
	t.stopped = true
	t.step.Stop()
}

// Reset starts the timer afresh, with d to run.
func (t *Timer) Reset(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began, t.left, t.stopped = time.Now(), d, false
	t.step.Reset(min(d, maxStep))
}

// WithTimeout returns a context that is cancelled with cause once this process has been awake for d.
// The context reports no deadline, and only [context.Cause] tells its end from a cancellation.
func WithTimeout(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := AfterFunc(d, func() { cancel(cause) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
