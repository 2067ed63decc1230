package instance

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Request is a tool call or a hook's event on its way to a package.
type Request struct {
	// IsolationKey is equal for the requests that may share a process. A process that served two keys
	// could use the authority of one caller on behalf of the other.
	IsolationKey string
	// Limit bounds the whole call, including any restart and any wait for a process. Each report of progress starts
	// it afresh, until Ceiling has passed.
	Limit, Ceiling time.Duration
	Method         string
	// TakesNotes reports that the result has room for a note of the host's. See [binding.Call.AddNote].
	TakesNotes bool
	// Message is sent, and the answer is decoded into Reply.
	Message, Reply proto.Message
}

// send sends req to proc, and waits for the reply until ctx ends.
func (req Request) send(ctx context.Context, proc Process) error {
	proc.GrantCPU()
	lifetime.OnRenew(ctx, proc.GrantCPU)
	if call, ok := req.Message.(*wire.ToolCall); ok {
		call.TimeLeftNanos = int64(lifetime.Left(ctx))
	}
	return proc.Conn().Call(ctx, req.Method, req.Message, req.Reply)
}

// An attempter makes one attempt at a request, under a context that has the request's deadline.
type attempter interface {
	attempt(context.Context, Request) *failure.CallError
}

// call makes an attempt at req. If the process had died before the request reached it, the request is not
// to blame, and it gets one more attempt. The error is a [*failure.CallError].
func call(ctx context.Context, a attempter, req Request) error {
	timed, stop := lifetime.WithRenewableDeadline(ctx, req.Limit, req.Ceiling)
	defer stop()
	err := a.attempt(timed, req)
	if err != nil && err.Crash != 0 && !err.Sent {
		err = a.attempt(timed, req)
	}
	if err == nil {
		return nil
	}
	if err.Reason == failure.Overran && ctx.Err() != nil {
		err.Reason = failure.Cancelled
	}
	return err
}

// unstarted explains a call that got no process. life ends when the package is stopped.
func unstarted(ctx, life context.Context, err error) *failure.CallError {
	switch {
	case ctx.Err() != nil:
		return &failure.CallError{Reason: failure.Overran, Err: context.Cause(ctx)}
	case life.Err() != nil:
		return &failure.CallError{Reason: failure.Cancelled, Err: failure.ErrStopped}
	}
	return &failure.CallError{Reason: failure.Crashed, Err: err}
}

// unanswered explains the error of a request to proc. It returns nil if err is nil.
func unanswered(ctx, life context.Context, proc started, err error) *failure.CallError {
	if err == nil {
		return nil
	}
	sent := !errors.Is(err, wire.ErrNotSent)
	if abandoned, ok := errors.AsType[*wire.AbandonedError](err); ok {
		return &failure.CallError{Reason: failure.Overran, Sent: true, Err: abandoned.Cause}
	}
	switch {
	case errors.Is(err, wire.ErrClosed):
		<-proc.Done() // A process is killed when its connection ends, and only then is the cause known.
		if life.Err() != nil {
			return &failure.CallError{Reason: failure.Cancelled, Sent: sent, Err: failure.ErrStopped}
		}
		return &failure.CallError{Reason: failure.Crashed, Sent: sent, Crash: proc.serial, Err: proc.Err()}
	case wire.CodeOf(err) == wire.CodeTooLarge:
		return &failure.CallError{Reason: failure.TooLarge, Sent: sent, Err: err}
	case !sent && ctx.Err() != nil:
		return &failure.CallError{Reason: failure.Overran, Err: context.Cause(ctx)}
	}
	return &failure.CallError{Reason: failure.Refused, Sent: sent, Err: err}
}

// settlesInGrace reports whether a process answers a cancelled call within the grace period. It also
// reports true if the package is stopped meanwhile, since no process then needs replacing.
func settlesInGrace(life context.Context, settled <-chan struct{}) bool {
	const grace = time.Second
	select {
	case <-settled:
	case <-life.Done():
	case <-time.After(grace):
		return false
	}
	return true
}
