package lifetime

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// An ExceededError is the cause of a context whose time ran out.
type ExceededError struct{ Limit time.Duration }

func (e *ExceededError) Error() string {
	return fmt.Sprintf("no answer within the deadline of %v", e.Limit)
}

// Is makes the error a [context.DeadlineExceeded].
func (e *ExceededError) Is(target error) bool { return target == context.DeadlineExceeded }

// A clock is a context that ends at a deadline, with a timer that [Pause] can stop.
type clock struct {
	context.Context

	mu     sync.Mutex
	timer  *Timer
	pauses int
	ended  bool
	outer  *clock
}

type clockKey struct{}

func (c *clock) Value(key any) any {
	if key == (clockKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// WithDeadline returns a context that ends, with an [*ExceededError] as its cause, after limit has passed outside
// of pauses. The caller must call stop.
func WithDeadline(parent context.Context, limit time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	c := &clock{Context: ctx}
	c.outer, _ = parent.Value(clockKey{}).(*clock)
	c.timer = AfterFunc(limit, func() { cancel(&ExceededError{Limit: limit}) })
	return c, func() {
		c.mu.Lock()
		c.ended = true
		c.timer.Stop()
		c.mu.Unlock()
		cancel(nil)
	}
}

// Left returns the time until the innermost deadline that [WithDeadline] has put on ctx, or 0 if there is none.
func Left(ctx context.Context) time.Duration {
	c, ok := ctx.Value(clockKey{}).(*clock)
	if !ok {
		return 0
	}
	return c.timer.Left()
}

// Pause stops every deadline that [WithDeadline] has put on ctx or its ancestors, until resume is called.
func Pause(ctx context.Context) (resume func()) {
	innermost, _ := ctx.Value(clockKey{}).(*clock)
	for c := innermost; c != nil; c = c.outer {
		c.pause()
	}
	return func() {
		for c := innermost; c != nil; c = c.outer {
			c.resume()
		}
	}
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses++
	if c.pauses == 1 {
		c.timer.Stop()
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses--
	if c.pauses == 0 && !c.ended {
		c.timer.Reset(c.timer.Left())
	}
}
