package fakeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// A messagesBody is a request to Anthropic's Messages API.
type messagesBody struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	System    parts[block]
	Tools     []messagesTool
	Messages  []struct {
		Role    sdk.Role
		Content parts[block]
	}
	Thinking struct {
		Type, Display string
		Budget        int `json:"budget_tokens"`
	}
	OutputConfig struct{ Effort string } `json:"output_config"`
	ToolChoice   json.RawMessage         `json:"tool_choice"`
	Cache        json.RawMessage         `json:"cache_control"`

	// seal is a digest of the system prompt, the tools and the messages that have been judged so far, without
	// their thinking and their cache marks. A thinking block's signature covers the seal of all that came before it.
	seal  string
	marks int
	used  map[string]bool
	open  []string // open lists the calls that have no result yet.
}

type messagesTool struct {
	Type, Name, Description string
	Schema                  json.RawMessage `json:"input_schema"`
	Eager                   bool            `json:"eager_input_streaming"`
	Strict                  bool
	Cache                   json.RawMessage `json:"cache_control"`
}

type block struct {
	Type, Text, ID, Name, Signature, Data string
	Thinking                              *string
	Input                                 json.RawMessage
	ToolUseID                             string `json:"tool_use_id"`
	IsError                               bool   `json:"is_error"`
	Content                               parts[block]
	Source                                struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
	Cache json.RawMessage `json:"cache_control"`
}

func (b block) isThinking() bool { return b.Type == "thinking" || b.Type == "redacted_thinking" }

func blocks(c parts[block]) []block {
	if c.Text != "" {
		return []block{{Type: "text", Text: c.Text}}
	}
	return c.Parts
}

func (b *messagesBody) judge(j *judgement) *Error {
	j.seen.MaxTokens, b.used = b.MaxTokens, map[string]bool{}
	if e := cmp.Or(b.settings(), b.preamble(j)); e != nil {
		return e
	}
	for i, m := range b.Messages {
		if m.Role != []sdk.Role{sdk.RoleUser, sdk.RoleAssistant}[i%2] {
			return invalid(`messages: roles must alternate between "user" and "assistant", and the first message must use the "user" role`)
		}
		if e := b.message(j, fmt.Sprintf("messages.%d", i), m.Role, blocks(m.Content)); e != nil {
			return e
		}
		b.absorb(blocks(m.Content))
	}
	switch {
	case len(b.Messages)%2 == 0:
		return invalid("This model does not support assistant message prefill. The conversation must end with a user message.")
	case b.marks > 4:
		return invalid("A maximum of 4 blocks with cache_control may be provided. Found %d.", b.marks)
	}
	return j.anthropicImages()
}

func (b *messagesBody) settings() *Error {
	switch {
	case b.Model == "":
		return invalid("model: Field required")
	case b.MaxTokens <= 0:
		return invalid("max_tokens: Field required")
	case !b.Stream:
		return invalid("stream: This fake only streams.")
	case !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, b.OutputConfig.Effort):
		return invalid("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	case b.Thinking.Type == "enabled" && (b.Thinking.Budget < 1024 || b.Thinking.Budget >= b.MaxTokens):
		return invalid("`max_tokens` must be greater than `thinking.budget_tokens`, which must be at least 1024.")
	}
	return nil
}

// preamble judges the system prompt and the tools, and begins the seal with them.
func (b *messagesBody) preamble(j *judgement) *Error {
	for _, c := range blocks(b.System) {
		if blank(c.Text) {
			return invalid("system: text content blocks must contain non-whitespace text")
		}
		j.seen.System += c.Text
	}
	b.absorb(blocks(b.System))
	for _, t := range b.Tools {
		if e := j.anthropicTool(sdk.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema}); e != nil {
			return e
		}
	}
	for _, t := range slices.SortedFunc(slices.Values(b.Tools), func(x, y messagesTool) int { return strings.Compare(x.Name, y.Name) }) {
		b.countMark(t.Cache)
		t.Cache = nil
		b.seal = sign(b.seal, string(marshal(t)))
	}
	return nil
}

func (b *messagesBody) countMark(mark json.RawMessage) {
	if mark != nil {
		b.marks++
	}
}

// absorb adds blocks to the seal, and counts their cache marks.
func (b *messagesBody) absorb(content []block) {
	for _, c := range content {
		b.countMark(c.Cache)
		if !c.isThinking() {
			b.seal = sign(b.seal, c.Type, c.Text, c.ID, c.Name, string(c.Input), c.ToolUseID, fmt.Sprint(c.IsError), c.Source.Data)
			b.absorb(blocks(c.Content))
		}
	}
}

