package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// A State is one script's access to the object that its session keeps between scripts. It is not safe for concurrent
// use.
type State struct {
	// Reset makes the script begin with an empty object.
	Reset  bool
	stored json.RawMessage // stored is the host's copy of the state, or nil until that is fetched.
}

// Load returns the object that the script begins with.
func (s *State) Load(ctx context.Context) (json.RawMessage, error) {
	if s.Reset {
		return json.RawMessage(wire.EmptyState), nil
	}
	err := s.fetch(ctx)
	return s.stored, err
}

func (s *State) fetch(ctx context.Context) error {
	if s.stored != nil {
		return nil
	}
	var reply wire.SessionState
	err := guest.Invoke(ctx, wire.MethodSessionGet, &wire.Empty{}, &reply)
	s.stored = reply.GetJson()
	return err
}

// Save stores the value that the script has left, if it differs from what is stored. now is nil if the script has
// left the state as it began.
func (s *State) Save(ctx context.Context, now json.RawMessage) error {
	switch {
	case now == nil && !s.Reset:
		return nil
	case now == nil:
		now = json.RawMessage(wire.EmptyState)
	case !bytes.HasPrefix(now, []byte("{")):
		return errors.New("it must be an object")
	}
	if err := s.fetch(ctx); err != nil || bytes.Equal(now, s.stored) {
		return err
	}
	return guest.Invoke(ctx, wire.MethodSessionSet, &wire.SessionState{Json: now, Base: s.stored}, &wire.Empty{})
}
