package fakeapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// A responsesBody is a request to OpenAI's Responses API. The fake stores nothing, so it insists on store: false.
type responsesBody struct {
	Model, Instructions string
	Stream              bool
	Store               *bool
	Include             []string
	MaxOutputTokens     *int `json:"max_output_tokens"`
	Reasoning           struct{ Effort, Summary string }
	Input               []item
	Tools               []struct {
		function
		Type   string
		Strict bool
	}
	ToolChoice        json.RawMessage `json:"tool_choice"`
	ParallelToolCalls bool            `json:"parallel_tool_calls"`
	PromptCacheKey    string          `json:"prompt_cache_key"`

	ids  map[string]bool
	open []string // open lists the calls that have no output yet.
}

type item struct {
	Type, ID, Status, Phase string
	Role                    sdk.Role
	Content, Output         parts[itemPart]
	CallID                  string `json:"call_id"`
	Name                    string
	Arguments               *string
	Summary                 []itemPart
	Encrypted               string `json:"encrypted_content"`
}

type itemPart struct {
	Type, Text, Refusal string
	ImageURL            string `json:"image_url"`
}

// An item that follows reasoning has an id that ends in afterReasoning and the id of the reasoning. So the fake can tell
// from an id alone, as the API does, that the reasoning is missing.
const afterReasoning = "_after_"

func (b *responsesBody) encrypts() bool {
	return slices.Contains(b.Include, "reasoning.encrypted_content")
}

func (b *responsesBody) judge(j *judgement) *Error {
	j.seen.System, b.ids = b.Instructions, map[string]bool{}
	if b.MaxOutputTokens != nil {
		j.seen.MaxTokens = *b.MaxOutputTokens
	}
	var tools []sdk.Tool
	for _, t := range b.Tools {
		tools = append(tools, t.tool())
	}
	if e := cmp.Or(b.settings(), j.openAITools(tools)); e != nil {
		return e
	}
	for i := range b.Input {
		if e := b.item(j, i); e != nil {
			return e
		}
	}
	if len(b.open) > 0 {
		return invalid("No tool output found for function call %s.", b.open[0]).at("input", "")
	}
	return nil
}

func (b *responsesBody) settings() *Error {
	switch {
	case b.Store == nil || *b.Store:
		return invalid("Store must be set to false").at("store", "")
	case len(b.Input) == 0:
		return missing("input")
	case b.MaxOutputTokens != nil && *b.MaxOutputTokens < 16:
		return invalid("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got %d instead.",
			*b.MaxOutputTokens).at("max_output_tokens", "integer_below_min_value")
	case b.encrypts() && plainModel.MatchString(b.Model):
		return invalid("Encrypted content is not supported with this model.").at("include", "")
	}
	return openAISettings(b.Model, b.Stream, "reasoning.effort", b.Reasoning.Effort)
}

func missing(path string) *Error {
	return invalid("Missing required parameter: '%s'.", path).at(path, "missing_required_parameter")
}

func (b *responsesBody) item(j *judgement, i int) *Error {
	it, path := b.Input[i], fmt.Sprintf("input[%d]", i)
	kind := cmp.Or(it.Type, "message")
	if _, reasoning, ok := strings.Cut(it.ID, afterReasoning); ok && !b.ids[reasoning] {
		return invalid("Item '%s' of type '%s' was provided without its required 'reasoning' item: '%s'.", it.ID, kind, reasoning).at("input", "")
	} else if it.ID != "" && b.ids[it.ID] {
		return invalid("Duplicate item found with id %s. Remove duplicate items from your input and try again.", it.ID).at("input", "")
	}
	b.ids[it.ID] = true
	switch kind {
	case "message":
		return b.message(j, path, it)
	case "reasoning":
		return b.reasoning(j, path, it, b.Input[i+1:])
	case "function_call":
		return b.call(j, path, it)
	case "function_call_output":
		return b.output(j, path, it)
	}
	return invalid("Invalid value: '%s'.", kind).at(path, "invalid_value")
}

