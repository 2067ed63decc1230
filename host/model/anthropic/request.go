package anthropic

import (
	"encoding/json"
	"slices"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

const maxWord = 64

type request struct {
	Model     string    `json:"model"`
	MaxTokens int       `json:"max_tokens"`
	Stream    bool      `json:"stream"`
	Tools     []tool    `json:"tools,omitempty"`
	System    []block   `json:"system,omitempty"`
	Messages  []message `json:"messages"`
	Output    output    `json:"output_config,omitzero"`

	// prefix is a digest of the request, to which the reply's thinking is bound. droppedThinking says that earlier
	// thinking was left out as stale.
	prefix          string
	droppedThinking bool
	size            byteCount // size is that of the system prompt, the tools and the messages.
}

type output struct {
	Effort string `json:"effort"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
	// Eager asks for the arguments as they are written. Otherwise the API holds each value back until it is whole.
	Eager bool         `json:"eager_input_streaming,omitempty"`
	Cache cacheControl `json:"cache_control,omitzero"`
}

type message struct {
	Role    sdk.Role `json:"role"`
	Content []block  `json:"content"`
}

// These are the API's names for the types of content block.
const (
	typeText     = "text"
	typeThinking = "thinking"
	typeRedacted = "redacted_thinking"
	typeToolUse  = "tool_use"
)

// A block is a part of a message in the Messages API. Its Type says which of the other fields it has.
type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	// Thinking is a pointer, because a thinking block must have this field even when it is empty.
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`
	prefix    string  // prefix is the digest of the request that a thinking block answered, if that is known.

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string      `json:"tool_use_id,omitempty"`
	Content   []block     `json:"content,omitempty"`
	IsError   bool        `json:"is_error,omitempty"`
	Source    imageSource `json:"source,omitzero"`

	Cache cacheControl `json:"cache_control,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type cacheControl struct {
	Type string `json:"type"`
}

func newRequest(name string, req *model.Request) *request {
	r := &request{Model: name, Stream: true, System: textBlocks(req.System)}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema})
	}
	for _, m := range api.Messages(req) {
		switch m.Role {
		case sdk.RoleAssistant:
			r.add(sdk.RoleAssistant, assistantBlocks(m)...)
		case sdk.RoleTool:
			r.add(sdk.RoleUser, resultBlock(m))
		default:
			r.add(sdk.RoleUser, textBlocks(m.Text)...)
		}
	}
	// The conversation must begin and end with the user's message, because models refuse to continue a message
	// of their own.
	if len(r.Messages) == 0 || r.Messages[0].Role != sdk.RoleUser {
		r.Messages = slices.Insert(r.Messages, 0, message{sdk.RoleUser, textBlocks(api.NoText)})
	}
	if r.Messages[len(r.Messages)-1].Role != sdk.RoleUser {
		r.add(sdk.RoleUser, textBlocks(api.NoText)...)
	}
	return r
}

// add appends blocks to the conversation. The API wants the roles to alternate and no message to be empty, so
// blocks join the last message if it has the same role.
func (r *request) add(role sdk.Role, blocks ...block) {
	if n := len(r.Messages); n > 0 && r.Messages[n-1].Role == role {
		r.Messages[n-1].Content = append(r.Messages[n-1].Content, blocks...)
	} else if len(blocks) > 0 {
		r.Messages = append(r.Messages, message{role, blocks})
	}
}

// markForCache places the four prompt-cache marks that a request may have: on the tools, on the system prompt,
// at the end of this request, and at the end of the previous one. Without the last mark, the API would not
// find the cached prefix behind a large batch of calls.
func (r *request) markForCache() {
	mark := cacheControl{Type: "ephemeral"}
	if n := len(r.Tools); n > 0 {
		r.Tools[n-1].Cache = mark
	}
	if len(r.System) > 0 {
		r.System[0].Cache = mark
	}
	for _, back := range []int{1, 3} {
		if i := len(r.Messages) - back; i >= 0 {
			content := r.Messages[i].Content
			content[len(content)-1].Cache = mark
		}
	}
}

func textBlocks(text string) []block {
	if api.Blank(text) {
		return nil
	}
	return []block{{Type: typeText, Text: text}}
}

func assistantBlocks(m model.Message) []block {
	var calls []block
	for _, c := range m.Calls {
		calls = append(calls, block{Type: typeToolUse, ID: api.Word(c.ID, maxWord), Name: api.Word(c.Name, maxWord), Input: api.Arguments(c.Arguments)})
	}
	return readLayout(m.Native).fill(m.Text, calls)
}

func resultBlock(m model.Message) block {
	text, images := api.Result(m.Result)
	b := block{Type: "tool_result", ToolUseID: api.Word(m.CallID, maxWord), Content: textBlocks(text), IsError: m.Result != nil && m.Result.IsError}
	for _, image := range images {
		b.Content = append(b.Content, block{Type: "image", Source: imageSource{"base64", image.MediaType, image.Data}})
	}
	return b
}
