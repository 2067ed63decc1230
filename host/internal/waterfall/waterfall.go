// Package waterfall passes a value through hooks in order, each seeing what the one before left.
// Hooks are untrusted: they get a copy, and what they send back counts only if the event's rule
// accepts it.
package waterfall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// MaxMessage is the most that is kept of a failure's message, in bytes.
const MaxMessage = 2048

// An Event is a kind of value that hooks may replace.
type Event[V any] struct {
	Name manifest.Event
	// Encode returns the value as a hook gets it. [JSON] suits most.
	Encode func(V) ([]byte, error)
	// Accept returns the value that follows from a package's replacement, or why it is not allowed.
	// It must not change before.
	Accept func(before V, replacement []byte, by string) (V, error)
	// Change, if set, sums up an accepted replacement for the log. It gives sizes and counts, and no
	// text of either value: this hook or a later one may be there to remove that.
	Change func(before, after V) string
	// Mask masks a value that Accept has returned. It is for an event whose encoding is not JSON: in any
	// other, the replacement is masked before Accept sees it.
	Mask func(V, secret.Masker)
}

// A Hook is one package's part in one event. It must not be copied.
type Hook struct {
	Package string
	// Block makes a failure refuse the call or step, where it would otherwise be skipped.
	Block bool
	// Tools holds the patterns of the calls that the hook sees. Nil means all.
	Tools []string
	// SubRequests bounds its bindings' uses in an event that is about no call.
	SubRequests int
	// Tunnels says that its package has a tcp grant, and so cannot be kept from having effects.
	Tunnels bool
	// Masker masks what the package answers.
	Masker secret.Masker
	// Call asks the package. Its error is an [*instance.CallError].
	Call func(context.Context, *wire.HookCall) (*wire.HookReply, error)

	breaker breaker
}

// Sees reports whether the hook is asked about calls to a tool.
func (h *Hook) Sees(tool string) bool { return h.Tools == nil || composition.MatchesAny(h.Tools, tool) }

// An Outcome is what came of asking a hook.
type Outcome string

// The outcomes.
const (
	Unchanged Outcome = "unchanged"
	Replaced  Outcome = "replaced"
	Failed    Outcome = "failed"
	Bypassed  Outcome = "bypassed"
)

// A Step records one hook's turn.
type Step struct {
	Package string
	Event   manifest.Event
	Outcome Outcome
	Elapsed time.Duration
	// Message says why the hook failed, in at most [MaxMessage] bytes.
	Message string
	// Change sums up a replacement.
	Change string
}

// An Occasion is one occurrence of an event.
type Occasion struct {
	Origin *wire.Origin
	// Call is the tool call that the event is about, if any.
	Call *wire.ToolCall
	// Skip is the hook that made the call, if one did. It does not see its own calls.
	Skip *Hook
	// Enter, if set, returns the context in which a hook is asked.
	Enter func(context.Context, *Hook) context.Context
	// Observe is told of each hook's turn, before the next begins.
	Observe func(Step)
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

// Run returns the value as the last hook left it. It stops at a blocking hook's failure, with a
// [*BlockedError], or when ctx ends or a package is stopped, with the cause; the value is then as it
// stood.
//
// On a speculative occasion every hook blocks, since it may fail only for being refused its effects,
// and no breaker changes.
func (e Event[V]) Run(ctx context.Context, hooks []*Hook, on Occasion, value V) (V, error) {
	var encoded []byte // value, for as long as no hook replaces it
	speculative := on.Origin.GetSpeculative()
	for _, h := range hooks {
		if h == on.Skip || on.Call != nil && !h.Sees(on.Call.GetName()) {
			continue
		}
		step := Step{Package: h.Package, Event: e.Name, Outcome: Bypassed}
		if speculative && h.breaker.tripped() {
			return value, &BlockedError{Package: h.Package, Event: e.Name}
		} else if !speculative && !h.Block && !h.breaker.allow() {
			on.Observe(step)
			continue
		}
		if encoded == nil {
			var err error
			if encoded, err = e.Encode(value); err != nil {
				return value, fmt.Errorf("encode the %s event: %w", e.Name, err)
			}
		}

		began := time.Now()
		next, outcome, err := e.ask(ctx, h, on, value, encoded)
		if err != nil && ctx.Err() != nil {
			return value, context.Cause(ctx) // the caller left, which is not the hook's failure
		} else if errors.Is(err, instance.ErrStopped) {
			return value, err // nor is this, and skipping the hook would let the value past it
		}
		step.Outcome, step.Elapsed = outcome, time.Since(began)
		if outcome == Replaced && e.Change != nil {
			step.Change = e.Change(value, next)
		}
		switch {
		case speculative && err != nil:
			step.Message = text.Cut(h.Masker.Mask(err.Error()), MaxMessage)
		case err != nil:
			step.Message = h.fail(err)
		case !speculative:
			h.breaker.succeed()
		}
		on.Observe(step)

		switch {
		case outcome == Failed && (h.Block || speculative):
			return value, &BlockedError{Package: h.Package, Event: e.Name}
		case outcome == Replaced:
			value, encoded = next, nil
		}
	}
	return value, nil
}

func (e Event[V]) ask(ctx context.Context, h *Hook, on Occasion, value V, encoded []byte) (V, Outcome, error) {
	if on.Enter != nil {
		ctx = on.Enter(ctx, h)
	}
	reply, err := h.Call(ctx, &wire.HookCall{Origin: on.Origin, Event: string(e.Name), Call: on.Call, Value: encoded})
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

// fail counts a failure against a hook that may be skipped, and returns the message to keep.
func (h *Hook) fail(err error) string {
	call, ok := errors.AsType[*instance.CallError](err)
	if !ok {
		call = &instance.CallError{}
	}
	oversizedInput := call.Reason == instance.TooLarge && !call.Sent
	var note string
	if !h.Block && !oversizedInput && h.breaker.fail(call.PID) {
		note = fmt.Sprintf(" (it keeps failing, and is bypassed for %v)", coolDown)
	}
	return text.Cut(h.Masker.Mask(err.Error()), MaxMessage-len(note)) + note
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
