// Package inflight bounds the memory of the calls that a server has in flight.
//
// A call's arguments and its result are copied several times on their way through validation, hooks, the log
// and a plugin's connection. Clients choose how many calls there are, and nobody knows the size of a result
// until it has come. A server cannot simply stop reading, because a cancellation or the answer to a question
// may be behind the large message, on the same stream. So bytes are always taken in, and those that must wait
// do so in a [Spool], which overflows to the disk.
//
// A message's weight is an estimate of its cost in memory, and its [Room] is that much of the server's budget.
// The invariants:
//
//   - Arguments and results are in memory only while they have room.
//   - Room is asked for only once all the bytes have arrived, so a slow sender holds none.
//   - Messages wait in three queues by weight, called lanes, each first come first served. So no message waits
//     behind one that is far larger.
//   - One of several clients takes at most half of a lane. While it leaves a question unanswered or a response
//     unread, the others go on. Only a result that is too heavy for half a lane takes more.
//   - Arguments and results have separate lanes, and a call that holds room for a result waits for no more
//     room. So waiting calls cannot deadlock.
//
// The steps of a call:
//
//  1. The server receives large arguments into a spool.
//  2. [Client.Admit] waits for room for them, before any deadline has begun, and gives a [Ticket].
//  3. The server reads them back, and makes the call with the ticket in its context.
//  4. Once the tool has answered, the pipeline gets room for the result from [Ticket.AwaitRoom].
//  5. Once the response has been written, the server releases the ticket.
package inflight

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/schema"
)

// MaxWaiting is how many calls may wait for memory at once. Each costs a goroutine and a small message.
const MaxWaiting = 2048

var errCrowded = fmt.Errorf("%d calls are already waiting their turn", MaxWaiting)

// A Pool is all the memory that one server has for calls in flight. It is safe for concurrent use.
type Pool struct {
	arguments, results *budget
	waiting            atomic.Int64

	dir string
	// memory bounds the bytes that all spools keep in memory before they overflow to the disk.
	memory *semaphore.Weighted
	onDisk atomic.Int64
}

// NewPool returns a pool whose spools overflow into files in dir.
func NewPool(dir string) *Pool {
	return &Pool{arguments: newBudget(nil, 1), results: newBudget(nil, 1), dir: dir, memory: semaphore.NewWeighted(spoolMemory)}
}

// A Client is the part of a [Pool] that one client of the server may use. It is safe for concurrent use.
type Client struct {
	pool               *Pool
	arguments, results *budget
}

// SoleClient returns a client that may use the whole pool, for a server that has only one.
func (p *Pool) SoleClient() *Client { return &Client{p, p.arguments, p.results} }

// NewClient returns a client that may use half of the pool, so that others can always make progress.
func (p *Pool) NewClient() *Client {
	return &Client{p, newBudget(p.arguments, 2), newBudget(p.results, 2)}
}

// Weigh estimates the memory that a call's arguments will take, in bytes of text. Each JSON value counts as at
// least 32 bytes, because a parsed value takes about a hundred, as do all the copies of 32 bytes of text.
func Weigh(arguments []byte) int64 {
	const perValue = 32
	values := schema.CountValues(arguments, maxArguments/perValue)
	return int64(min(max(len(arguments), values*perValue), maxArguments))
}

// Admit waits until there is memory for arguments of this weight. It fails if ctx ends, or if too many calls
// are already waiting.
func (c *Client) Admit(ctx context.Context, weight int64) (*Ticket, error) {
	room := c.arguments.tryTake(weight)
	if room == nil {
		defer c.pool.waiting.Add(-1)
		if c.pool.waiting.Add(1) > MaxWaiting {
			return nil, errCrowded
		}
		var err error
		room, err = c.arguments.take(ctx, weight)
		if err != nil {
			return nil, err
		}
	}
	return &Ticket{client: c, rooms: []*Room{room}}, nil
}

// A Ticket holds all the memory that has been granted to one call from a client. It is safe for concurrent
// use.
type Ticket struct {
	client *Client

	mu    sync.Mutex
	rooms []*Room
}

type ticketKey struct{}

// WithTicket returns a context that carries a call's ticket, so that the pipeline can ask for memory for its
// result.
func WithTicket(ctx context.Context, t *Ticket) context.Context {
	return context.WithValue(ctx, ticketKey{}, t)
}

// TicketOf returns the ticket of the call that ctx belongs to. It returns nil if the call did not come through
// a server that bounds memory.
func TicketOf(ctx context.Context) *Ticket {
	t, _ := ctx.Value(ticketKey{}).(*Ticket)
	return t
}

// Keep hands a reservation of memory over to the call's ticket, which holds it until the ticket is released.
func (t *Ticket) Keep(room *Room) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rooms = append(t.rooms, room)
}

// Release gives back all the memory of a call that is over.
func (t *Ticket) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, room := range t.rooms {
		room.Release()
	}
	t.rooms = nil
}
