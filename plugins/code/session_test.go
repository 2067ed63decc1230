package code

import (
	"cmp"
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

// A fakeSession fakes the session binding, with the host's limit. The zero value holds {}, and it is safe
// for concurrent use.
type fakeSession struct {
	mu    sync.Mutex
	state string
	saves int
}

// State returns the JSON object that was last saved.
func (s *fakeSession) State() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.state, wire.EmptyState)
}

// SetState replaces the JSON object.
func (s *fakeSession) SetState(state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

// Saves returns how often the plugin has saved its state.
func (s *fakeSession) Saves() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saves
}

func (s *fakeSession) binding() sdktest.Binding {
	return bridge.FakeBinding("session", s.serve).(sdktest.Binding)
}

func (s *fakeSession) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	switch op {
	case "get":
		return &wire.SessionState{Json: []byte(s.State())}, nil
	case "set":
		return &wire.Empty{}, s.save(req)
	}
	return nil, req.Unknown()
}

func (s *fakeSession) save(req *wire.Request) error {
	var state wire.SessionState
	if err := req.Decode(&state); err != nil {
		return err
	}
	if err := state.Check(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = string(state.GetJson())
	s.saves++
	return nil
}
