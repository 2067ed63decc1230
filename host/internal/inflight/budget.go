package inflight

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// minWeight covers what any call costs.
	minWeight = 4 << 10
	// maxArguments is the most that arguments weigh. Larger ones are refused before they are copied.
	maxArguments = wire.MaxMessage
)

// Large is the weight above which arguments or a result wait in the last lane.
const Large = 1 << 20

// lanes gives the greatest weight in each lane, and the sum of the weights that it has room for.
var lanes = [...]struct{ upTo, room int64 }{
	{64 << 10, 8 << 20},
	{Large, 8 << 20},
	{math.MaxInt64, 2 * wire.MaxMessage},
}

// A budget is room in each lane.
type budget struct {
	free    [len(lanes)]*semaphore.Weighted
	divisor int64   // of each lane's room
	whole   *budget // of which this is a part, or nil
}

func newBudget(whole *budget, divisor int64) *budget {
	b := &budget{whole: whole, divisor: divisor}
	for i, lane := range lanes {
		b.free[i] = semaphore.NewWeighted(lane.room / divisor)
	}
	return b
}

// A portion is an amount of one lane of one budget.
type portion struct {
	of     *semaphore.Weighted
	amount int64
}

// portionFor returns what a weight takes of b. One that would never fit takes the whole lane.
func (b *budget) portionFor(weight int64) portion {
	i := 0
	for weight > lanes[i].upTo {
		i++
	}
	return portion{b.free[i], min(max(weight, minWeight), lanes[i].room/b.divisor)}
}

// tryTake returns nil if it would have to wait.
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

// take waits for a client's own part first, so that its queue is in nobody else's way.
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

// Room is the right to have one weight in memory.
type Room struct{ held []portion }

// Release gives the room back. A nil Room holds none.
func (r *Room) Release() {
	if r == nil {
		return
	}
	for _, p := range r.held {
		p.of.Release(p.amount)
	}
	r.held = nil
}
