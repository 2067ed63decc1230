package inflight

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// minWeight is the least that a call weighs, which covers the memory that even an empty call takes.
	minWeight = 4 << 10
	// maxArguments is the most that a call's arguments can weigh. The host refuses larger ones before it
	// copies them.
	maxArguments = wire.MaxMessage
)

// Large is the weight, in bytes, above which arguments or a result wait in the queue for the largest messages.
const Large = 1 << 20

// lanes are the three queues in which messages wait for memory, by size. upTo is the greatest weight of a
// message in the lane, and room is the total weight that the lane admits at once.
var lanes = [...]struct{ upTo, room int64 }{
	{64 << 10, 8 << 20},
	{Large, 8 << 20},
	{math.MaxInt64, 2 * wire.MaxMessage},
}

// A budget is the free memory in each lane, for a whole server or for one of its clients.
type budget struct {
	free    [len(lanes)]*semaphore.Weighted
	divisor int64   // divisor says which fraction of each lane this budget may use: 2 is a half.
	whole   *budget // whole is the server's budget if this one is a client's, and otherwise nil.
}

func newBudget(whole *budget, divisor int64) *budget {
	b := &budget{whole: whole, divisor: divisor}
	for i, lane := range lanes {
		b.free[i] = semaphore.NewWeighted(lane.room / divisor)
	}
	return b
}

// A portion is an amount of memory that has been taken from one lane of one budget.
type portion struct {
	of     *semaphore.Weighted
	amount int64
}

// portionFor returns how much of which lane a message of this weight takes. A message that is heavier than the
// lane's whole room takes all of it.
func (b *budget) portionFor(weight int64) portion {
	i := 0
	for weight > lanes[i].upTo {
		i++
	}
	return portion{b.free[i], min(max(weight, minWeight), lanes[i].room/b.divisor)}
}

// tryTake takes room for a message of this weight, or returns nil if it would have to wait.
func (b *budget) tryTake(weight int64) *Room {
	room := &Room{}
	for ; b != nil; b = b.whole {
		p := b.portionFor(weight)
		if !p.of.TryAcquire(p.amount) {
			room.Release()
			return nil
		}
		room.held = append(room.held, p)
	}
	return room
}

// take waits for room for a message of this weight. It waits for the client's own budget before the server's,
// so that one client's queue does not hold up other clients.
func (b *budget) take(ctx context.Context, weight int64) (*Room, error) {
	room := &Room{}
	for ; b != nil; b = b.whole {
		p := b.portionFor(weight)
		if err := p.of.Acquire(ctx, p.amount); err != nil {
			room.Release()
			return nil, context.Cause(ctx)
		}
		room.held = append(room.held, p)
	}
	return room, nil
}

// Room is the right to keep one call's arguments, or one result, in memory.
type Room struct{ held []portion }

// Release gives the room back. It does nothing on a nil Room.
func (r *Room) Release() {
	if r == nil {
		return
	}
	for _, p := range r.held {
		p.of.Release(p.amount)
	}
	r.held = nil
}
