package openai

import (
	"bytes"
	"encoding/json"

	"github.com/frockhost/frockhost/host/model"
)

const (
	nativeProvider = "openai"
	nativeVersion  = 1
)

// reasoning is a model's thinking. It goes back in the field that it came in, since servers refuse each other's.
type reasoning struct {
	ReasoningContent string   `json:"reasoning_content,omitempty"` // llama.cpp, DeepSeek
	Reasoning        string   `json:"reasoning,omitempty"`         // Ollama, vLLM, Groq, OpenRouter
	Details          []detail `json:"reasoning_details,omitempty"` // OpenRouter
}

// A detail is a block of reasoning, with whatever fields its model gave it.
type detail map[string]json.RawMessage

// absorb adds a fragment to d if it is more of the same block: a signature holds for the whole text only.
func (d detail) absorb(more detail) bool {
	field := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(d["type"])]
	if field == "" || !bytes.Equal(d["type"], more["type"]) || !bytes.Equal(d["index"], more["index"]) || filled(d["signature"]) {
		return false
	}
	for name, value := range more {
		switch old := d[name]; {
		case !filled(old):
			d[name] = value
		case name == field && filled(value) && old[0] == '"' && value[0] == '"':
			d[name] = append(old[:len(old)-1], value[1:]...)
		}
	}
	return true
}

func filled(value json.RawMessage) bool {
	return len(value) > 0 && string(value) != "null" && string(value) != `""`
}

// native is what a server wants back with a reply's text and calls.
type native struct {
	Version int `json:"version"`
	// Model is the only one that is sent it: a session may move to another server.
	Model string `json:"model"`
	reasoning
	// Extras holds the extra_content of calls, by position. Gemini signs its thinking there.
	Extras map[int]json.RawMessage `json:"extras,omitempty"`
}

// encode returns nil if there is nothing to keep.
func (n native) encode() (*model.Native, error) {
	if n.ReasoningContent == "" && n.Reasoning == "" && len(n.Details) == 0 && len(n.Extras) == 0 {
		return nil, nil
	}
	n.Version = nativeVersion
	data, err := json.Marshal(n)
	return &model.Native{Provider: nativeProvider, Data: data}, err
}

// readNative returns the zero value for what it cannot read, or is not the named model's.
func readNative(n *model.Native, name string) native {
	var kept native
	if n == nil || n.Provider != nativeProvider || json.Unmarshal(n.Data, &kept) != nil || kept.Version != nativeVersion || kept.Model != name {
		return native{}
	}
	if n.Masked {
		kept.Details = nil // they may be signed, which the reasoning's plain text is not
	}
	return kept
}
