package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/adapt"
	"github.com/frockhost/frockhost/sdk"
)

const (
	defaultMaxTokens = 16384 // the API needs a limit
	maxWord          = 64
)

type request struct {
	Model     string    `json:"model"`
	MaxTokens int       `json:"max_tokens"`
	Stream    bool      `json:"stream"`
	Tools     []tool    `json:"tools,omitempty"`
	System    []block   `json:"system,omitempty"`
	Messages  []message `json:"messages"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
	Cache       cacheControl    `json:"cache_control,omitzero"`
}

type message struct {
	Role    sdk.Role `json:"role"`
	Content []block  `json:"content"`
}

// The types of block.
const (
	typeText     = "text"
	typeThinking = "thinking"
	typeRedacted = "redacted_thinking"
	typeToolUse  = "tool_use"
)

// A block is a part of a message. Its type says which fields it has.
type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	Thinking  *string `json:"thinking,omitempty"` // must be sent even if empty
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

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
	r := &request{Model: name, MaxTokens: cmp.Or(req.MaxTokens, defaultMaxTokens), Stream: true, System: textBlocks(req.System)}
	for _, t := range req.Tools {
		description, schema := adapt.Tool(t)
		r.Tools = append(r.Tools, tool{Name: t.Name, Description: description, InputSchema: schema})
	}
	for _, m := range adapt.Messages(req) {
		switch m.Role {
		case sdk.RoleAssistant:
			r.add(sdk.RoleAssistant, assistantBlocks(m)...)
		case sdk.RoleTool:
			r.add(sdk.RoleUser, resultBlock(m))
		default:
			r.add(sdk.RoleUser, textBlocks(m.Text)...)
		}
	}
	// The user speaks first and last: models refuse to carry on a message of their own.
	if len(r.Messages) == 0 || r.Messages[0].Role != sdk.RoleUser {
		r.Messages = slices.Insert(r.Messages, 0, message{sdk.RoleUser, textBlocks(adapt.NoText)})
	}
	if r.Messages[len(r.Messages)-1].Role != sdk.RoleUser {
		r.add(sdk.RoleUser, textBlocks(adapt.NoText)...)
	}
	if req.Purpose == "" { // writing to the cache costs extra, and only steps come back to it
		r.markForCache()
	}
	return r
}

// add appends blocks to the conversation, in which the roles take turns and no message is empty.
func (r *request) add(role sdk.Role, blocks ...block) {
	if n := len(r.Messages); n > 0 && r.Messages[n-1].Role == role {
		r.Messages[n-1].Content = append(r.Messages[n-1].Content, blocks...)
	} else if len(blocks) > 0 {
		r.Messages = append(r.Messages, message{role, blocks})
	}
}

// markForCache spends the four marks that a request may have: on the tools, the system prompt, the end of
// this request, and the end of the one before, which the API would not find behind a large batch of calls.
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
	if adapt.Blank(text) {
		return nil
	}
	return []block{{Type: typeText, Text: text}}
}

func assistantBlocks(m model.Message) []block {
	var calls []block
	for _, c := range m.Calls {
		calls = append(calls, block{Type: typeToolUse, ID: adapt.Word(c.ID, maxWord), Name: adapt.Word(c.Name, maxWord), Input: adapt.Arguments(c.Arguments)})
	}
	return readLayout(m.Native).fill(m.Text, calls)
}

func resultBlock(m model.Message) block {
	text, images := adapt.Result(m.Result, true)
	b := block{Type: "tool_result", ToolUseID: adapt.Word(m.CallID, maxWord), Content: textBlocks(text), IsError: m.Result != nil && m.Result.IsError}
	for _, image := range images {
		b.Content = append(b.Content, block{Type: "image", Source: imageSource{"base64", image.MediaType, image.Data}})
	}
	return b
}