func (b *messagesBody) message(j *judgement, path string, role sdk.Role, content []block) *Error {
	if len(content) == 0 {
		return invalid("%s: all messages must have non-empty content except for the optional final assistant message", path)
	} else if content[len(content)-1].isThinking() {
		return invalid("%s: The final block in an assistant message cannot be `thinking`.", path)
	}
	m := sdk.Message{Role: role}
	for i, c := range content {
		if role == sdk.RoleUser && c.Type != "tool_result" && len(b.open) > 0 {
			break
		}
		if e := b.block(j, fmt.Sprintf("%s.content.%d", path, i), c, &m); e != nil {
			return e
		}
	}
	if role == sdk.RoleUser && len(b.open) > 0 {
		return invalid("%s: `tool_use` ids were found without `tool_result` blocks immediately after: %s. "+
			"Each `tool_use` block must have a corresponding `tool_result` block in the next message.", path, strings.Join(b.open, ", "))
	}
	if m.Text != "" || len(m.Calls) > 0 {
		j.see(m)
	}
	return nil
}

// block judges a block of the message m, and adds the block's content to m.
func (b *messagesBody) block(j *judgement, path string, c block, m *sdk.Message) (e *Error) {
	switch assistant := m.Role == sdk.RoleAssistant; {
	case c.Type == "text":
		m.Text += c.Text
		return textBlock(c)
	case c.isThinking() && assistant:
		return b.thinking(j, path, c)
	case c.Type == "tool_use" && assistant:
		m.Calls = append(m.Calls, sdk.Call{ID: c.ID, Name: c.Name, Arguments: c.Input})
		return b.toolUse(path, c)
	case c.Type == "tool_result" && !assistant:
		return b.toolResult(j, path, c)
	case c.Type == "image" && !assistant:
		_, e = j.anthropicImage(path, c.Source.MediaType, c.Source.Data)
		return e
	}
	return invalid("%s: Input tag '%s' found using 'type' does not match any of the expected tags", path, c.Type)
}

func textBlock(c block) *Error {
	if blank(c.Text) {
		return invalid("messages: text content blocks must contain non-whitespace text")
	}
	return nil
}

func (b *messagesBody) thinking(j *judgement, path string, c block) *Error {
	switch {
	case c.Type == "redacted_thinking" && !j.signed(c.Data, b.seal):
		return invalid("%s: Invalid `data` in `redacted_thinking` block", path)
	case c.Type == "redacted_thinking":
	case c.Thinking == nil:
		return invalid("%s.thinking.thinking: Field required", path)
	case c.Cache != nil:
		return invalid("%s.thinking.cache_control: Extra inputs are not permitted", path)
	case !j.signed(c.Signature, b.seal, *c.Thinking):
		return invalid("%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", path)
	}
	return nil
}

func (b *messagesBody) toolUse(path string, c block) *Error {
	switch {
	case len(b.Tools) == 0:
		return invalid("Requests which include `tool_use` or `tool_result` blocks must define `tools`.")
	case !word.MatchString(c.ID):
		return invalid("%s.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", path)
	case !word.MatchString(c.Name):
		return invalid("%s.tool_use.name: String should match pattern '%s'", path, word)
	case !isObject(c.Input):
		return invalid("%s.tool_use.input: Input should be a valid dictionary", path)
	case b.used[c.ID]:
		return invalid("%s: `tool_use` ids must be unique", path)
	}
	b.open, b.used[c.ID] = append(b.open, c.ID), true
	return nil
}

func (b *messagesBody) toolResult(j *judgement, path string, c block) *Error {
	at := slices.Index(b.open, c.ToolUseID)
	if at < 0 {
		return invalid("%s: unexpected `tool_use_id` found in `tool_result` blocks: %s. "+
			"Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", path, c.ToolUseID)
	} else if c.IsError && len(blocks(c.Content)) == 0 {
		return invalid("%s.tool_result: content cannot be empty if `is_error` is true", path)
	}
	b.open = slices.Delete(b.open, at, at+1)
	result := &sdk.Result{IsError: c.IsError}
	for i, p := range blocks(c.Content) {
		var e *Error
		switch {
		case p.Type == "text":
			result.Content, e = result.Content+p.Text, textBlock(p)
		case c.IsError:
			e = invalid("%s.tool_result: all content must be type `text` if `is_error` is true", path)
		default:
			var image sdk.Attachment
			image, e = j.anthropicImage(fmt.Sprintf("%s.tool_result.content.%d", path, i), p.Source.MediaType, p.Source.Data)
			result.Attachments = append(result.Attachments, image)
		}
		if e != nil {
			return e
		}
	}
	j.see(sdk.Message{Role: sdk.RoleTool, CallID: c.ToolUseID, Result: result})
	return nil
}
