package journal

import (
	"cmp"
	"context"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// These are the values of [BindingUsed.Operation] for what a confined program does through the host's proxy.
const (
	OperationProxy  = "http.proxy" // OperationProxy is a request or a tunnel under an http grant.
	OperationTunnel = "tcp.proxy"  // OperationTunnel is a connection under a tcp grant.
)

// Unfinished reports whether a session was interrupted in work that makes its log worth keeping. That is an agent's
// run, which can be resumed, or a call that may have had effects, of which the log is the only record. A call that
// only read, or never started, does not count. Unfinished also returns the ids of the generations (versions of the
// composition) on which that work began.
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
		// A resumed run repeats even its read-only calls. So during a run, every open call's generation (the
		// version of the composition that it ran on) is needed, and not only those of calls with effects.
		if call.outermost == nil && (call.effects || open.run != nil) {
			generations = append(generations, call.generation)
		}
	}
	unfinished = len(generations) > 0
	slices.Sort(generations)
	// Calls made by an agent's hooks are logged with no generation id, so empty ids are dropped from the list.
	return unfinished, slices.DeleteFunc(slices.Compact(generations), func(g string) bool { return g == "" }), nil
}

// openWork holds the run and the calls that have begun and not ended, at one point of a log.
type openWork struct {
	run   *RunStarted
	calls map[string]*openCall // calls is keyed by call id.
}

// An openCall is a tool call that has no result in the log yet. The effects of nested calls are recorded on
// their outermost call.
type openCall struct {
	outermost  *openCall // outermost is nil unless this call is nested in another.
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
		// A binding's effect counts even during a read-only call, since a hook of that call may have caused it.
		// Requests through a program's proxy do not count. The proxy cannot see into a tunnel and so logs each
		// one as an effect, but the event that started the tool or command already says whether it has effects.
		used, err := Decode[BindingUsed](e)
		if err != nil {
			w.noteUnknownEffect()
		} else if used.Effect && used.Operation != OperationProxy && used.Operation != OperationTunnel {
			w.noteEffect(used.CallID)
		}
	case KindToolCompleted:
		completed, err := Decode[ToolCompleted](e)
		delete(w.calls, completed.CallID)
		return err
	}
	return nil
}

func (w *openWork) request(e ToolRequested) {
	call := &openCall{generation: e.Generation}
	// A resumed run requests the same call again, and the first attempt's effects still count.
	if earlier := w.calls[e.CallID]; earlier != nil {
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

// noteUnknownEffect marks every open call as having had effects. It is for an event that cannot be decoded,
// and so could be about any of those calls.
func (w *openWork) noteUnknownEffect() {
	for id := range w.calls {
		w.noteEffect(id)
	}
}