// content judges the parts of a message or of a call's output, which must be of the given types.
func (j *judgement) content(path string, c parts[itemPart], types ...string) (*sdk.Result, *Error) {
	if c.Text == "" && c.Parts == nil {
		return nil, missing(path)
	}
	result := &sdk.Result{Content: c.Text}
	for i, p := range c.Parts {
		result.Content += p.Text + p.Refusal
		if !slices.Contains(types, p.Type) {
			return nil, invalid("Invalid value: '%s'. Supported values are: '%s'.", p.Type, strings.Join(types, "' and '")).at(fmt.Sprintf("%s[%d]", path, i), "invalid_value")
		} else if p.Type == "input_image" {
			image, e := j.openAIImage(p.ImageURL)
			if e != nil {
				return nil, e
			}
			result.Attachments = append(result.Attachments, image)
		}
	}
	return result, nil
}

func (b *responsesBody) message(j *judgement, path string, it item) *Error {
	types := []string{"input_text", "input_image"}
	if it.Role == sdk.RoleAssistant {
		types = []string{"output_text", "refusal"}
	}
	content, e := j.content(path+".content", it.Content, types...)
	switch {
	case e != nil:
		return e
	case it.Role == roleSystem, it.Role == "developer":
		j.seen.System += content.Content
	case it.Role == sdk.RoleUser, it.Role == sdk.RoleAssistant:
		j.see(sdk.Message{Role: it.Role, Text: content.Content})
	default:
		return invalid("Invalid value: '%s'. Supported values are: 'assistant', 'system', 'developer', and 'user'.", it.Role).at(path, "invalid_value")
	}
	return nil
}

func (b *responsesBody) reasoning(j *judgement, path string, it item, rest []item) *Error {
	switch {
	case it.Summary == nil:
		return missing(path + ".summary")
	case it.Encrypted == "":
		return &Error{Status: http.StatusNotFound, Param: "input", Message: fmt.Sprintf("Item with id '%s' not found. Items are not persisted when "+
			"`store` is set to false. Try again with `store` set to true, or remove this item from your input.", it.ID)}
	case !j.signed(it.Encrypted, b.Model):
		return invalid("The encrypted content for item %s could not be verified.", it.ID).at("", "invalid_encrypted_content")
	case len(rest) == 0 || rest[0].Type != "reasoning" && rest[0].Type != "function_call" && rest[0].Role != sdk.RoleAssistant:
		return invalid("Item '%s' of type 'reasoning' was provided without its required following item.", it.ID).at("input", "")
	}
	return nil
}

func (b *responsesBody) call(j *judgement, path string, it item) *Error {
	switch {
	case it.CallID == "" || len(it.CallID) > 64:
		return badOpenAILength(path+".call_id", it.CallID, 64)
	case it.ID != "" && !strings.HasPrefix(it.ID, "fc"):
		return invalid("Invalid '%s.id': '%s'. Expected an ID that begins with 'fc'.", path, it.ID).at(path+".id", "invalid_value")
	case !word.MatchString(it.Name):
		return badOpenAIName(path + ".name")
	case it.Arguments == nil:
		return missing(path + ".arguments")
	}
	b.open = append(b.open, it.CallID)
	if n := len(j.seen.Messages); n == 0 || j.seen.Messages[n-1].Role != sdk.RoleAssistant {
		j.see(sdk.Message{Role: sdk.RoleAssistant})
	}
	last := &j.seen.Messages[len(j.seen.Messages)-1]
	last.Calls = append(last.Calls, sdk.Call{ID: it.CallID, Name: it.Name, Arguments: []byte(*it.Arguments)})
	return nil
}

func (b *responsesBody) output(j *judgement, path string, it item) *Error {
	at := slices.Index(b.open, it.CallID)
	if at < 0 {
		return invalid("No tool call found for function call output with call_id %s.", it.CallID).at("input", "")
	}
	b.open = slices.Delete(b.open, at, at+1)
	result, e := j.content(path+".output", it.Output, "input_text", "input_image")
	j.see(sdk.Message{Role: sdk.RoleTool, CallID: it.CallID, Result: result})
	return e
}
