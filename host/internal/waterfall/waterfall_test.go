package waterfall

import (
	"context"
	"errors"
	"testing"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/wire"
)

// A host that closes may stop a package before it has cancelled the calls in flight.
func TestAStoppedHookIsNotSkipped(t *testing.T) {
	stopped := &Hook{Package: "guard", Call: func(context.Context, *wire.HookCall) (*wire.HookReply, error) {
		return nil, &instance.CallError{Reason: instance.Cancelled, Err: instance.ErrStopped}
	}}
	on := Occasion{Observe: func(s Step) { t.Errorf("recorded %+v", s) }}
	if _, err := (Event[int]{}).Run(t.Context(), []*Hook{stopped}, on, 0); !errors.Is(err, instance.ErrStopped) {
		t.Errorf("Run gave %v", err)
	}
}
