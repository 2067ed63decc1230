package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// When says when a scheduled call is made. Set exactly one field, except that Every may be combined with At or
// After, which then gives the time of the first call.
type When struct {
	At    time.Time
	After time.Duration
	// Every repeats the call at this interval, which must be at least a minute.
	Every time.Duration
	// Cron has five fields, as in "0 9 * * MON-FRI", or is a name such as "@daily". It is in the host's
	// time zone, unless it starts with one, as in "CRON_TZ=Asia/Tokyo 0 9 * * *".
	Cron string
}

// A ScheduledCall is a call to one of the plugin's tools that the host will make later.
type ScheduledCall struct {
	ID        string
	Tool      string
	Arguments json.RawMessage
	Next      time.Time
	// Every or Cron is set if the call recurs.
	Every time.Duration
	Cron  string
}

// Schedule has the host call one of the plugin's own tools later, with args encoded as JSON. It needs
// the `schedule` permission, and the plugin's caller must be one that may call the tool.
//
// The call is an automation run, under policy and hooks, and its result goes only to the log. It is
// made at most once for each occurrence, and late if no host is running then.
func Schedule(ctx context.Context, tool string, args any, when When) (ScheduledCall, error) {
	req := &wire.ScheduleRequest{Tool: []byte(tool), AfterNanos: int64(when.After), EveryNanos: int64(when.Every), Cron: []byte(when.Cron)}
	if !when.At.IsZero() {
		req.AtUnixMillis = new(when.At.UnixMilli())
	}
	if args != nil {
		var err error
		req.Arguments, err = text.JSON(args)
		if err != nil {
			return ScheduledCall{}, fmt.Errorf("encode the arguments of %s: %w", tool, err)
		}
	}
	var reply wire.ScheduledCall
	if err := guest.Invoke(ctx, wire.MethodScheduleAdd, req, &reply); err != nil {
		return ScheduledCall{}, err
	}
	return scheduledCall(&reply), nil
}

// Schedules lists the plugin's pending calls, the soonest first.
func Schedules(ctx context.Context) ([]ScheduledCall, error) {
	var list wire.ScheduleList
	if err := guest.Invoke(ctx, wire.MethodScheduleList, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var calls []ScheduledCall
	for _, c := range list.GetCalls() {
		calls = append(calls, scheduledCall(c))
	}
	return calls, nil
}

// CancelSchedule removes one of the plugin's pending calls. If it has none with that id, the error is an
// [io/fs.ErrNotExist].
func CancelSchedule(ctx context.Context, id string) error {
	return guest.Invoke(ctx, wire.MethodScheduleCancel, &wire.ScheduleCancel{Id: []byte(id)}, &wire.Empty{})
}

func scheduledCall(c *wire.ScheduledCall) ScheduledCall {
	return ScheduledCall{
		ID: c.GetId(), Tool: c.GetTool(), Arguments: c.GetArguments(),
		Next: time.UnixMilli(c.GetNextUnixMillis()).UTC(), Every: time.Duration(c.GetEveryNanos()), Cron: c.GetCron(),
	}
}
