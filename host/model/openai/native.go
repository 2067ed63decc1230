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

// reasoning is a model's thinking. It is sent back in the field that it came in, since servers refuse each
// other's fields.
type reasoning struct {
	// llama.cpp and DeepSeek send thinking in reasoning_content. DeepSeek wants the field back even if it is empty.
	ReasoningContent *string `json:"reasoning_content,omitempty"`
	// Ollama, vLLM, Groq and OpenRouter send thinking in reasoning.
	Reasoning string `json:"reasoning,omitempty"`
	// OpenRouter also sends thinking as blocks in reasoning_details.
	Details []detail `json:"reasoning_details,omitempty"`
}

// A detail is one block of OpenRouter's reasoning_details, with whatever fields its model gave it.
type detail map[string]json.RawMessage

// absorb appends the fragment more to d, and reports true, if both are parts of one block. Fragments must be
// joined, because a block's signature is valid only for its whole text.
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

// native is the data that a server wants back with a reply, besides the reply's text and calls.
type native struct {
	Version int `json:"version"`
	// Model names the model that wrote the reply. No other is sent this data, since a session may move to
	// another server.
	Model string `json:"model"`
	reasoning
	// Thinking is the text of the parts of type "thinking" in the reply's content, where Mistral puts it.
	Thinking string `json:"thinking,omitempty"`
	// Extras holds the extra_content of the reply's calls, by position. Gemini puts the signature of its
	// thinking there.
	Extras map[int]json.RawMessage `json:"extras,omitempty"`
}

// encode returns the native data in the form that the host logs, or nil if there is nothing to keep.
func (n native) encode() (*model.Native, error) {
	if n.ReasoningContent == nil && n.Reasoning == "" && n.Thinking == "" && len(n.Details) == 0 && len(n.Extras) == 0 {
		return nil, nil
	}
	n.Version = nativeVersion
	data, err := json.Marshal(n)
	return &model.Native{Provider: nativeProvider, Data: data}, err
}

// readNative decodes a message's native data. It returns the zero value if the data is unreadable or was not
// written by the named model.
func readNative(n *model.Native, name string) native {
	var kept native
	if n == nil || n.Provider != nativeProvider || json.Unmarshal(n.Data, &kept) != nil || kept.Version != nativeVersion || kept.Model != name {
		return native{}
	}
	if n.Masked {
		// Masking a secret has voided any signature in reasoning_details, so those are dropped. The plain
		// reasoning text is never signed, so it stays.
		kept.Details = nil
	}
	return kept
}
