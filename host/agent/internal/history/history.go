// Package history folds a session's log into the state of its agent.
//
// The state changes in one way only, by [State.Apply], which takes an event as it is stored, whether it
// has just been appended or is being read back. So a resumed run cannot differ from one that was never cut off, and whatever
// repairs an old event needs, a live one gets too.
package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Phase says what a run does next.
type Phase int

// The phases.
const (
	Idle     Phase = iota // no run is under way
	Between               // it begins a step
	Asking                // it asks the model
	Calling               // it makes the calls that the model asked for
	Answered              // it rolls the step back, goes on, or stops
)

// State is what a session's log amounts to. The zero value is an empty session.
type State struct {
	// Messages is the history. Each call in it has its result: a step's messages join it together, once
	// its last call has ended. Elements are never changed in place, so a copy of the slice is a snapshot.
	Messages []model.Message
	// Notes are what the host has yet to tell the model. They outlast a run.
	Notes []string
	// Turns counts the replies to steps, in all runs.
	Turns int
	// Scale is the provider's count of input tokens over the host's estimate, and Overhead the estimate
	// for the system prompt and the tools, both as of the last step. They are zero before the first.
	Scale    float64
	Overhead int

	Progress Progress

	Phase Phase
	Run   Run
	Step  Step
	// Nested are the run's calls that have not ended and are not the step's: those that tools and hooks made.
	Nested []Call

	callIDs map[string]bool // of all the model's calls, even those that have left the history
}

// Snapshot returns a copy that later events leave alone. Its [State.HasCall] knows no call.
func (s *State) Snapshot() State {
	state := *s
	state.Messages, state.callIDs = slices.Clip(s.Messages), nil
	state.Step.Calls, state.Nested = slices.Clone(s.Step.Calls), slices.Clone(s.Nested)
	return state
}

// HasCall reports whether the model has ever made a call with this id in the session.
func (s *State) HasCall(id string) bool { return s.callIDs[id] }

func (s *State) noteCall(id string) {
	if s.callIDs == nil {
		s.callIDs = map[string]bool{}
	}
	s.callIDs[id] = true
}

// A Run is the run under way, or else the last.
type Run struct {
	ID string
	// Prompt waits for the first step.
	Prompt string
	// Goal is the index in the history of the run's first message.
	Goal   int
	Steps  int
	Tokens int
	// Elapsed leaves out the time during which no process ran the session, or a person was being asked.
	Elapsed time.Duration
	// Text is the last that the model said.
	Text     string
	Children []Child
	// End is nil while the run is under way.
	End *journal.RunTerminal

	cutOff    bool // Text stopped at the output limit, so the next reply goes on from it
	lastEvent time.Time
	questions int // that a person has yet to answer
}

func (s *State) fold(seq uint64, at time.Time, data journal.Data) {
	if started, ok := data.(journal.RunStarted); ok {
		s.start(seq, at, started)
		return
	}
	if s.Phase == Idle {
		return // the session's other uses, such as calls by hand
	}
	if s.Run.questions == 0 {
		s.Run.Elapsed += max(at.Sub(s.Run.lastEvent), 0)
	}
	s.Run.lastEvent = at

	switch e := data.(type) {
	case journal.PermissionRequested:
		s.Run.questions++
	case journal.PermissionResolved:
		s.Run.questions = max(s.Run.questions-1, 0)
	case journal.Oversized:
		s.Step.Malformed = true
	case journal.CheckpointTaken:
		s.checkpoint(seq, e)
	case journal.LLMCompleted:
		s.reply(seq, e)
	case journal.Compressed:
		s.compress(seq, e)
	case journal.RolledBack:
		s.Messages = slices.Clip(s.Messages[:s.Step.checkpoint])
		s.Notes = append(s.Notes, capText(e.Note))
		s.Phase, s.Step = Between, Step{checkpoint: len(s.Messages)}
	case journal.RunTerminal:
		s.closeStep(seq)
		if e.Withdrawn {
			s.Messages = slices.Clip(s.Messages[:min(s.Run.Goal, len(s.Messages))])
		}
		s.Phase, s.Run.End, s.Run.Prompt = Idle, &e, ""
	default:
		s.structure(data) // first, while a call that ends can still be found
		s.track(seq, data)
	}
}

func (s *State) start(seq uint64, at time.Time, e journal.RunStarted) {
	if !e.Resumed {
		s.closeStep(0)
		for i, m := range e.Inherited {
			m.ID = messageID(seq, i) // the parent's would name other events here
			s.Messages = append(s.Messages, m)
			for _, c := range m.Calls {
				s.noteCall(c.ID)
			}
		}
		s.Progress.Attempts = 0
		s.Run = Run{ID: e.RunID, Prompt: e.Prompt, Goal: len(s.Messages)}
		s.Phase, s.Step, s.Nested = Between, Step{checkpoint: len(s.Messages)}, nil
	}
	s.Run.lastEvent, s.Run.questions = at, 0
}

// Inputs returns what the next step starts with, before any hook.
func (s *State) Inputs() []string {
	inputs := slices.Clone(s.Notes)
	if s.Run.Prompt != "" {
		inputs = append(inputs, s.Run.Prompt)
	}
	return inputs
}

func (s *State) checkpoint(seq uint64, e journal.CheckpointTaken) {
	s.closeStep(seq)
	if s.Run.Steps == 0 {
		s.Run.Goal = len(s.Messages) + max(len(e.Inputs)-1, 0)
	}
	for i, input := range e.Inputs {
		s.Messages = append(s.Messages, model.Message{Message: sdk.Message{ID: messageID(seq, i), Role: sdk.RoleUser, Text: capInput(input)}})
	}
	s.Notes, s.Run.Prompt = nil, ""
	s.Run.Steps++
	s.Phase, s.Step = Asking, Step{checkpoint: len(s.Messages)}
}

func (s *State) compress(seq uint64, e journal.Compressed) {
	if s.Phase != Asking || s.Step.Malformed || e.From < 0 || e.From > e.To || e.To > len(s.Messages) {
		return // it fits no history that this log leads to, and the originals are all there
	}
	replacement := slices.Clone(e.Messages)
	for i := range replacement {
		if replacement[i].ID == "" {
			replacement[i].ID = messageID(seq, i)
		}
	}
	if s.Run.Goal >= e.To {
		s.Run.Goal += len(replacement) - (e.To - e.From)
	}
	s.Messages = slices.Concat(s.Messages[:e.From], replacement, s.Messages[e.To:])
	s.Step.checkpoint = len(s.Messages)
}

func messageID(seq uint64, n int) string { return fmt.Sprintf("m%d.%d", seq, n) }

// SeqOf returns the event that a message of the history came from.
func SeqOf(m model.Message) (seq uint64) {
	_, _ = fmt.Sscanf(m.ID, "m%d.", &seq) // 0 is no event
	return seq
}
