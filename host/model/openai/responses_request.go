package openai

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

// minOutputTokens is the lowest limit on a reply that the Responses API accepts.
const minOutputTokens = 16

// plainModel matches the names of OpenAI's models that do not reason. They refuse a request for encrypted reasoning,
// and knowing so saves each session a refusal.
var plainModel = regexp.MustCompile(`^(ft:)?(chat)?gpt-[34]`)

// A responseRequest is the body of a request to the Responses API. It holds the whole conversation, and tells the
// API to store none of it.
type responseRequest struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include,omitempty"`
	Reasoning struct {
		Effort  string `json:"effort,omitempty"`
		Summary string `json:"summary,omitempty"`
	} `json:"reasoning,omitzero"`
	MaxTokens    int            `json:"max_output_tokens,omitempty"`
	Tools        []functionTool `json:"tools,omitempty"`
	Instructions string         `json:"instructions,omitempty"`
	Input        []inputItem    `json:"input"`

	toVendor bool
}

type functionTool struct {
	Type string `json:"type"`
	function
	// Strict is always false. If it were left out, the API would make every property of the schema required.
	Strict bool `json:"strict"`
}

// An inputItem is a message, a piece of reasoning, a call or a call's output.
type inputItem struct {
	Type      string       `json:"type"`
	ID        string       `json:"id,omitempty"`
	Status    string       `json:"status,omitempty"`
	Role      sdk.Role     `json:"role,omitempty"`
	Phase     string       `json:"phase,omitempty"`
	Content   inputContent `json:"content,omitempty"`
	Summary   []outputPart `json:"summary,omitzero"`
	Encrypted string       `json:"encrypted_content,omitempty"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Output    inputContent `json:"output,omitempty"`
}

type inputContent []inputPart

type inputPart struct {
	Type        string     `json:"type"`
	Text        *string    `json:"text,omitempty"`
	ImageURL    string     `json:"image_url,omitempty"`
	Annotations []struct{} `json:"annotations,omitzero"`
}

const typeInputText = "input_text"

// MarshalJSON writes content that is one plain text as a string, the form that the API takes from any speaker.
func (c inputContent) MarshalJSON() ([]byte, error) {
	if len(c) == 1 && c[0].Type == typeInputText {
		return json.Marshal(c[0].Text)
	}
	return json.Marshal([]inputPart(c))
}

func plainMessage(role sdk.Role, text, phase string) inputItem {
	return inputItem{Type: typeMessage, Role: role, Phase: phase, Content: inputContent{{Type: typeInputText, Text: &text}}}
}

func (p *provider) newResponseRequest(req *model.Request) *responseRequest {
	r := &responseRequest{Model: p.name, Stream: true, toVendor: p.responses.IsVendor()}
	if !req.Mends.Has(noEncryption) && !plainModel.MatchString(p.name) {
		r.Include = []string{"reasoning.encrypted_content"}
	}
	r.Reasoning.Effort = p.effortFor(req)
	// Only an effort shows that the model reasons, and any other model refuses to sum its reasoning up.
	if r.Reasoning.Effort != "" && r.Reasoning.Effort != "none" && !req.Mends.Has(noSummary) {
		r.Reasoning.Summary = "auto"
	}
	if req.MaxTokens > 0 {
		r.MaxTokens = max(req.MaxTokens, minOutputTokens)
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, functionTool{Type: "function", function: describe(t)})
	}
	if !api.Blank(req.System) {
		r.Instructions = req.System
	}
	r.addConversation(api.Messages(req))
	r.fillPhases()
	return r
}

// addConversation adds messages to the request. It makes sure that the first and the last are not the assistant's.
func (r *responseRequest) addConversation(messages []model.Message) {
	for _, m := range messages {
		switch {
		case m.Role == sdk.RoleTool:
			r.addOutput(m)
		case api.Blank(m.Text) && len(m.Calls) == 0:
		case m.Role == sdk.RoleAssistant:
			r.Input = append(r.Input, replay(m, r.Model)...)
		default:
			r.Input = append(r.Input, plainMessage(sdk.RoleUser, m.Text, ""))
		}
	}
	if len(r.Input) == 0 || r.Input[0].Role != sdk.RoleUser {
		r.Input = slices.Insert(r.Input, 0, plainMessage(sdk.RoleUser, api.NoText, ""))
	}
	if r.Input[len(r.Input)-1].Role == sdk.RoleAssistant {
		r.Input = append(r.Input, plainMessage(sdk.RoleUser, api.NoText, ""))
	}
}

// fillPhases gives a phase to each of the assistant's messages that has lost its own, as in a compaction. A model that
// writes phases does worse without them. Only another message's phase shows that the server knows the field.
func (r *responseRequest) fillPhases() {
	if !slices.ContainsFunc(r.Input, func(item inputItem) bool { return item.Phase != "" }) {
		return
	}
	for i, item := range r.Input {
		switch {
		case item.Role != sdk.RoleAssistant, item.Phase != "", item.ID != "":
		case r.Input[i+1].Type == typeCall: // The last item is never the assistant's.
			r.Input[i].Phase = "commentary"
		default:
			r.Input[i].Phase = "final_answer"
		}
	}
}

func (r *responseRequest) addOutput(m model.Message) {
	text, images := result(m.Result)
	output := inputContent{{Type: typeInputText, Text: &text}}
	for _, url := range images {
		output = append(output, inputPart{Type: "input_image", ImageURL: url})
	}
	r.Input = append(r.Input, inputItem{Type: "function_call_output", CallID: api.Word(m.CallID, maxID), Output: output})
}
