package journal

import (
	"cmp"
	"context"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// OperationProxy is the operation of a [BindingUsed] that a program made through the host's proxy.
const OperationProxy = "http.proxy"

// Unfinished reports whether a session was cut off in something that matters: a run, which can be
// resumed, or a call that may have had effects, of which the log is the only record. It returns the
// generations that those began on. A call that only read, or never started, leaves nothing unfinished.
func Unfinished(ctx context.Context, db store.Store, id string) (unfinished bool, generations []string, _ error) {
	open := openWork{calls: map[string]*openCall{}}
	for e, err := range Read(ctx, db, id, 0) {
		if err == nil {
			err = open.apply(e)
		}
		if err != nil {
			return false, nil, err
		}
	}
	if open.run != nil {
		generations = append(generations, open.run.Generation)
	}
	for _, call := range open.calls {
		// A resumed run repeats even a read-only call, so it needs the code of each.
		if call.outermost == nil && (call.effects || open.run != nil) {
			generations = append(generations, call.generation)
		}
	}
	unfinished = len(generations) > 0
	slices.Sort(generations)
	// The calls that an agent's hooks make name no generation.
	return unfinished, slices.DeleteFunc(slices.Compact(generations), func(g string) bool { return g == "" }), nil
}

// openWork is what has begun and not ended, at one point of a log.
type openWork struct {
	run   *RunStarted
	calls map[string]*openCall // by id
}

// An openCall has no result yet. An outermost call answers for all the calls below it.
type openCall struct {
	outermost  *openCall // nil unless the call is nested
	generation string
	effects    bool
}

func (w *openWork) apply(e Event) error {
	switch e.Kind {
	case KindRunStarted:
		started, err := Decode[RunStarted](e)
		w.run = &started
		return err
	case KindRunTerminal:
		w.run = nil
	case KindToolRequested:
		requested, err := Decode[ToolRequested](e)
		w.request(requested)
		return err
	case KindToolStarted:
		started, err := Decode[ToolStarted](e)
		if err != nil {
			w.noteUnknownEffect()
		} else if !started.ReadOnly {
			w.noteEffect(started.CallID)
		}
	case KindBindingUsed:
		// A hook may have effects during a read-only call. The proxy cannot see into a tunnel and calls
		// each an effect, but there the tool's start or the command's has already said which it is.
		used, err := Decode[BindingUsed](e)
		if err != nil {
			w.noteUnknownEffect()
		} else if used.Effect && used.Operation != OperationProxy {
			w.noteEffect(used.CallID)
		}
	case KindToolCompleted:
		completed, err := Decode[ToolCompleted](e)
		delete(w.calls, completed.CallID)
		return err
	default:
	}
	return nil
}

func (w *openWork) request(e ToolRequested) {
	call := &openCall{generation: e.Generation}
	if earlier := w.calls[e.CallID]; earlier != nil { // a resumed run makes it again
		call.effects = earlier.effects
	}
	if parent := w.calls[e.ParentID]; parent != nil {
		call.outermost = cmp.Or(parent.outermost, parent)
	}
	w.calls[e.CallID] = call
}

func (w *openWork) noteEffect(callID string) {
	if call := w.calls[callID]; call != nil {
		cmp.Or(call.outermost, call).effects = true
	}
}

// noteUnknownEffect answers an event that cannot be decoded: any open call may be the one that it was about.
func (w *openWork) noteUnknownEffect() {
	for id := range w.calls {
		w.noteEffect(id)
	}
}
