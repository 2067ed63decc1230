package hosttest

import (
	"strings"

	"github.com/frockhost/frockhost/host"
)

// StoredKinds returns the kinds of the events that the store has of a session now, as one line. It may
// be called on any goroutine, so it returns an error's text and does not end the test.
func (s *Site) StoredKinds(session string) string {
	state, err := host.OpenState(s.File, &s.Options)
	if err != nil {
		return err.Error()
	}
	defer state.Close()
	found, err := state.FindSession(s.t.Context(), session)
	if err != nil {
		return err.Error()
	}
	var kinds []string
	for e, err := range state.Log(s.t.Context(), found.ID, nil) {
		if err != nil {
			return err.Error()
		}
		kinds = append(kinds, e.Kind)
	}
	return strings.Join(kinds, " ")
}
