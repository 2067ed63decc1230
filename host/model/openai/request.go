package openai

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

// A request is the body of a request to Chat Completions.
type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Effort string `json:"reasoning_effort,omitempty"`
	// Only one of the two limits is sent. OpenAI's reasoning models refuse max_tokens, and some other servers
	// ignore max_completion_tokens.
	MaxTokens           int       `json:"max_tokens,omitempty"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitempty"`
	Tools               []tool    `json:"tools,omitempty"`
	Messages            []message `json:"messages"`

	// maySwitch says that the composition leaves the choice of API open.
	maySwitch bool
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type message struct {
	Role       sdk.Role   `json:"role"`
	Content    content    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
}

type toolCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function function        `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type content []part

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	Cache struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
	Thinking *[]part `json:"thinking,omitempty"`
}

// MarshalJSON writes content that is only plain text as one string, the form that every server accepts.
func (c content) MarshalJSON() ([]byte, error) {
	texts := make([]string, len(c))
	for i, p := range c {
		if p != (part{Type: "text", Text: p.Text}) {
			return json.Marshal([]part(c))
		}
		texts[i] = p.Text
	}
	return json.Marshal(strings.Join(texts, "\n\n"))
}

func text(s string) content {
	if api.Blank(s) {
		return nil
	}
	return content{{Type: "text", Text: s}}
}

func (p *provider) newRequest(req *model.Request) *request {
	r := &request{Model: p.name, Stream: true, Effort: p.effortFor(req), MaxTokens: req.MaxTokens, maySwitch: p.api == ""}
	r.StreamOptions.IncludeUsage = true
	if p.chat.IsVendor() || req.Mends.Has(newLimit) {
		r.MaxTokens, r.MaxCompletionTokens = 0, req.MaxTokens
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{"function", describe(t)})
	}
	r.addConversation(api.Messages(req))
	if req.Mends.Has(allReasoning) || slices.ContainsFunc(r.Messages, message.hasReasoningContent) {
		r.fillReasoningContent()
	}
	if !api.Blank(req.System) {
		r.Messages = slices.Insert(r.Messages, 0, message{Role: "system", Content: text(req.System)})
	}
	// Anthropic's models, which routers name "anthropic/...", cache a prompt only up to a cache_control marker in
	// the request. Other models cache without being asked.
	if strings.HasPrefix(p.name, "anthropic/") && req.Purpose == "" {
		for _, m := range []message{r.Messages[0], r.Messages[len(r.Messages)-1]} {
			m.Content[len(m.Content)-1].Cache.Type = "ephemeral"
		}
	}
	return r
}

// addConversation adds messages to the request. It makes sure that the first and the last have content and are
// not the assistant's.
func (r *request) addConversation(messages []model.Message) {
	// Images from tool results wait here, because only a user's message may hold an image, and it must follow
	// the results of all the step's calls.
	var shown content
	for i, m := range messages {
		switch m.Role {
		case sdk.RoleAssistant:
			r.add(r.assistant(m))
		case sdk.RoleTool:
			output, images := result(m.Result)
			id := api.Word(m.CallID, maxID)
			r.add(message{Role: sdk.RoleTool, ToolCallID: id, Content: text(output)})
			for _, url := range images {
				p := part{Type: "image_url"}
				p.Image.URL = url
				shown = append(shown, part{Type: "text", Text: "[An image from the result of tool call " + id + "]"}, p)
			}
			if i+1 == len(messages) || messages[i+1].Role != sdk.RoleTool {
				r.add(message{Role: sdk.RoleUser, Content: shown})
				shown = nil
			}
		default:
			r.add(message{Role: sdk.RoleUser, Content: text(m.Text)})
		}
	}
	if len(r.Messages) == 0 || r.Messages[0].Role != sdk.RoleUser {
		r.Messages = slices.Insert(r.Messages, 0, message{Role: sdk.RoleUser, Content: text(api.NoText)})
	}
	if r.Messages[len(r.Messages)-1].Role == sdk.RoleAssistant {
		r.add(message{Role: sdk.RoleUser, Content: text(api.NoText)})
	}
}

// add appends a message to the request. It leaves out an empty message, and joins two in a row from one
// speaker, since many chat templates require the roles to alternate.
func (r *request) add(m message) {
	if len(m.Content) == 0 && len(m.ToolCalls) == 0 {
		return
	}
	if n := len(r.Messages); n > 0 && m.Role != sdk.RoleTool && r.Messages[n-1].Role == m.Role {
		m.Content = append(r.Messages[n-1].Content, m.Content...)
		r.Messages = r.Messages[:n-1]
	}
	r.Messages = append(r.Messages, m)
}

func (r *request) assistant(m model.Message) message {
	kept := readNative(m.Native, r.Model)
	out := message{Role: sdk.RoleAssistant, Content: text(m.Text), reasoning: kept.reasoning}
	if kept.Thinking != "" && len(out.Content)+len(m.Calls) > 0 {
		out.Content = slices.Insert(out.Content, 0, part{Type: "thinking", Thinking: &[]part{{Type: "text", Text: kept.Thinking}}})
	}
	for i, c := range m.Calls {
		out.ToolCalls = append(out.ToolCalls, toolCall{
			ID: api.Word(c.ID, maxID), Type: "function", Extra: kept.Extras[i],
			Function: function{Name: api.Word(c.Name, maxName), Arguments: string(api.Arguments(c.Arguments))},
		})
	}
	return out
}

func (m message) hasReasoningContent() bool { return m.ReasoningContent != nil }

func (m message) lacksReasoningContent() bool {
	return m.Role == sdk.RoleAssistant && m.ReasoningContent == nil
}

// fillReasoningContent gives an empty reasoning_content to each of the assistant's messages that has none, as after
// a compaction or a change of model. DeepSeek refuses a request in which a message with calls lacks the field.
func (r *request) fillReasoningContent() {
	for i, m := range r.Messages {
		if m.lacksReasoningContent() {
			r.Messages[i].ReasoningContent = new("")
		}
	}
}
