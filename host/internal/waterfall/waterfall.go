// Package waterfall passes a value through hooks in order, so that each sees what the one before left.
//
// Hooks are untrusted. A hook gets a copy of the value, and its replacement counts only if the rule of
// the [Event] accepts it. A hook that fails either stops the event or is skipped, as its package says.
// The package also holds the rules of the agent's events.
package waterfall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// An Event is a kind of value that hooks may replace.
type Event[V any] struct {
	Name manifest.Event
	// Encode returns the value as a hook gets it. [JSON] suits most events.
	Encode func(V) ([]byte, error)
	// Accept returns the value that follows from the replacement by a package, or says why the replacement
	// is not allowed. It must not modify before.
	Accept func(before V, replacement []byte, by string) (V, error)
	// Change, if set, sums up an accepted replacement for the log. The summary gives sizes and counts, and
	// quotes no text, because the purpose of a hook may be to remove that text.
	Change func(before, after V) string
	// Mask hides secrets in a value that Accept has returned. Only an event that is not encoded as JSON
	// needs it, since a JSON replacement is masked before Accept sees it.
	Mask func(V, secret.Masker)
}

// A Handler asks a package about an event. Its error is a [*failure.CallError].
type Handler interface {
	Handle(context.Context, *wire.HookCall) (*wire.HookReply, error)
}

// A Hook is one package's part in one event. It must not be copied.
type Hook struct {
	Package string
	Handler Handler
	// Block makes a failure of the hook refuse the call or step. Otherwise a failed hook is skipped.
	Block bool
	// Tools holds patterns of the tools whose calls the hook sees. Nil means all tools.
	Tools []string
	// SubRequests bounds the hook's uses of bindings during an event that is not about a tool call.
	SubRequests int
	// Tunnels reports that the package has a tcp grant, and so cannot be kept from having effects.
	Tunnels bool
	// Masker hides secrets in what the package answers.
	Masker secret.Masker

	breaker breaker
}

// Sees reports whether the hook is asked about calls to a tool.
func (h *Hook) Sees(tool string) bool { return h.Tools == nil || composition.MatchesAny(h.Tools, tool) }

// An Outcome is what came of a hook's turn.
type Outcome string

const (
	Unchanged Outcome = "unchanged"
	Replaced  Outcome = "replaced"
	Failed    Outcome = "failed"
	Bypassed  Outcome = "bypassed"
)

// A Turn records what one hook did with one event.
type Turn struct {
	Package string
	Event   manifest.Event
	Outcome Outcome
	Elapsed time.Duration
	// Message says why the hook failed, in at most [failure.MaxMessage] bytes.
	Message string
	// Change sums up a replacement.
	Change string
}

// A Supervisor sets up each hook's turn, and is told how the turn went.
type Supervisor interface {
	// BeginTurn returns the context in which a hook is asked.
	BeginTurn(context.Context, *Hook) context.Context
	// EndTurn is called before the next hook's turn begins.
	EndTurn(Turn)
}

// An Occasion is one occurrence of an event.
type Occasion struct {
	Caller caller.Caller
	// Call is the tool call that the event is about, if any.
	Call *wire.ToolCall
	// Skip is the hook that made Call, if one did. A hook does not see its own calls.
	Skip *Hook
	// Trial makes the failure of any hook stop the event, and keeps the turns from counting for or against
	// a hook's breaker. It is for occasions on which a sound hook may fail, because effects are refused.
	Trial      bool
	Supervisor Supervisor
}

// A BlockedError is the failure of a blocking hook. It leaves out the hook's own words, which may
// quote what the hook was there to hold back.
type BlockedError struct {
	Package string
	Event   manifest.Event
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("the %s hook of package %s failed (`frockhost failures` says why)", e.Event, e.Package)
}

