package journal

import (
	"context"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// Unfinished reports whether a session has a call with no result, and returns the generations that
// such calls began on.
func Unfinished(ctx context.Context, db store.Store, id string) (unfinished bool, generations []string, err error) {
	pending := map[string]string{} // generations, by call
	for e, err := range Read(ctx, db, id, 0) {
		if err != nil {
			return false, nil, err
		}
		switch e.Kind {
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
	return len(pending) > 0, slices.Compact(slices.Sorted(maps.Values(pending))), nil
}
