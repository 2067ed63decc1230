package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/lifetime"
)

// A Conn multiplexes requests both ways over one stream, so that a package can call the host's bindings
// while it serves a call, and never has to dial. Neither a slow request nor a hostile peer may stall the
// other requests or exhaust memory. The invariants are these:
//
//   - The reader blocks on nothing but the stream. Each request is served on its own goroutine.
//   - Only the writer blocks on sending, so a caller's context covers its time in the queue.
//   - What each side has in flight is bounded by one budget that counts both calls and bytes. A
//     sender waits for budget, and a receiver refuses what is far beyond it.
//   - A peer that stops reading ends the connection instead of growing the queue.
//
// A request goes through these steps. [Conn.Call] takes budget and queues a frame, which the writer sends.
// The peer's reader passes the frame to accept, which runs the [Handler] and queues its reply. This side's
// reader passes the reply to deliver, which releases the budget and wakes the caller.
//
// A Conn is safe for concurrent use.
type Conn struct {
	stream  stream
	handler Handler
	ctx     context.Context // ctx ends with the connection, and its cause is the reason.
	end     context.CancelCauseFunc
	budget  *semaphore.Weighted
	// unbounded lifts the limit on the queue of outgoing frames. It is set on a package's side, because a
	// package may answer faster than its host reads, and its memory is limited anyway.
	unbounded bool
	wake      chan struct{} // wake tells the writer that the queue is not empty.

	mu      sync.Mutex
	lastID  uint64
	sent    map[uint64]*pending           // sent holds the outgoing requests that have no reply yet.
	serving map[uint64]context.CancelFunc // serving holds the incoming requests that have no reply yet.
	// served is the total size of the requests in serving, plus a fixed overhead for each.
	served int64
	queue  []*Frame
	queued int64 // queued is the total size of the unwritten frames, plus a fixed overhead for each.
}

const (
	// Each request counts as its bytes plus callWeight against inFlight, the limit on unanswered requests. That
	// admits 256 small requests or 3 of the largest.
	callWeight = 256 << 10
	inFlight   = 64 << 20
	// A sender's nested requests are exempt from inFlight, so a receiver admits several times that limit.
	maxServed = 4 * inFlight

	frameWeight  = 1 << 10
	maxQueued    = 2 * maxServed
	stallTimeout = 10 * time.Second
	// forever is how long a package waits for its host to read. A host that does not read has only been
	// suspended, and will resume.
	forever time.Duration = math.MaxInt64
)

var (
	// ErrClosed is wrapped by every error that the end of a connection causes.
	ErrClosed  = errors.New("the connection closed")
	errStalled = errors.New("the other side stopped reading")
)

type stream interface {
	Send(*Frame) error
	Recv() (*Frame, error)
}

// newConn starts the reader and the writer. The stream must fail once ctx has ended. The
// connection ends if one frame waits for stallLimit to be read.
func newConn(ctx context.Context, end context.CancelCauseFunc, s stream, h Handler, stallLimit time.Duration) *Conn {
	c := &Conn{
		stream: s, handler: h, ctx: ctx, end: end,
		unbounded: stallLimit == forever,
		budget:    semaphore.NewWeighted(inFlight),
		wake:      make(chan struct{}, 1),
		sent:      map[uint64]*pending{},
		serving:   map[uint64]context.CancelFunc{},
	}
	go c.read()
	go c.write(stallLimit)
	return c
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// InFlight returns how many outgoing requests the peer has yet to answer.
func (c *Conn) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sent)
}

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error {
	err := context.Cause(c.ctx)
	if err != nil && !errors.Is(err, ErrClosed) {
		return ErrClosed // The gRPC stream's context ended without a call to Close.
	}
	return err
}

// Close ends the connection, fails its calls and cancels its handlers. Only the first reason is kept.
func (c *Conn) Close(reason error) {
	if reason == nil {
		c.end(ErrClosed)
		return
	}
	c.end(fmt.Errorf("%w: %w", ErrClosed, reason))
}

func (c *Conn) read() {
	defer c.abandon()
	for c.ctx.Err() == nil {
		f, err := c.stream.Recv()
		if err != nil {
			c.Close(err)
			return
		}
		switch f.GetKind() {
		case Frame_KIND_REQUEST:
			c.accept(f)
		case Frame_KIND_REPLY:
			c.deliver(f)
		case Frame_KIND_CANCEL:
			c.cancelServing(f.GetId())
		default: // A kind of frame that a later version added is ignored.
		}
	}
}

// abandon fails the outgoing requests and cancels the handlers that were in flight when the connection ended.
func (c *Conn) abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.sent {
		delete(c.sent, id)
		p.settle(nil)
	}
	for _, cancel := range c.serving {
		cancel()
	}
}

// enqueue hands f to the writer. The caller holds c.mu.
func (c *Conn) enqueue(f *Frame) {
	c.queued += queueWeight(f)
	if c.queued > maxQueued && !c.unbounded {
		c.Close(errStalled)
		return
	}
	c.queue = append(c.queue, f)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func queueWeight(f *Frame) int64 {
	return frameWeight + int64(len(f.GetPayload())+len(f.GetErrorMessage()))
}

func (c *Conn) write(stallLimit time.Duration) {
	stall := lifetime.AfterFunc(stallLimit, func() { c.Close(errStalled) })
	defer stall.Stop()
	var (
		batch   []*Frame
		written int64
	)
	for {
		stall.Stop()
		select {
		case <-c.wake:
		case <-c.ctx.Done():
			return
		}
		c.mu.Lock()
		batch, c.queue = c.queue, batch[:0]
		c.queued -= written
		c.mu.Unlock()

		written = 0
		for i, f := range batch {
			stall.Reset(stallLimit)
			if err := c.stream.Send(f); err != nil {
				c.Close(err)
				return
			}
			written += queueWeight(f)
			batch[i] = nil
		}
	}
}
