package wire

import (
	"bytes"
	"encoding/json"
)

// EmptyState is the state of a session that has saved none.
const EmptyState = "{}"

const maxState = 1 << 20

// Check returns an error if the state is too large to save or is not a JSON object.
func (s *SessionState) Check() error {
	value := s.GetJson()
	if len(value) > maxState {
		return Errorf(CodeTooLarge, "a state of %d bytes is over the limit of %d MiB; keep less in it", len(value), maxState>>20)
	}
	if !json.Valid(value) || bytes.TrimSpace(value)[0] != '{' {
		return Errorf(CodeMalformed, "the state must be a JSON object")
	}
	return nil
}
