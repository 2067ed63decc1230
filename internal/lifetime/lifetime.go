// Package lifetime says when work must end: after a timeout, at a deadline, or with its owner.
//
// Its timeouts and deadlines stand still while this process is suspended. The system's clock runs on
// through Ctrl-Z, so with plain timers a command that is continued would at once give up on answers
// that arrived long ago. A deadline also stands still while a person is being asked: see [Pause].
package lifetime

import (
	"context"
	"sync"
	"time"
)

// Within returns a copy of ctx that also ends when owner does, with owner's cause. It takes no values
// from owner. The caller must call cancel.
func Within(ctx, owner context.Context) (_ context.Context, cancel context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	// If owner has already ended, ctx is cancelled here and now. AfterFunc would do it on another goroutine, and
	// the caller could begin its work before that goroutine ran.
	if owner.Err() != nil {
		end(context.Cause(owner))
	}
	stop := context.AfterFunc(owner, func() { end(context.Cause(owner)) })
	return ctx, func() {
		stop()
		end(nil)
	}
}

// WaitAtMost waits for a group of goroutines, but gives up after limit. It is for work that has been cancelled
// and may ignore that.
func WaitAtMost(group *sync.WaitGroup, limit time.Duration) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
