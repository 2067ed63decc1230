package inflight

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// minWeight is the fewest bytes of the memory budget that a call is charged, since even an empty call takes
	// some memory.
	minWeight = 4 << 10
	// maxArguments is the most bytes of the memory budget that a call's arguments are charged. The host refuses
	// larger arguments before it copies them.
	maxArguments = wire.MaxMessage
)

// Large is the estimated size in memory, in bytes, above which a tool call's arguments or result wait in the queue
// for the largest messages.
const Large = 1 << 20

// lanes are the three queues in which messages wait for memory, by size. upTo is the largest message that the lane
// takes, and room is the total that it admits at once, both in estimated bytes of memory.
var lanes = [...]struct{ upTo, room int64 }{
	{64 << 10, 8 << 20},
	{Large, 8 << 20},
	{math.MaxInt64, 2 * wire.MaxMessage},
}

// A budget is the memory that is still free for messages in flight, for a whole server or for one of its clients.
// It has one semaphore for each of the lanes, the queues for messages of different sizes.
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

// portionFor returns the lane (the size class) of a message that takes weight bytes of memory, and how much of
// that lane's memory to reserve. A message that is larger than all of the lane's memory reserves all of it.
func (b *budget) portionFor(weight int64) portion {
	i := 0
	for weight > lanes[i].upTo {
		i++
	}
	return portion{b.free[i], min(max(weight, minWeight), lanes[i].room/b.divisor)}
}

// tryTake reserves memory for a message that takes weight bytes, or returns nil if it would have to wait.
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

// take waits until it can reserve memory for a message that takes weight bytes. It waits for the client's own
// budget before the server's, so that one client's queue does not hold up other clients.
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

// Room is a reservation of memory for one tool call's arguments or for its result.
type Room struct{ held []portion }

// Release gives the reserved memory back to the budget. It does nothing on a nil Room.
func (r *Room) Release() {
	if r == nil {
		return
	}
	for _, p := range r.held {
		p.of.Release(p.amount)
	}
	r.held = nil
}
