package journal

import (
	"context"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// Unfinished reports whether a session has a call with no result or a run with no end, and returns
// the generations that they began on.
func Unfinished(ctx context.Context, db store.Store, id string) (unfinished bool, generations []string, err error) {
	pending := map[string]string{} // generations, by call
	var run *RunStarted            // the one under way
	for e, err := range Read(ctx, db, id, 0) {
		if err != nil {
			return false, nil, err
		}
		switch e.Kind {
		case KindRunStarted:
			started, err := Decode[RunStarted](e)
			if err != nil {
				return false, nil, err
			}
			run = &started
		case KindRunTerminal:
			run = nil
		case KindToolRequested:
			call, err := Decode[ToolRequested](e)
			if err != nil {
				return false, nil, err
			}
			// A nested call names no generation. Its outermost call answers for it.
			if call.ParentID == "" {
				pending[call.CallID] = call.Generation
			}
		case KindToolCompleted:
			call, err := Decode[ToolCompleted](e)
			if err != nil {
				return false, nil, err
			}
			delete(pending, call.CallID)
		default:
		}
	}
	generations = slices.Collect(maps.Values(pending))
	if run != nil {
		generations = append(generations, run.Generation)
	}
	unfinished = len(generations) > 0
	slices.Sort(generations)
	// The calls that an agent's hooks make name none either.
	return unfinished, slices.DeleteFunc(slices.Compact(generations), func(g string) bool { return g == "" }), nil
}
