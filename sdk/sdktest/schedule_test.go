package sdktest_test

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestAReminder(t *testing.T) {
	type reminder struct {
		Text string `json:"text"`
	}
	p := sdk.New("reminder", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "remind"}, func(ctx context.Context, r reminder) (string, error) {
		call, err := sdk.Schedule(ctx, "deliver", r, sdk.When{After: time.Hour})
		return call.ID, err
	})
	sdk.AddTool(p, sdk.Tool{Name: "deliver"}, func(ctx context.Context, r reminder) (string, error) {
		return "", sdk.Notify(ctx, r.Text)
	})
	sdk.AddTool(p, sdk.Tool{Name: "clear"}, func(ctx context.Context, _ struct{}) (string, error) {
		calls, err := sdk.Schedules(ctx)
		for _, call := range calls {
			err = errors.Join(err, sdk.CancelSchedule(ctx, call.ID))
			if again := sdk.CancelSchedule(ctx, call.ID); !errors.Is(again, fs.ErrNotExist) {
				t.Errorf("cancelled twice: %v", again)
			}
		}
		return "", err
	})

	scheduler, inbox := &sdktest.Scheduler{}, &sdktest.Inbox{}
	h := sdktest.New(t, p, &sdktest.Options{Bindings: []sdktest.Binding{scheduler, inbox}})
	h.Call("remind", reminder{"tea"})
	pending := scheduler.Pending()
	if len(pending) != 1 || pending[0].When.After != time.Hour {
		t.Fatalf("pending: %+v", pending)
	}
	h.Call(pending[0].Tool, pending[0].Arguments)
	if got := inbox.Messages(); !slices.Equal(got, []string{"tea"}) {
		t.Errorf("messages: %q", got)
	}
	if res := h.Call("clear", nil); res.IsError || len(scheduler.Pending()) > 0 {
		t.Errorf("got %+v, and %+v are left", res, scheduler.Pending())
	}
}
