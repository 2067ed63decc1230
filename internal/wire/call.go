package wire

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// ErrNotSent is wrapped by the error of a call that the peer cannot have seen.
var ErrNotSent = errors.New("not sent")

// An AbandonedError is returned by a call whose context ended while the peer had the request.
type AbandonedError struct {
	Cause error
	// Settled is closed when the peer has answered the cancellation or the connection has ended.
	Settled <-chan struct{}

	call *pending
}

// Answer decodes the reply that the peer sent despite the cancellation, and reports whether it sent one.
// Call it only after Settled is closed.
func (e *AbandonedError) Answer(reply proto.Message) bool {
	f := e.call.reply
	return f != nil && f.GetErrorCode() == "" && Decode(f.GetPayload(), reply) == nil
}

func (e *AbandonedError) Error() string { return e.Cause.Error() }
func (e *AbandonedError) Unwrap() error { return e.Cause }

// A pending is an outgoing request, from the moment it is queued until the peer answers it. It counts against the
// connection's limit on requests in flight even if its caller gives up, since the peer may still be working on it.
type pending struct {
	conn   *Conn
	ctx    context.Context // ctx is the caller's context, under which the peer's nested requests are served.
	weight int64
	reply  *Frame // reply stays nil if the connection ends before the peer answers.
	done   chan struct{}
}

func (p *pending) settle(reply *Frame) {
	p.reply = reply
	p.conn.budget.Release(p.weight)
	close(p.done)
}

// Call sends req and decodes the answer into reply. If ctx descends from that of a [Handler] on
// this connection, the request names that handler's request as its parent.
//
// The error is an [*Error] from the peer or an [*AbandonedError], or it wraps [ErrNotSent] or
// [ErrClosed], or both.
func (c *Conn) Call(ctx context.Context, method string, req, reply proto.Message) error {
	id, p, err := c.send(ctx, method, req)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	select {
	case <-p.done:
	case <-ctx.Done():
		if c.cancelSent(id) {
			return &AbandonedError{Cause: context.Cause(ctx), Settled: p.done, call: p}
		}
		<-p.done
	}
	switch f := p.reply; {
	case f == nil:
		return c.Err()
	case f.GetErrorCode() != "":
		return &Error{Code: Code(f.GetErrorCode()), Message: f.GetErrorMessage()}
	default:
		return Decode(f.GetPayload(), reply)
	}
}

func (c *Conn) send(ctx context.Context, method string, req proto.Message) (uint64, *pending, error) {
	if ctx.Err() != nil {
		return 0, nil, context.Cause(ctx)
	}
	payload, err := encode(req)
	if err != nil {
		return 0, nil, err
	}
	f := &Frame{Kind: Frame_KIND_REQUEST, Method: method, Payload: payload}
	p := &pending{conn: c, ctx: ctx, weight: requestWeight(f), done: make(chan struct{})}
	from, _ := ctx.Value(requestKey{}).(*Request)
	if from != nil && from.Conn == c {
		f.Parent = from.id
	}
	if from != nil && from.InCall {
		// This request is nested in an outgoing one that already counts against the limit on requests in flight.
		// Waiting for room under that limit could deadlock, so this request does not count.
		p.weight = 0
	} else if err := c.budget.Acquire(ctx, p.weight); err != nil {
		return 0, nil, context.Cause(ctx)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		c.budget.Release(p.weight)
		return 0, nil, err
	}
	c.lastID++
	f.Id = c.lastID
	c.sent[f.GetId()] = p
	c.enqueue(f)
	return c.lastID, p, nil
}

func requestWeight(f *Frame) int64 { return callWeight + int64(len(f.GetPayload())) }

// cancelSent tells the peer to stop work on a request. It reports false if the request is no longer pending.
func (c *Conn) cancelSent(id uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sent[id] == nil {
		return false
	}
	c.enqueue(&Frame{Kind: Frame_KIND_CANCEL, Id: id})
	return true
}

// deliver hands a reply to the caller that waits for it. A reply that matches no pending request is dropped.
func (c *Conn) deliver(f *Frame) {
	c.mu.Lock()
	p := c.sent[f.GetId()]
	delete(c.sent, f.GetId())
	c.mu.Unlock()
	if p != nil {
		p.settle(f)
	}
}
