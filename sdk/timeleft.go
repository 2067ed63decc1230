package sdk

import (
	"context"
	"time"
)

type dueKey struct{}

func withTimeLeft(ctx context.Context, nanos int64) context.Context {
	if nanos == 0 {
		return ctx
	}
	return context.WithValue(ctx, dueKey{}, time.Now().Add(time.Duration(nanos)))
}

// TimeLeft returns how long a tool has until its deadline, so that it can stop in time and give what it has.
// The call may get longer, because deadlines stand still while a person is asked. ok is false in a hook, in
// OnStart and under sdktest.
func TimeLeft(ctx context.Context) (left time.Duration, ok bool) {
	due, ok := ctx.Value(dueKey{}).(time.Time)
	if !ok {
		return 0, false
	}
	return max(time.Until(due), 0), true
}
