package inflight

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/wire"
)

// Weights are brought within these bounds. The least covers what any call costs, and at the most a
// message of any size can have its turn.
const (
	minWeight = 4 << 10
	maxWeight = wire.MaxMessage
)

// Large is the weight above which arguments or a result wait in the last lane.
const Large = 1 << 20

// lanes gives the greatest weight in each lane, and the sum of the weights that it has room for.
var lanes = [...]struct{ upTo, room int64 }{
	{64 << 10, 8 << 20},
	{Large, 8 << 20},
	{maxWeight, 2 * maxWeight},
}

// A budget is room in each lane.
type budget struct {
	free  [len(lanes)]*semaphore.Weighted
	whole *budget // of which this is a part, or nil
}

func newBudget() *budget {
	b := &budget{}
	for i, lane := range lanes {
		b.free[i] = semaphore.NewWeighted(lane.room)
	}
	return b
}

// half returns a budget that draws on b, up to half of each lane.
func (b *budget) half() *budget {
	part := &budget{whole: b}
	for i, lane := range lanes {
		part.free[i] = semaphore.NewWeighted(lane.room / 2)
	}
	return part
}

// tryTake returns nil if it would have to wait.
func (b *budget) tryTake(weight int64) *Room {
	room := newRoom(weight)
	for ; b != nil; b = b.whole {
		free := b.free[room.lane]
		if !free.TryAcquire(room.weight) {
			room.Release()
			return nil
		}
		room.from = append(room.from, free)
	}
	return room
}

// take waits for a client's own part first, so that its queue is in nobody else's way.
func (b *budget) take(ctx context.Context, weight int64) (*Room, error) {
	room := newRoom(weight)
	for ; b != nil; b = b.whole {
		free := b.free[room.lane]
		if err := free.Acquire(ctx, room.weight); err != nil {
			room.Release()
			return nil, context.Cause(ctx)
		}
		room.from = append(room.from, free)
	}
	return room, nil
}

// Room is the right to have one weight in memory.
type Room struct {
	weight int64
	lane   int
	from   []*semaphore.Weighted
}

func newRoom(weight int64) *Room {
	room := &Room{weight: min(max(weight, minWeight), maxWeight)}
	for room.weight > lanes[room.lane].upTo {
		room.lane++
	}
	return room
}

// Release gives the room back. A nil Room holds none.
func (r *Room) Release() {
	if r == nil {
		return
	}
	for _, free := range r.from {
		free.Release(r.weight)
	}
	r.from = nil
}
