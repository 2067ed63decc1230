package lifetime

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// An ExceededError is the cause of a context whose time ran out.
type ExceededError struct {
	Limit time.Duration
	// Capped reports that Limit is the ceiling beyond which [Renew] could not move the deadline.
	Capped bool
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("no answer within the deadline of %v", e.Limit)
}

// Is makes the error a [context.DeadlineExceeded].
func (e *ExceededError) Is(target error) bool { return target == context.DeadlineExceeded }

// A clock is a context that ends at a deadline, with a timer that [Pause] can stop and [Renew] can set back.
type clock struct {
	context.Context

	mu     sync.Mutex
	timer  *Timer
	pauses int
	ended  bool
	outer  *clock

	limit   time.Duration
	spare   time.Duration // spare is how much time renewals may still add.
	capped  bool          // capped is set once a renewal has used up spare.
	onRenew func()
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
	return WithRenewableDeadline(parent, limit, limit)
}

// WithRenewableDeadline is like [WithDeadline], but each [Renew] starts limit afresh, until ceiling has passed in all.
// A ceiling below limit has no effect.
func WithRenewableDeadline(parent context.Context, limit, ceiling time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	c := &clock{Context: ctx, limit: limit, spare: ceiling - limit}
	c.outer, _ = parent.Value(clockKey{}).(*clock)
	c.timer = AfterFunc(limit, func() {
		c.mu.Lock()
		exceeded := &ExceededError{Limit: limit, Capped: c.capped}
		c.mu.Unlock()
		if exceeded.Capped {
			exceeded.Limit = ceiling
		}
		cancel(exceeded)
	})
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

// Renew starts afresh every deadline that [WithRenewableDeadline] has put on ctx or its ancestors.
func Renew(ctx context.Context) {
	innermost, _ := ctx.Value(clockKey{}).(*clock)
	for c := innermost; c != nil; c = c.outer {
		c.renew()
	}
}

// OnRenew has f called at each [Renew] that reaches the innermost deadline on ctx. f must not block.
func OnRenew(ctx context.Context, f func()) {
	if c, ok := ctx.Value(clockKey{}).(*clock); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.onRenew = f
	}
}

func (c *clock) renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	if c.onRenew != nil {
		c.onRenew()
	}
	if c.spare <= 0 {
		return
	}
	left := c.timer.Left()
	added := min(c.limit-left, c.spare)
	c.spare -= added
	c.capped = c.spare == 0
	c.timer.Reset(left + added)
	if c.pauses > 0 {
		c.timer.Stop()
	}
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
