package fakeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// A chatBody is a request to the Chat Completions API. Besides OpenAI's rules, it must keep those of the strictest
// chat templates, which local servers apply.
type chatBody struct {
	Model         string
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	Effort              string `json:"reasoning_effort"`
	Tools               []struct{ Function function }
	Messages            []chatMessage

	vendor Vendor
	used   map[string]bool
	open   []string // open lists the calls that have no result yet.
}

type function struct {
	Name, Description string
	Parameters        json.RawMessage
}

func (f function) tool() sdk.Tool {
	return sdk.Tool{Name: f.Name, Description: f.Description, InputSchema: f.Parameters}
}

type chatMessage struct {
	Role    sdk.Role
	Content parts[struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
	}]
	ToolCalls []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
	ToolCallID       string  `json:"tool_call_id"`
	ReasoningContent *string `json:"reasoning_content"`
}

const roleSystem sdk.Role = "system"

var (
	// OpenAI's models differ in what they take, and only their names tell them apart.
	recentModel    = regexp.MustCompile(`^gpt-(5\.6|6)`)
	reasoningModel = regexp.MustCompile(`^(gpt-[56]|o\d)`)
	plainModel     = regexp.MustCompile(`^gpt-[34]`)
)

// openAISettings judges the settings that OpenAI's two APIs share. param is the API's name for the effort.
func openAISettings(name string, stream bool, param, effort string) *Error {
	efforts := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	switch {
	case name == "":
		return invalid("Missing required parameter: 'model'.").at("model", "missing_required_parameter")
	case !stream:
		return invalid("This fake only streams.").at("stream", "invalid_value")
	case effort != "" && plainModel.MatchString(name):
		return invalid("Unsupported parameter: '%s' is not supported with this model.", param).at(param, "unsupported_parameter")
	case effort != "" && !slices.Contains(efforts, effort):
		return invalid("Invalid value: '%s'. Supported values are: '%s'.", effort, strings.Join(efforts, "', '")).at(param, "invalid_value")
	}
	return nil
}

func (b *chatBody) judge(j *judgement) *Error {
	j.seen.MaxTokens, b.vendor, b.used = cmp.Or(b.MaxCompletionTokens, b.MaxTokens), j.Vendor, map[string]bool{}
	var tools []sdk.Tool
	for _, t := range b.Tools {
		tools = append(tools, t.Function.tool())
	}
	if e := cmp.Or(b.settings(), j.openAITools(tools)); e != nil {
		return e
	}
	previous := roleSystem
	for i, m := range b.Messages {
		if e := cmp.Or(b.order(i, previous, m), b.message(j, fmt.Sprintf("messages[%d]", i), m)); e != nil {
			return e
		}
		previous = m.Role
	}
	if len(b.open) > 0 {
		return b.unanswered()
	} else if previous != sdk.RoleUser && previous != sdk.RoleTool {
		return invalid("Expected last role User or Tool for serving but got %s", previous)
	}
	return nil
}

func (b *chatBody) settings() *Error {
	switch {
	case len(b.Tools) > 0 && recentModel.MatchString(b.Model) && b.Effort != "none":
		return invalid("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", b.Model).at("reasoning_effort", "")
	case b.MaxTokens > 0 && reasoningModel.MatchString(b.Model):
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.").at("max_tokens", "unsupported_parameter")
	}
	return openAISettings(b.Model, b.Stream, "reasoning_effort", b.Effort)
}

func (b *chatBody) unanswered() *Error {
	return invalid("An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
		"The following tool_call_ids did not have response messages: %s", strings.Join(b.open, ", ")).at("messages", "")
}

// order judges whether m may be message i, after one of the role previous.
func (b *chatBody) order(i int, previous sdk.Role, m chatMessage) *Error {
	switch at := slices.Index(b.open, m.ToolCallID); {
	case m.Role == roleSystem && i == 0:
	case m.Role == sdk.RoleTool && at < 0:
		return invalid("Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.").at("messages", "")
	case m.Role == sdk.RoleTool:
		b.open = slices.Delete(b.open, at, at+1)
	case len(b.open) > 0:
		return b.unanswered()
	case m.Role == previous, m.Role != sdk.RoleUser && (m.Role != sdk.RoleAssistant || previous == roleSystem):
		return invalid("Conversation roles must alternate user/assistant/user/assistant/...")
	}
	return nil
}

func (b *chatBody) message(j *judgement, path string, m chatMessage) *Error {
	seen := sdk.Message{Role: m.Role, Text: m.Content.Text}
	for _, p := range m.Content.Parts {
		seen.Text += p.Text
		if p.Type != "image_url" {
			continue
		} else if m.Role != sdk.RoleUser {
			return invalid("Invalid '%s'. Image URLs are only allowed for messages with role 'user', but this message with role '%s' contains an image URL.", path, m.Role)
		}
		image, e := j.openAIImage(p.Image.URL)
		if e != nil {
			return e
		}
		// The model finds the image in the result before it, where the other APIs have it.
		if n := len(j.seen.Messages); n > 0 && j.seen.Messages[n-1].Result != nil {
			result := j.seen.Messages[n-1].Result
			result.Attachments = append(result.Attachments, image)
		}
	}
	switch {
	case seen.Text == "" && len(m.Content.Parts) == 0 && len(m.ToolCalls) == 0:
		return invalid("Invalid '%s': a message must have either content or tool_calls, but not none.", path)
	case b.vendor == DeepSeek && len(m.ToolCalls) > 0 && m.ReasoningContent == nil:
		return invalid("The `reasoning_content` in the thinking mode must be passed back to the API.")
	case b.vendor == Groq && m.ReasoningContent != nil:
		return invalid("'%s' : for 'role:assistant' the following must be satisfied[property 'reasoning_content' is unsupported]", path)
	}
	for i, c := range m.ToolCalls {
		seen.Calls = append(seen.Calls, sdk.Call{ID: c.ID, Name: c.Function.Name, Arguments: []byte(c.Function.Arguments)})
		if e := b.call(fmt.Sprintf("%s.tool_calls[%d]", path, i), seen.Calls[i]); e != nil {
			return e
		}
	}
	switch m.Role {
	case roleSystem:
		j.seen.System = seen.Text
	case sdk.RoleTool:
		j.see(sdk.Message{Role: m.Role, CallID: m.ToolCallID, Result: &sdk.Result{Content: seen.Text}})
	default:
		j.see(seen)
	}
	return nil
}

func (b *chatBody) call(path string, c sdk.Call) *Error {
	switch {
	case len(b.Tools) == 0:
		return invalid("Invalid '%s': 'tools' must be defined when a message has tool calls.", path)
	case c.ID == "" || len(c.ID) > 40:
		return badOpenAILength(path+".id", c.ID, 40)
	case b.used[c.ID]:
		return invalid("Invalid parameter: Duplicate value for 'tool_call_id' of '%s'.", c.ID).at(path+".id", "")
	case !word.MatchString(c.Name):
		return badOpenAIName(path + ".function.name")
	case !isObject(c.Arguments):
		return invalid("Invalid '%s.function.arguments': invalid tool call arguments", path)
	}
	b.open, b.used[c.ID] = append(b.open, c.ID), true
	return nil
}

func badOpenAILength(path, s string, limit int) *Error {
	if s == "" {
		return invalid("Invalid '%s': empty string. Expected a string with minimum length 1, but got an empty string instead.", path).at(path, "empty_string")
	}
	return invalid("Invalid '%s': string too long. Expected a string with maximum length %d, but got a string with length %d instead.",
		path, limit, len(s)).at(path, "string_above_max_length")
}