// Run returns the value as the last hook left it. It stops early if a blocking hook fails, with a
// [*BlockedError], or if ctx ends or a package is stopped. It then returns the value as it stood.
func (e Event[V]) Run(ctx context.Context, hooks []*Hook, on Occasion, value V) (_ V, err error) {
	var encoded []byte // The encoding of value is reused until a hook replaces value.
	for _, h := range hooks {
		if h == on.Skip || on.Call != nil && !h.Sees(on.Call.GetName()) {
			continue
		}
		turn := Turn{Package: h.Package, Event: e.Name, Outcome: Bypassed}
		if on.Trial && h.breaker.tripped() {
			return value, &BlockedError{Package: h.Package, Event: e.Name}
		} else if !on.Trial && !h.Block && !h.breaker.allow() {
			on.Supervisor.EndTurn(turn)
			continue
		}
		if encoded == nil {
			encoded, err = e.Encode(value)
			if err != nil {
				return value, fmt.Errorf("encode the %s event: %w", e.Name, err)
			}
		}

		began := time.Now()
		next, outcome, err := e.ask(ctx, h, on, value, encoded)
		// If the caller left or the host stopped the package, the hook has not failed. But the event must
		// end, since skipping the hook would let the value past it.
		if err != nil && ctx.Err() != nil {
			return value, context.Cause(ctx)
		} else if errors.Is(err, failure.ErrStopped) {
			return value, err
		}
		turn.Outcome, turn.Elapsed = outcome, time.Since(began)
		if outcome == Replaced && e.Change != nil {
			turn.Change = e.Change(value, next)
		}
		var note string
		if !on.Trial {
			note = h.count(err)
		}
		if err != nil {
			turn.Message = text.Cut(h.Masker.Mask(err.Error()), failure.MaxMessage-len(note)) + note
		}
		on.Supervisor.EndTurn(turn)

		switch {
		case outcome == Failed && (h.Block || on.Trial):
			return value, &BlockedError{Package: h.Package, Event: e.Name}
		case outcome == Replaced:
			value, encoded = next, nil
		}
	}
	return value, nil
}

func (e Event[V]) ask(ctx context.Context, h *Hook, on Occasion, value V, encoded []byte) (V, Outcome, error) {
	ctx = on.Supervisor.BeginTurn(ctx, h)
	reply, err := h.Handler.Handle(ctx, &wire.HookCall{Origin: on.Caller.Origin(), Event: string(e.Name), Call: on.Call, Value: encoded})
	if err != nil {
		return value, Failed, err
	}
	switch reply.GetOutcome() {
	case wire.HookReply_OUTCOME_UNCHANGED:
		return value, Unchanged, nil
	case wire.HookReply_OUTCOME_REPLACED:
		next, err := e.acceptMasked(value, reply.GetValue(), h.Package, h.Masker.Except(encoded))
		if err != nil {
			return value, Failed, fmt.Errorf("its replacement is refused: %w", err)
		}
		return next, Replaced, nil
	default:
		return value, Failed, errors.New("it answered neither unchanged nor replaced")
	}
}

func (e Event[V]) acceptMasked(before V, replacement []byte, by string, m secret.Masker) (V, error) {
	if e.Mask == nil {
		return e.Accept(before, m.MaskBytes(replacement), by)
	}
	after, err := e.Accept(before, replacement, by)
	if err == nil {
		e.Mask(after, m)
	}
	return after, err
}

// count tells the hook's breaker how a turn ended. If the hook is now bypassed, it returns a note that says so.
func (h *Hook) count(err error) (note string) {
	if err == nil {
		h.breaker.succeed()
		return ""
	}
	call, ok := errors.AsType[*failure.CallError](err)
	if !ok {
		call = &failure.CallError{}
	}
	// An oversized event does not count, or whoever can make a large value could switch the hook off.
	if h.Block || call.Reason == failure.TooLarge && !call.Sent || !h.breaker.fail(call.Crash) {
		return ""
	}
	return fmt.Sprintf(" (it keeps failing, and is bypassed for %v)", coolDown)
}

// JSON encodes a value for a hook.
func JSON[V any](value V) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true))
}

// Decode reads a replacement as strictly as any outside input: duplicate keys and invalid UTF-8 are
// errors. Unknown fields, which a newer SDK may send, are ignored.
func Decode[T any](replacement []byte) (T, error) {
	var v T
	err := json.Unmarshal(replacement, &v)
	return v, err
}
