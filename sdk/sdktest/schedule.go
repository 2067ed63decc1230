package sdktest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A Scheduler fakes the schedule binding. It checks nothing and fires nothing: pass a pending call to
// [Host.Call]. The zero value is empty, and it is safe for concurrent use.
type Scheduler struct {
	mu      sync.Mutex
	added   int
	pending []PendingCall
}

// A PendingCall is a call as the plugin scheduled it.
type PendingCall struct {
	ID        string
	Tool      string
	Arguments json.RawMessage
	When      sdk.When

	// next is when the call is due. The fake does not parse cron expressions, so for those it is the time of
	// scheduling.
	next time.Time
}

// Pending returns the calls that are scheduled and not cancelled, in the order that they were added.
func (s *Scheduler) Pending() []PendingCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pending)
}

func (*Scheduler) name() string { return "schedule" }

func (s *Scheduler) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch op {
	case "add":
		return s.add(req)
	case "list":
		list := &wire.ScheduleList{}
		for _, c := range slices.SortedStableFunc(slices.Values(s.pending), func(a, b PendingCall) int { return a.next.Compare(b.next) }) {
			list.Calls = append(list.Calls, c.wire())
		}
		return list, nil
	case "cancel":
		return &wire.Empty{}, s.cancel(req)
	}
	return nil, req.Unknown()
}

func (s *Scheduler) add(req *wire.Request) (*wire.ScheduledCall, error) {
	var r wire.ScheduleRequest
	if err := req.Decode(&r); err != nil {
		return nil, err
	}
	s.added++
	c := PendingCall{
		ID: "schedule" + strconv.Itoa(s.added), Tool: string(r.GetTool()), Arguments: []byte(cmp.Or(string(r.GetArguments()), "{}")),
		When: sdk.When{After: time.Duration(r.GetAfterNanos()), Every: time.Duration(r.GetEveryNanos()), Cron: string(r.GetCron())},
	}
	c.next = time.Now().Add(cmp.Or(c.When.After, c.When.Every))
	if r.AtUnixMillis != nil {
		c.When.At = time.UnixMilli(r.GetAtUnixMillis()).UTC()
		c.next = c.When.At
	}
	s.pending = append(s.pending, c)
	return c.wire(), nil
}

func (s *Scheduler) cancel(req *wire.Request) error {
	var r wire.ScheduleCancel
	if err := req.Decode(&r); err != nil {
		return err
	}
	i := slices.IndexFunc(s.pending, func(c PendingCall) bool { return c.ID == string(r.GetId()) })
	if i < 0 {
		return wire.Errorf(wire.CodeNotFound, "no such schedule: %q", r.GetId())
	}
	s.pending = slices.Delete(s.pending, i, i+1)
	return nil
}

func (c PendingCall) wire() *wire.ScheduledCall {
	return &wire.ScheduledCall{
		Id: c.ID, Tool: c.Tool, Arguments: c.Arguments,
		NextUnixMillis: c.next.UnixMilli(), EveryNanos: int64(c.When.Every), Cron: c.When.Cron,
	}
}
