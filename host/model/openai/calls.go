package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
)

// A callDelta is a piece of a streamed tool call. OpenAI gives each piece the call's index, and the first
// piece also an id and a name. Other servers leave out the index or the id, give every call the same ones, or
// repeat the name in every piece.
type callDelta struct {
	Index    *int            `json:"index"`
	ID       string          `json:"id"`
	Extra    json.RawMessage `json:"extra_content"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
}

// arguments are a call's arguments as text. Most servers send them as JSON inside a string, and some send the
// JSON object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = arguments(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(a))
}

// A call is a tool call that is still being streamed.
type call struct {
	index     *int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

type calls []*call

// add appends a piece to the call that it belongs to, or begins a new call with it. It returns the delta to
// show the host.
func (cs *calls) add(d callDelta) model.Delta {
	i := cs.find(d)
	if i < 0 || (*cs)[i].endedBy(d) {
		i, *cs = len(*cs), append(*cs, &call{index: d.Index})
	}
	c := (*cs)[i]
	c.id, c.name = cmp.Or(c.id, d.ID), cmp.Or(c.name, d.Function.Name)
	c.arguments = append(c.arguments, d.Function.Arguments...)
	if filled(d.Extra) {
		c.extra = d.Extra
	}
	return model.Delta{Kind: model.DeltaArguments, Text: string(d.Function.Arguments), Call: i, Name: c.name}
}

// find returns the position of the latest tool call that the streamed piece d may belong to, or -1.
func (cs calls) find(d callDelta) int {
	latest := -1
	for i, c := range slices.Backward(cs) {
		switch {
		case d.Index != nil && c.index != nil && *d.Index != *c.index:
		case d.ID == "" || d.ID == c.id:
			return i
		case latest < 0:
			latest = i
		}
	}
	return latest
}

// endedBy reports whether the streamed piece d begins a new tool call, though its index is no different from that
// of the call c.
func (c *call) endedBy(d callDelta) bool {
	name := d.Function.Name
	switch {
	case name == "" || c.name == "":
		return false
	case name != c.name, d.ID != "" && c.id != "" && d.ID != c.id:
		return true
	}
	// The streamed piece names the same tool as the call c. It is either a second call to that tool, or more of c
	// from a server that repeats the name.
	more := strings.TrimSpace(string(d.Function.Arguments))
	if d.Index == nil && d.ID == "" && (len(c.arguments) == 0 && more == "" || json.Valid(c.arguments)) {
		return true
	}
	return strings.HasPrefix(more, "{") && json.Valid(c.arguments)
}
