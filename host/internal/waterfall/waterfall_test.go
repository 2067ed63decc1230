package waterfall

import (
	"context"
	"errors"
	"testing"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/wire"
)

type handlerFunc func(context.Context, *wire.HookCall) (*wire.HookReply, error)

func (f handlerFunc) Handle(ctx context.Context, call *wire.HookCall) (*wire.HookReply, error) {
	return f(ctx, call)
}

// onTurn is a Supervisor that passes each finished turn to a function.
type onTurn func(Turn)

func (onTurn) BeginTurn(ctx context.Context, _ *Hook) context.Context { return ctx }
func (f onTurn) EndTurn(turn Turn)                                    { f(turn) }

// A host that closes may stop a package before it has cancelled the calls in flight.
func TestAStoppedHookIsNotSkipped(t *testing.T) {
	stopped := &Hook{Package: "guard", Handler: handlerFunc(func(context.Context, *wire.HookCall) (*wire.HookReply, error) {
		return nil, &failure.CallError{Reason: failure.Cancelled, Err: failure.ErrStopped}
	})}
	on := Occasion{Supervisor: onTurn(func(s Turn) { t.Errorf("recorded %+v", s) })}
	if _, err := (Event[int]{Encode: JSON[int]}).Run(t.Context(), []*Hook{stopped}, on, 0); !errors.Is(err, failure.ErrStopped) {
		t.Errorf("Run gave %v", err)
	}
}

// If an oversized event counted as a failure, whoever can make a large value could switch a hook off.
func TestAnOversizedInputDoesNotCount(t *testing.T) {
	for sent, want := range map[bool]int{false: 2 * tripAfter, true: tripAfter} {
		asked := 0
		h := &Hook{Handler: handlerFunc(func(context.Context, *wire.HookCall) (*wire.HookReply, error) {
			asked++
			return nil, &failure.CallError{Reason: failure.TooLarge, Sent: sent, Err: errors.New("too large")}
		})}
		for range 2 * tripAfter {
			if _, err := (Event[int]{Encode: JSON[int]}).Run(t.Context(), []*Hook{h}, Occasion{Supervisor: onTurn(func(Turn) {})}, 0); err != nil {
				t.Fatal(err)
			}
		}
		if asked != want {
			t.Errorf("with the input sent: %t, the hook was asked %d times, want %d", sent, asked, want)
		}
	}
}
