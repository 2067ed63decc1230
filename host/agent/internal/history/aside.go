package history

import (
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// Without returns the state as it would be after e, so that a request can be tried before e is logged. It reports
// false if the conversation has nothing that e would set aside.
func (s *State) Without(e journal.SetAside) (State, bool) {
	after := s.Snapshot()
	changed := after.setAside(0, e)
	return after, changed
}

// LastTurn returns the index of the model's last message, or zero if there is none. The API has accepted a request with
// all the messages before it.
func (s *State) LastTurn() int {
	for i, m := range slices.Backward(s.Messages) {
		if m.Role == sdk.RoleAssistant {
			return i
		}
	}
	return 0
}

// setAside applies e, and reports whether the conversation has changed.
func (s *State) setAside(seq uint64, e journal.SetAside) bool {
	switch e.What {
	case journal.PartThinking:
		s.ThinkingSetAside = s.Turns + 1
		return s.editEach(dropThinking)
	case journal.PartAttachments:
		return s.editEach(dropAttachments)
	case journal.PartMessages:
		return s.dropFrom(e.From, model.Message{Message: sdk.Message{ID: messageID(seq, 0), Role: sdk.RoleUser, Text: capText(e.Note)}})
	}
	return false
}

// editEach passes each message of a copy of the conversation to edit, and reports whether edit changed any.
func (s *State) editEach(edit func(*model.Message) bool) (changed bool) {
	s.Messages = slices.Clone(s.Messages)
	for i := range s.Messages {
		changed = edit(&s.Messages[i]) || changed
	}
	return changed
}

func dropThinking(m *model.Message) bool {
	had := m.Native != nil
	m.Native = nil
	return had
}

func dropAttachments(m *model.Message) bool {
	if m.Result == nil || len(m.Result.Attachments) == 0 {
		return false
	}
	result := *m.Result
	result.Content += fmt.Sprintf("\n[Attachments that the model's API refused: %d]", len(result.Attachments))
	result.Attachments, result.IsJSON = nil, false
	m.Result = &result
	return true
}

// dropFrom puts note in the place of the messages from an index on, but keeps the run's prompt.
func (s *State) dropFrom(from int, note model.Message) bool {
	if from < 0 || from >= len(s.Messages) || s.Messages[from].Role == sdk.RoleTool {
		return false
	}
	kept := append(slices.Clone(s.Messages[:from]), note)
	if goal := s.Run.Goal; goal >= from && goal < len(s.Messages) && s.Messages[goal].Role == sdk.RoleUser {
		if from == len(s.Messages)-1 {
			return false
		}
		kept, s.Run.Goal = append(kept, s.Messages[goal]), from+1
	}
	s.Messages, s.Step.checkpoint = kept, len(kept)
	s.Step.SetAside = true
	return true
}
