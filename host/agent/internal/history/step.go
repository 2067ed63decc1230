package history

import (
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Step is the step under way, or else the last.
type Step struct {
	Text   string
	Stop   model.Stop
	Hidden []string
	// Calls are the model's, in its order.
	Calls []Call
	// Malformed says that the step's events do not add up, so that it cannot be carried on.
	Malformed bool
	// Checked says that a phase has been judged in this step, and Verdict is its verifier's call, once ended.
	Checked bool
	Verdict *Call
	// UnlocksDue says that the phase has passed, and the log has yet to name what that unlocks.
	UnlocksDue bool

	checkpoint int
	message    model.Message // the assistant's
}

// A Call is a tool call and how far it has got.
type Call struct {
	model.Call
	// Masked says that a mask stands in it where the model wrote a secret.
	Masked bool
	// Started is its intent, or nil if it never started.
	Started *journal.ToolStarted
	// Effects are those that it, or a call below it, began.
	Effects []string
	// Result is nil until it has ended.
	Result *sdk.Result

	requested bool
	root      string // of a nested call: the model's call that it is below
	seq       uint64 // of its result
}

func (s *State) reply(seq uint64, e journal.LLMCompleted) {
	s.Run.Tokens += e.Usage.Total()
	if e.Usage.Total() == 0 {
		s.Run.Tokens += llm.EstimateReply(e.Text, e.Calls)
	}
	if e.Purpose != "" {
		return
	}
	if s.Phase != Asking {
		s.Step.Malformed = true
		return
	}
	if e.Estimated > 0 && e.Usage.Input > 0 {
		// Bounded, since some servers count only what they had not cached.
		s.Scale, s.Overhead = min(max(float64(e.Usage.Input)/float64(e.Estimated), 0.75), 4), e.Overhead
	}

	s.Turns++
	step := &s.Step
	step.Text, step.Stop, step.Hidden = capText(e.Text), e.Stop, e.Hidden
	step.message = model.Message{Message: sdk.Message{ID: messageID(seq, 0), Role: sdk.RoleAssistant, Text: step.Text}, Native: repairNative(e.Native)}
	for _, c := range e.Calls {
		s.noteCall(c.ID)
		step.Calls = append(step.Calls, Call{Call: c, Masked: slices.Contains(e.Masked, c.ID)})
		step.message.Calls = append(step.message.Calls, repairCall(c))
	}
	if s.Run.cutOff {
		s.Run.Text = capInput(s.Run.Text + step.Text)
	} else if strings.TrimSpace(step.Text) != "" {
		s.Run.Text = step.Text
	}
	s.Run.cutOff = e.Stop == model.StopMaxTokens && len(e.Calls) == 0
	s.Phase = Calling
	s.joinIfAnswered()
}

const maxEffects = 20

// track follows the pipeline's events.
func (s *State) track(seq uint64, data journal.Data) {
	step := &s.Step
	switch e := data.(type) {
	case journal.ToolRequested:
		if c := s.call(e.CallID); c != nil {
			c.requested = true
			break
		}
		nested := Call{Call: model.Call{ID: e.CallID, Name: e.Tool}, requested: true, root: e.ParentID}
		if parent := find(s.Nested, e.ParentID); parent != nil {
			nested.root = parent.root
		}
		s.Nested = append(s.Nested, nested)
	case journal.ToolStarted:
		if c := s.call(e.CallID); c != nil {
			c.Started = &e
			if c.root != "" && !e.ReadOnly {
				s.addEffect(c.root, "a call to "+c.Name)
			}
		}
	case journal.BindingUsed:
		if e.Effect {
			s.addEffect(e.CallID, strings.TrimSpace(e.Operation+" "+e.Target))
		}
	case journal.ToolCompleted:
		s.Nested = slices.DeleteFunc(s.Nested, func(c Call) bool { return c.ID == e.CallID })
		if c := find(step.Calls, e.CallID); c != nil && c.Result == nil && s.Phase == Calling {
			c.Result, c.seq = repairResult(e.Result), seq
			s.joinIfAnswered()
		}
	}
}

func find(calls []Call, id string) *Call {
	if i := slices.IndexFunc(calls, func(c Call) bool { return c.ID == id }); i >= 0 {
		return &calls[i]
	}
	return nil
}

func (s *State) call(id string) *Call {
	if c := find(s.Step.Calls, id); c != nil {
		return c
	}
	return find(s.Nested, id)
}

// Open reports whether a call has yet to end, and whether the log has its request.
func (s *State) Open(id string) (open, requested bool) {
	c := s.call(id)
	return c != nil && c.Result == nil, c != nil && c.requested
}

func (s *State) addEffect(id, effect string) {
	c := s.call(id)
	if c == nil {
		return
	}
	if len(c.Effects) < maxEffects {
		c.Effects = append(c.Effects, effect)
	}
	if c.root != "" && c.root != id {
		s.addEffect(c.root, effect)
	}
}

func (s *State) joinIfAnswered() {
	step := &s.Step
	if slices.ContainsFunc(step.Calls, func(c Call) bool { return c.Result == nil }) {
		return
	}
	// No API takes back a message with nothing in it.
	if len(step.Calls) > 0 || strings.TrimSpace(step.Text) != "" {
		s.Messages = append(s.Messages, step.message)
	}
	for i, c := range step.Calls {
		s.Messages = append(s.Messages, model.Message{Message: sdk.Message{ID: messageID(c.seq, i), Role: sdk.RoleTool, CallID: c.ID, Result: c.Result}})
	}
	s.Phase = Answered
}

// closeStep gives a result to each call of a step that the log has left behind without one.
func (s *State) closeStep(seq uint64) {
	if s.Phase != Calling {
		return
	}
	for i := range s.Step.Calls {
		if c := &s.Step.Calls[i]; c.Result == nil {
			c.Result, c.seq = sdk.ErrorResult(sdk.KindOutcomeUnknown, "the log has no result for this call"), seq
		}
	}
	s.joinIfAnswered()
}
