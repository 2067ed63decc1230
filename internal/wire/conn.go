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

// A Conn multiplexes requests both ways over one stream. Its invariants:
//
//   - The reader blocks on nothing but the stream. Each request is served on its own goroutine.
//   - Only the writer blocks on sending, so a caller's context covers its time in the queue.
//   - What each side has in flight is bounded by one budget that counts both calls and bytes. A
//     sender waits for budget, and a receiver refuses what is far beyond it.
//   - A peer that stops reading ends the connection instead of growing the queue.
//
// A Conn is safe for concurrent use.
type Conn struct {
	stream  stream
	handler Handler
	ctx     context.Context // ends with the connection, and holds the reason
	end     context.CancelCauseFunc
	budget  *semaphore.Weighted
	// patient lets the queue grow. A package may answer faster than its host reads, and has a memory limit.
	patient bool
	wake    chan struct{} // tells the writer that the queue is not empty

	mu      sync.Mutex
	lastID  uint64
	sent    map[uint64]*pending           // our requests that have no reply yet
	serving map[uint64]context.CancelFunc // the peer's requests that we have not answered
	served  int64                         // their weight
	queue   []*Frame
	queued  int64 // the weight of frames not yet written
}

const (
	// A request weighs its bytes and callWeight, so inFlight admits 256 small or 3 of the largest.
	callWeight = 256 << 10
	inFlight   = 64 << 20
	// Nested requests do not wait for budget, so a receiver allows for more than a sender takes.
	maxServed = 4 * inFlight

	frameWeight  = 1 << 10
	maxQueued    = 2 * maxServed
	stallTimeout = 10 * time.Second
	// forever is a plugin's limit. A host that does not read has been suspended, and will go on.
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
		patient: stallLimit == forever,
		budget:  semaphore.NewWeighted(inFlight),
		wake:    make(chan struct{}, 1),
		sent:    map[uint64]*pending{},
		serving: map[uint64]context.CancelFunc{},
	}
	go c.read()
	go c.write(stallLimit)
	return c
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// InFlight returns how many of our requests the peer has yet to answer.
func (c *Conn) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sent)
}

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error {
	err := context.Cause(c.ctx)
	if err != nil && !errors.Is(err, ErrClosed) {
		return ErrClosed // the stream's own context ended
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
		default: // a kind from a later version
		}
	}
}

// abandon settles everything that was in flight when the connection ended.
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
	if c.queued > maxQueued && !c.patient {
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
