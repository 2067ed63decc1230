package sdk

import (
	"context"
	"encoding/json"

	"github.com/frockhost/frockhost/internal/wire"
)

// SessionState returns the JSON object that the current session keeps for the plugin: {} until one is
// saved. Only builtin:code has this binding; for any other plugin the error is an [ErrUnavailable].
func SessionState(ctx context.Context) (json.RawMessage, error) {
	var state wire.SessionState
	if err := invoke(ctx, wire.MethodSessionGet, &wire.Empty{}, &state); err != nil {
		return nil, err
	}
	return state.GetJson(), nil
}

// SetSessionState replaces that object with one of up to 1 MiB, and returns once it is on disk. During
// a read-only call, the error is an [ErrDenied].
func SetSessionState(ctx context.Context, state json.RawMessage) error {
	return invoke(ctx, wire.MethodSessionSet, &wire.SessionState{Json: state}, &wire.Empty{})
}
