package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

type chunk struct {
	Choices []struct {
		Delta struct {
			Content   string      `json:"content"`
			Refusal   string      `json:"refusal"`
			ToolCalls []callDelta `json:"tool_calls"`
			reasoning
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

// A stream assembles a reply from the API's chunks.
type stream struct {
	onDelta                           func(model.Delta)
	text, reasoning, reasoningContent strings.Builder
	details                           []detail
	calls                             calls
	usage                             model.Usage
	finish                            string
	refused                           bool
}

// handle adds a chunk to the reply. It never reports a chunk as the last, since a chunk with the usage may
// follow the one with the finish reason.
func (s *stream) handle(c *chunk) (last bool) {
	if u := c.Usage; u != nil {
		s.usage = model.Usage{Input: u.Prompt, Output: u.Completion, Cached: u.Details.Cached}
	}
	if len(c.Choices) == 0 {
		return false
	}
	d := c.Choices[0].Delta
	s.finish = cmp.Or(c.Choices[0].FinishReason, s.finish)
	s.refused = s.refused || d.Refusal != ""

	s.reasoning.WriteString(d.Reasoning)
	s.reasoningContent.WriteString(d.ReasoningContent)
	s.emit(model.Delta{Kind: model.DeltaThinking, Text: cmp.Or(d.ReasoningContent, d.Reasoning)})
	for _, more := range d.Details {
		if n := len(s.details); more != nil && (n == 0 || !s.details[n-1].absorb(more)) {
			s.details = append(s.details, more)
		}
	}

	s.text.WriteString(d.Content + d.Refusal)
	s.emit(model.Delta{Kind: model.DeltaText, Text: d.Content + d.Refusal})
	for _, more := range d.ToolCalls {
		s.emit(s.calls.add(more))
	}
	return false
}

func (s *stream) emit(d model.Delta) {
	if d.Text != "" {
		s.onDelta(d)
	}
}

func (s *stream) stop() model.Stop {
	switch {
	case s.refused, s.finish == "content_filter":
		return model.StopRefusal
	case s.finish == "length":
		return model.StopMaxTokens
	case s.finish != "" && s.finish != "stop" && s.finish != "tool_calls":
		return model.Stop(s.finish)
	case len(s.calls) > 0: // Some servers give the finish reason "stop" even when the reply has calls.
		return model.StopToolUse
	}
	return model.StopEnd
}

func (s *stream) reply(name string) (*model.Reply, error) {
	reply := &model.Reply{Text: s.text.String(), Stop: s.stop(), Usage: s.usage}
	kept := native{Model: name, reasoning: reasoning{Details: s.details}, Extras: map[int]json.RawMessage{}}
	// reasoning_details holds the same thinking as the fields reasoning and reasoning_content, so those two are
	// kept only when the server sent no details.
	if len(s.details) == 0 {
		kept.Reasoning, kept.ReasoningContent = s.reasoning.String(), s.reasoningContent.String()
	}
	interrupted := reply.Stop != model.StopToolUse || s.finish == ""
	for i, c := range s.calls {
		arguments := string(c.arguments)
		cutOff := api.CutOff(arguments, interrupted && i == len(s.calls)-1)
		reply.Calls = append(reply.Calls, model.Call{ID: c.id, Name: c.name, Arguments: arguments, CutOff: cutOff})
		if c.extra != nil {
			kept.Extras[i] = c.extra
		}
	}
	var err error
	reply.Native, err = kept.encode()
	if err != nil {
		return nil, err
	}
	return reply, nil
}
