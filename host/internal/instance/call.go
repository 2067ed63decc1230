package instance

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Reason says why a call has no answer.
type Reason int

// The reasons.
const (
	// Refused: the package answered with an error or with nonsense.
	Refused Reason = iota
	// TooLarge: the request or the answer is over the limit.
	TooLarge
	// Overran: the deadline passed.
	Overran
	// Cancelled: the caller's own context ended, or the instance was closed.
	Cancelled
	// Crashed: the process ended, or none could be started.
	Crashed
	// Unlogged: the call could not be stored in the log, so it was not sent.
	Unlogged
)

// A CallError is a call that got no usable answer.
type CallError struct {
	Reason Reason
	// Sent reports that the package may have acted on the call.
	Sent bool
	// Answered reports that the reply holds what a pooled process said when it was told to stop.
	Answered bool
	// PID names the process that crashed, so that calls which one crash failed can be told.
	PID int
	Err error
}

func (e *CallError) Error() string { return e.Err.Error() }
func (e *CallError) Unwrap() error { return e.Err }

// Call sends a request and waits at most limit for the reply, a restart included. Requests that the
// package makes meanwhile are served under ctx, and end with the call. The error is a [*CallError].
func (in *Instance) Call(ctx context.Context, limit time.Duration, method string, req, reply proto.Message) error {
	return within(ctx, limit, func(ctx context.Context) *CallError {
		w, err := in.acquire(ctx)
		if err != nil {
			return unstarted(ctx, in.life, err)
		}
		w.GrantCPU()
		tellTimeLeft(ctx, req)
		err = w.Conn().Call(ctx, method, req, reply)
		in.release(w, err == nil)

		failure := unanswered(ctx, in.life, w.running, err)
		if abandoned, ok := errors.AsType[*wire.AbandonedError](err); ok {
			in.retireUnless(w, abandoned.Settled)
		} else if errors.Is(err, wire.ErrClosed) {
			in.ended(w)
		}
		return failure
	})
}

// tellTimeLeft writes into a tool's call, as it is about to be sent, how long ctx still lasts.
func tellTimeLeft(ctx context.Context, req proto.Message) {
	if call, ok := req.(*wire.ToolCall); ok {
		call.TimeLeftNanos = int64(lifetime.Left(ctx))
	}
}

// within makes an attempt at a call, under a context that ends after limit.
func within(ctx context.Context, limit time.Duration, attempt func(context.Context) *CallError) error {
	timed, stop := lifetime.WithDeadline(ctx, limit)
	defer stop()
	failure := attempt(timed)
	if failure != nil && failure.PID != 0 && !failure.Sent {
		failure = attempt(timed) // it had died before this call, which is not to blame
	}
	if failure == nil {
		return nil
	}
	if failure.Reason == Overran && ctx.Err() != nil {
		failure.Reason = Cancelled
	}
	return failure
}

// unstarted explains a call that got no process. life ends when the package is stopped.
func unstarted(ctx, life context.Context, err error) *CallError {
	switch {
	case ctx.Err() != nil:
		return &CallError{Reason: Overran, Err: context.Cause(ctx)}
	case life.Err() != nil:
		return &CallError{Reason: Cancelled, Err: ErrStopped}
	}
	return &CallError{Reason: Crashed, Err: err}
}

// unanswered explains the error of a request to proc, and returns nil for none.
func unanswered(ctx, life context.Context, proc running, err error) *CallError {
	if err == nil {
		return nil
	}
	sent := !errors.Is(err, wire.ErrNotSent)
	if abandoned, ok := errors.AsType[*wire.AbandonedError](err); ok {
		return &CallError{Reason: Overran, Sent: true, Err: abandoned.Cause}
	}
	switch {
	case errors.Is(err, wire.ErrClosed):
		<-proc.Done() // a process is killed when its connection ends, and only then is the cause known
		if life.Err() != nil {
			return &CallError{Reason: Cancelled, Sent: sent, Err: ErrStopped}
		}
		return &CallError{Reason: Crashed, Sent: sent, PID: proc.PID(), Err: proc.Err()}
	case wire.CodeOf(err) == wire.CodeTooLarge:
		return &CallError{Reason: TooLarge, Sent: sent, Err: err}
	case !sent && ctx.Err() != nil:
		return &CallError{Reason: Overran, Err: context.Cause(ctx)}
	}
	return &CallError{Reason: Refused, Sent: sent, Err: err}
}

// heeds waits out the grace that a cancelled call gets, and reports whether the call has settled or
// life has ended.
func heeds(life context.Context, settled <-chan struct{}) bool {
	const grace = time.Second
	select {
	case <-settled:
	case <-life.Done():
	case <-time.After(grace):
		return false
	}
	return true
}
