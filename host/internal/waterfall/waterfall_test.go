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
	if _, err := (Event[int]{Encode: JSON[int]}).Run(t.Context(), []*Hook{stopped}, on, 0); !errors.Is(err, instance.ErrStopped) {
		t.Errorf("Run gave %v", err)
	}
}

// Otherwise whoever can make a large value could switch a hook off for the next ones.
func TestAnOversizedInputDoesNotCount(t *testing.T) {
	for sent, want := range map[bool]int{false: 2 * tripAfter, true: tripAfter} {
		asked := 0
		h := &Hook{Call: func(context.Context, *wire.HookCall) (*wire.HookReply, error) {
			asked++
			return nil, &instance.CallError{Reason: instance.TooLarge, Sent: sent, Err: errors.New("too large")}
		}}
		for range 2 * tripAfter {
			if _, err := (Event[int]{Encode: JSON[int]}).Run(t.Context(), []*Hook{h}, Occasion{Observe: func(Step) {}}, 0); err != nil {
				t.Fatal(err)
			}
		}
		if asked != want {
			t.Errorf("with the input sent: %t, the hook was asked %d times, want %d", sent, asked, want)
		}
	}
}
