package journal

import (
	"encoding/json"

	"github.com/frockhost/frockhost/sdk"
)

// The types in this file are stored inside the agent's events, so their JSON is part of the log's format.
// Package host/model gives them to providers under the same names, and documents their fields there.

// A Message is a turn of a conversation with a model.
type Message struct {
	sdk.Message
	Native *Native `json:"native,omitempty"`
}

// Native is the part of an assistant's message that only its provider can read, such as signed thinking.
type Native struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
	Masked   bool            `json:"masked,omitempty"`
}

// A Call is a model's request for a tool, as the model sent it.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	CutOff    bool   `json:"cutOff,omitempty"`
	Refused   string `json:"refused,omitzero"`
}

// Stop says why a model's reply ended.
type Stop string

// An ErrorKind classifies a failed request to a model. The host decides by the kind whether to try again.
type ErrorKind string

// A RequestMend is a change to requests that a model's API has turned out to need.
type RequestMend struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Usage counts the tokens of a request to a model.
type Usage struct {
	Input  int `json:"input"`
	Output int `json:"output"`
	Cached int `json:"cached,omitempty"`
}

// Total returns the tokens that count against an agent's token budget.
func (u Usage) Total() int { return u.Input + u.Output }
