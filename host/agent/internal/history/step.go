package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/search"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Step is the state of the step that is under way or, if none is, of the last one.
type Step struct {
	Text string
	Stop model.Stop
	// Details is what the API said of why the reply ended.
	Details string
	Hidden  []string
	// Calls are the tool calls that the model asked for, in the order of its reply, and as [Meant] gives them.
	Calls []Call
	// Malformed says that an event of the step is unreadable or out of order, so the step must be rolled back.
	Malformed bool
	// SetAside says that messages have been set aside since the step's reply or, before the reply, since its start.
	SetAside bool
	// Checked says that a milestone's phase has been checked in this step. Verdict is the call to the phase's
	// verifier tool, once that call has ended.
	Checked bool
	Verdict *Call
	// UnlocksDue says that a milestone's phase has passed in this step, and that the tools which it unlocks
	// have yet to be logged.
	UnlocksDue bool

	checkpoint int
	// message is the assistant's reply, which joins the conversation when all of its calls have ended.
	message model.Message
}

// A Call is a tool call, with what the log shows of its progress.
type Call struct {
	model.Call
	// Masked says that the model wrote a secret in the call, so the log has a mask in the secret's place.
	Masked bool
	// Started is the event that was logged just before the tool ran. It is nil if the call never started.
	Started *journal.ToolStarted
	// Effects describes the actions with side effects that this call, or a call nested in it, began.
	Effects []string
	// Result is nil until the call has ended.
	Result *sdk.Result

	requested bool
	root      string // root is set for a nested call, and is the id of the outermost call that led to it.
	seq       uint64 // seq is the sequence number of the event with the call's result.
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
		// Scale, the ratio of the provider's token count to the host's estimate, is kept between 0.75 and 4, since
		// some servers count only the input tokens that were not in their cache.
		s.Scale, s.Overhead = min(max(float64(e.Usage.Input)/float64(e.Estimated), 0.75), 4), e.Overhead
	}

	s.Turns++
	step := &s.Step
	step.Text, step.Stop, step.Hidden = capText(e.Text), e.Stop, e.Hidden
	step.Details, step.SetAside = e.Details, false
	step.message = model.Message{Message: sdk.Message{ID: messageID(seq, 0), Role: sdk.RoleAssistant, Text: step.Text}, Native: repairNative(e.Native)}
	for _, c := range e.Calls {
		s.noteCall(c.ID)
		step.Calls = append(step.Calls, Call{Call: Meant(&e, c), Masked: slices.Contains(e.Masked, c.ID)})
		step.message.Calls = append(step.message.Calls, repairCall(c))
	}
	if s.Run.cutOff {
		s.Run.Text = capInput(s.Run.Text + step.Text)
	} else if strings.TrimSpace(step.Text) != "" {
		s.Run.Text = step.Text
	}
	s.trackAnswer(e)
	s.Phase = Calling
	s.joinIfAnswered()
}

// trackAnswer notes whether a step's reply was empty, cut off or refused.
func (s *State) trackAnswer(e journal.LLMCompleted) {
	if llm.IsEmpty(e.Text, e.Calls) {
		s.Run.Empty++
	} else {
		s.Run.Empty, s.Run.cutOff = 0, e.Stop == model.StopMaxTokens && len(e.Calls) == 0
	}
	if e.Stop != model.StopRefusal {
		s.RefusedPrompt = ""
	} else if s.Run.Steps > 1 && s.Run.Goal < len(s.Messages) {
		s.RefusedPrompt = s.Messages[s.Run.Goal].ID
	}
}

// Meant returns the call that c, one of a reply's calls, stands for. That is another call if c is to call_tool. The
// conversation keeps c as it was written, since a model's API may refuse a call to a tool that was not listed. The
// reply says whether call_tool was offered, so a log reads the same whatever the composition says later.
func Meant(reply *journal.LLMCompleted, c model.Call) model.Call {
	if reply.Searching {
		name, arguments := search.Unwrap(c.Name, []byte(c.Arguments))
		c.Name, c.Arguments = name, string(arguments)
	}
	return c
}

const maxEffects = 20

// trackCalls updates the state of tool calls from the events that the pipeline logs.
func (s *State) trackCalls(seq uint64, data journal.Data) {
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
	return cmp.Or(find(s.Step.Calls, id), find(s.Nested, id))
}

// Open reports whether the call with this id has yet to end, and whether its tool_requested event is in the
// log.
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
	// An empty reply is left out of the conversation, since no model API accepts an empty message.
	if len(step.Calls) > 0 || strings.TrimSpace(step.Text) != "" {
		s.Messages = append(s.Messages, step.message)
	}
	for i, c := range step.Calls {
		s.Messages = append(s.Messages, model.Message{Message: sdk.Message{ID: messageID(c.seq, i), Role: sdk.RoleTool, CallID: c.ID, Result: c.Result}})
	}
	s.Phase = Answered
}

// closeStep is called when the log moves on from a step. If calls of that step have no result, closeStep gives
// each an error result, so that the conversation stays valid.
func (s *State) closeStep(seq uint64) {
	if s.Phase != Calling {
		return
	}
	for i := range s.Step.Calls {
		if c := &s.Step.Calls[i]; c.Result == nil {
			c.Result, c.seq = repairResult(nil), seq
		}
	}
	s.joinIfAnswered()
}
