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
			Content   contentDelta `json:"content"`
			Refusal   string       `json:"refusal"`
			ToolCalls []callDelta  `json:"tool_calls"`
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

// A contentDelta is a piece of a reply's content. Most servers send it as a string. Mistral may send an array of
// parts, in which a part of type "thinking" holds content of its own.
type contentDelta struct{ text, thinking string }

func (c *contentDelta) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Text     string    `json:"text"`
		Thinking plainText `json:"thinking"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text, thinking strings.Builder
	for _, p := range parts {
		text.WriteString(p.Text)
		thinking.WriteString(string(p.Thinking))
	}
	*c = contentDelta{text.String(), thinking.String()}
	return nil
}

// plainText is a string, or the joined texts of an array of parts.
type plainText string

func (t *plainText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var whole outputItem
	err := json.Unmarshal(data, &whole.Content)
	*t = plainText(whole.body())
	return err
}

// A stream assembles a reply from the chunks of Chat Completions.
type stream struct {
	onDelta                                     func(model.Delta)
	text, reasoning, reasoningContent, thinking strings.Builder
	// hasReasoningContent says that a chunk had the field reasoning_content, even an empty one.
	hasReasoningContent bool
	details             []detail
	calls               calls
	usage               model.Usage
	finish              string
	refused             bool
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
	s.thinking.WriteString(d.Content.thinking)
	thought := cmp.Or(d.Reasoning, d.Content.thinking)
	if d.ReasoningContent != nil {
		s.reasoningContent.WriteString(*d.ReasoningContent)
		s.hasReasoningContent, thought = true, cmp.Or(*d.ReasoningContent, thought)
	}
	s.emit(model.Delta{Kind: model.DeltaThinking, Text: thought})
	for _, more := range d.Details {
		if n := len(s.details); more != nil && (n == 0 || !s.details[n-1].absorb(more)) {
			s.details = append(s.details, more)
		}
	}

	s.text.WriteString(d.Content.text + d.Refusal)
	s.emit(model.Delta{Kind: model.DeltaText, Text: d.Content.text + d.Refusal})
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
	kept := native{Model: name, reasoning: reasoning{Details: s.details}, Thinking: s.thinking.String(), Extras: map[int]json.RawMessage{}}
	// reasoning_details holds the same thinking as the fields reasoning and reasoning_content, so those two are
	// kept only when the server sent no details.
	if len(s.details) == 0 {
		kept.Reasoning = s.reasoning.String()
		if s.hasReasoningContent {
			kept.ReasoningContent = new(s.reasoningContent.String())
		}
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

// replyEndingIn returns the reply so far, with a last call that the server refused to pass on.
func (s *stream) replyEndingIn(refused model.Call, name string) (*model.Reply, error) {
	reply, err := s.reply(name)
	if err != nil {
		return nil, err
	}
	reply.Calls, reply.Stop = append(reply.Calls, refused), model.StopToolUse
	return reply, nil
}
