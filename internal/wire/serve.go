package wire

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// A Handler serves the peer's requests, each on its own goroutine. Its context ends when the peer
// cancels the request, the connection ends, or the handler returns.
type Handler func(ctx context.Context, req *Request) (proto.Message, error)

// A Request is one request from the peer.
type Request struct {
	Conn   *Conn
	Method string
	// InCall reports that the peer made this request while serving a call from this side that is still in
	// flight. The handler's context then descends from that call's context, with its values.
	InCall bool

	id      uint64
	payload []byte
}

type requestKey struct{}

// Decode reads the request's message into m.
func (r *Request) Decode(m proto.Message) error { return Decode(r.payload, m) }

// Unknown returns the error with which a handler answers a method that it does not serve.
func (r *Request) Unknown() error {
	return Errorf(CodeUnknownMethod, "unknown method %.64q", r.Method)
}

func (c *Conn) accept(f *Frame) {
	req := &Request{Conn: c, Method: f.GetMethod(), id: f.GetId(), payload: f.GetPayload()}
	weight := requestWeight(f)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.serving[req.id] != nil {
		c.Close(fmt.Errorf("the other side sent request %d twice", req.id))
		return
	}
	if c.served+weight > maxServed {
		c.enqueue(errorReply(req.id, Errorf(CodeBusy, "too many requests are in flight")))
		return
	}
	// Handlers do not descend from the connection's context, which would take its lock for every request.
	// When the connection ends, abandon cancels each of them.
	base := context.Background()
	if parent := c.sent[f.GetParent()]; parent != nil && parent.ctx.Err() == nil {
		base, req.InCall = parent.ctx, true
	}
	ctx, cancel := context.WithCancel(context.WithValue(base, requestKey{}, req))
	c.serving[req.id] = cancel
	c.served += weight

	go func() {
		growStack(0)
		reply := c.answer(ctx, req)
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.serving, req.id)
		c.served -= weight
		c.enqueue(reply)
	}()
}

// growStack grows a new goroutine's stack to the size that decoding needs, while there is little to
// copy. Growing the stack from deep inside a decoder would take a third of a plugin's time.
//
//go:noinline
func growStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i]
}

func (c *Conn) answer(ctx context.Context, req *Request) (reply *Frame) {
	defer func() {
		if v := recover(); v != nil {
			reply = errorReply(req.id, fmt.Errorf("panic: %v", v))
		}
	}()
	if c.handler == nil {
		return errorReply(req.id, req.Unknown())
	}
	m, err := c.handler(ctx, req)
	if err != nil {
		return errorReply(req.id, err)
	}
	payload, err := encode(m)
	if err != nil {
		return errorReply(req.id, err)
	}
	return &Frame{Kind: Frame_KIND_REPLY, Id: req.id, Payload: payload}
}

func (c *Conn) cancelServing(id uint64) {
	c.mu.Lock()
	cancel := c.serving[id]
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
