package pipeline

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/sdk"
)

// awaitRoom waits until a server that bounds its calls has room for res. The result of a client's own call
// keeps its room until it has been sent. That of a nested call is the caller's to release.
func (c *call) awaitRoom(ctx context.Context, res *sdk.Result) (*inflight.Room, error) {
	ticket := inflight.TicketOf(ctx)
	// The call that a hook is about may already hold room, so waiting beneath the hook could deadlock.
	if ticket == nil || c.beneathHook() {
		return nil, nil
	}
	room, err := ticket.AwaitRoom(ctx, res)
	if err != nil || c.from != nil {
		return room, err
	}
	ticket.Keep(room)
	return nil, nil
}

func (c *call) beneathHook() bool {
	for s := c.from; s != nil; s = s.owner.from {
		if s.hook != nil {
			return true
		}
	}
	return false
}

// storeIfLarge hands a large call's events to the store while the call still has room. Otherwise they
// would pile up in the log's buffers, where every small call would have to wait for them.
func (c *call) storeIfLarge(ctx context.Context, res *sdk.Result) {
	if len(c.Arguments)+sizeOf(res) > inflight.Large && inflight.TicketOf(ctx) != nil {
		_ = c.Journal.Flush(ctx) // the journal keeps trying, and refuses calls once it is too far behind
	}
}
