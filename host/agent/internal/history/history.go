// Package history computes an agent's state by folding over the events of its session's log.
//
// A run may be cut off at any point, and another process must then finish it from the log alone. If the live
// run kept its state in one way and a resumed run rebuilt it in another, the two would drift apart. So there
// is only one way, [State.Apply], and these invariants hold:
//
//   - The state depends only on the log. Apply takes each event in its stored form, whether the event has just
//     been appended or is being read back, so a resumed run equals one that was never cut off.
//   - The messages always make a valid request to a model. A step's reply and its results join them together,
//     once every call has a result, and oversized or invalid parts are repaired on the way in.
//   - Apply never fails. A run_started or checkpoint_taken that cannot be decoded is replaced by a stand-in, so
//     that its run or step still begins. Any other event that the state needs and that cannot be decoded marks
//     its step as malformed, and the run then rolls back that step alone.
//
// The events of a run move its [Phase] through these steps:
//
//  1. run_started leads from Idle to Between.
//  2. checkpoint_taken adds the step's inputs to the messages, and leads to Asking. A compaction's edits apply
//     in this phase, and so does set_aside for a request that the API refused.
//  3. llm_completed records the model's reply, and leads to Calling.
//  4. tool_completed records a call's result. The last result, or a reply with no call, leads to Answered.
//  5. From Answered, checkpoint_taken begins the next step, rolled_back removes this step's reply and results
//     and leads to Between, and run_terminal leads to Idle.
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

// These are the phases, in the order in which a step passes through them.
const (
	Idle     Phase = iota // No run is under way.
	Between               // The run begins a step next.
	Asking                // The run asks the model next.
	Calling               // The run makes the calls that the model asked for next.
	Answered              // Every call has a result, so the run rolls the step back, goes on, or stops.
)

// State is the result of folding a session's log. The zero value is the state of an empty session.
type State struct {
	// Messages is the conversation. Every tool call in it has its result, because a step's messages are added
	// together once its last call has ended. Elements are never changed in place, so a copy of the slice is a
	// snapshot.
	Messages []model.Message
	// Notes are messages from the host, such as the reason for a rollback, that the model will be sent with
	// the next step. They are kept even if the run ends first.
	Notes []string
	// Turns counts the model's replies to steps, in all of the session's runs.
	Turns int
	// Scale is the provider's count of input tokens divided by the host's estimate. Overhead is the estimated
	// tokens of the system prompt and the tools. Both come from the last step, and are zero before the first.
	Scale    float64
	Overhead int

	// Mends are the changes to requests that the session's models have needed.
	Mends []journal.LLMMended
	// ThinkingSetAside is the value that Turns took with the last reply for which thinking had to be set aside.
	ThinkingSetAside int
	// RefusedPrompt is the id of the prompt of the last run that the model refused after its first step, unless the
	// model has answered since.
	RefusedPrompt string

	Progress Progress

	Phase Phase
	Run   Run
	Step  Step
	// Nested are the unfinished calls that tools and hooks have made, as opposed to those that the model asked
	// for.
	Nested []Call

	// callIDs holds the ids of all of the model's calls, even those that compaction or a rollback has removed.
	callIDs map[string]bool
}

// Snapshot returns a copy of the state that later events do not change. The set of call ids is not copied, so
// the copy's [State.HasCall] always reports false.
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

// A Run is the state of the run that is under way or, if none is, of the last one.
type Run struct {
	ID string
	// Prompt is the user's prompt, until the first step adds it to the conversation.
	Prompt string
	// Criteria say what the run's finished work must be like.
	Criteria []string
	// Goal is the index in State.Messages of the message with the run's prompt.
	Goal   int
	Steps  int
	Tokens int
	// Elapsed is the time that counts against the run's timeout. It leaves out the time when no process ran
	// the session, and the time spent waiting for a person's approval.
	Elapsed time.Duration
	// Text is the model's last reply that was not blank.
	Text string
	// Empty counts the latest replies in a row that had neither text nor a call.
	Empty    int
	Children []Child
	// End is the event that ended the run. It is nil while the run is under way.
	End *journal.RunTerminal

	// cutOff says that the last reply stopped at the output limit, so the next reply is appended to Text.
	cutOff    bool
	lastEvent time.Time
	questions int // questions counts the requests for approval that a person has yet to answer.
}

func (s *State) fold(seq uint64, at time.Time, data journal.Data) {
	if started, ok := data.(journal.RunStarted); ok {
		s.start(seq, at, started)
		return
	}
	if mended, ok := data.(journal.LLMMended); ok {
		s.Mends = append(s.Mends, mended)
	}
	if s.Phase == Idle {
		return // Events outside a run, such as those of calls made by hand in this session, do not concern the agent.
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
	case journal.SetAside:
		s.setAside(seq, e)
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
		// trackProgress must come before trackCalls, which forgets a nested call when that call ends.
		s.trackProgress(data)
		s.trackCalls(seq, data)
	}
}

func (s *State) start(seq uint64, at time.Time, e journal.RunStarted) {
	if !e.Resumed {
		s.closeStep(0)
		for i, m := range e.Inherited {
			// A message that a sub-agent inherits gets a new id. A message's id holds the number of its log event,
			// and the parent's numbers would point at the wrong events in this log.
			m.ID = messageID(seq, i)
			s.Messages = append(s.Messages, m)
			for _, c := range m.Calls {
				s.noteCall(c.ID)
			}
		}
		s.Progress.Attempts = 0
		s.Run = Run{ID: e.RunID, Prompt: e.Prompt, Criteria: e.Criteria, Goal: len(s.Messages)}
		s.Phase, s.Step, s.Nested = Between, Step{checkpoint: len(s.Messages)}, nil
	}
	s.Run.lastEvent, s.Run.questions = at, 0
}

// Inputs returns the user messages that the next step begins with, before hooks edit them: the host's notes,
// and then the prompt if it has not been sent.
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
		// The compaction's edit does not apply to the history as it stands. It is safe to ignore, since the
		// messages that it would replace are all still there.
		return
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

// SeqOf returns the sequence number of the log event that a message of the history came from.
func SeqOf(m model.Message) (seq uint64) {
	_, _ = fmt.Sscanf(m.ID, "m%d.", &seq) // An id of another form leaves seq at 0, which no event has.
	return seq
}
