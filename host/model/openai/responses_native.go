package openai

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

// The two APIs cannot read each other's reasoning, so each logs it under a name of its own.
const (
	layoutProvider = "openai/responses"
	layoutVersion  = 1
)

// A layout is what must be kept of a reply of the Responses API in order to send it back: its reasoning, with
// empty slots for the messages and calls around it. The API ties reasoning to the items after it by their ids, and
// refuses either without the other. So a reply goes back with all of its reasoning and ids, or with none.
type layout struct {
	Version int `json:"version"`
	// Model names the model that wrote the reply. No other can decrypt its reasoning.
	Model string `json:"model"`
	// Checksum covers the reply's text and calls. It shows whether they have been edited or masked since, in which
	// case the reasoning may still tell what was taken out.
	Checksum uint32 `json:"checksum"`
	Slots    []slot `json:"items"`
}

type slot struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`
	// A message has the length of its text, and a phase, which says whether it is commentary or the final answer.
	Bytes int    `json:"bytes,omitempty"`
	Phase string `json:"phase,omitempty"`
	// OpenAI encrypts reasoning, and servers of open models give it as plain content.
	Encrypted string       `json:"encrypted,omitempty"`
	Summary   []outputPart `json:"summary,omitempty"`
	Content   []outputPart `json:"content,omitempty"`
}

func (s slot) isReasoning() bool { return s.Type == typeReasoning }

// isReference reports whether the slot is reasoning that has only an id, which the API would look for in vain
// among stored responses.
func (s slot) isReference() bool { return s.isReasoning() && s.Encrypted == "" && len(s.Content) == 0 }

func newLayout(name string, reply *model.Reply, items []*streamedItem) layout {
	written := sdk.Message{Text: reply.Text}
	for _, c := range reply.Calls {
		written.Calls = append(written.Calls, sdk.Call{Name: c.Name, Arguments: []byte(c.Arguments)})
	}
	l := layout{Version: layoutVersion, Model: name, Checksum: checksum(written)}
	for _, item := range items {
		s := slot{Type: item.Type, ID: item.ID}
		switch item.Type {
		case typeMessage:
			s.Bytes, s.Phase = len(item.received), item.Phase
		case typeReasoning:
			if item.done {
				s.Encrypted, s.Summary, s.Content = item.Encrypted, item.Summary, item.Content
			}
		case typeCall:
		default:
			continue
		}
		l.Slots = append(l.Slots, s)
	}
	// The API refuses reasoning that no item follows.
	for len(l.Slots) > 0 && l.Slots[len(l.Slots)-1].isReasoning() {
		l.Slots = l.Slots[:len(l.Slots)-1]
	}
	return l
}

// checksum sums a message's text and calls. It goes by the values of the calls' arguments, since the log and
// hooks may write the same JSON in other ways.
func checksum(m sdk.Message) uint32 {
	sum := crc32.NewIEEE()
	fmt.Fprintf(sum, "%q", m.Text)
	for _, c := range m.Calls {
		var value map[string]any
		_ = json.Unmarshal(api.Arguments(c.Arguments), &value) // Only a number beyond float64 fails, and is skipped.
		fmt.Fprintf(sum, "%q%#v", c.Name, value)
	}
	return sum.Sum32()
}

// encode returns the layout in the form that the host logs, or nil if the reply's text and calls say it all.
func (l layout) encode() (*model.Native, error) {
	if !slices.ContainsFunc(l.Slots, slot.isReasoning) && l.phase() == "" {
		return nil, nil
	}
	data, err := json.Marshal(l)
	return &model.Native{Provider: layoutProvider, Data: data}, err
}

// readLayout decodes a message's layout. It returns the zero value if that is unreadable or was not written by
// the named model.
func readLayout(n *model.Native, name string) layout {
	var l layout
	if n == nil || n.Provider != layoutProvider || json.Unmarshal(n.Data, &l) != nil || l.Version != layoutVersion || l.Model != name {
		return layout{}
	}
	return l
}

// phase returns the phase of the reply's last message.
func (l layout) phase() string {
	for _, s := range slices.Backward(l.Slots) {
		if s.Type == typeMessage {
			return s.Phase
		}
	}
	return ""
}

// replay returns the items that stand for one of the assistant's messages in a request to the named model.
func replay(m model.Message, name string) []inputItem {
	var calls []inputItem
	for _, c := range m.Calls {
		calls = append(calls, inputItem{
			Type: typeCall, CallID: api.Word(c.ID, maxID), Name: api.Word(c.Name, maxName), Arguments: string(api.Arguments(c.Arguments)),
		})
	}
	l := readLayout(m.Native, name)
	if len(l.Slots) > 0 && !m.Native.Masked && l.Checksum == checksum(m.Message) {
		if items, ok := l.fill(m.Text, calls); ok {
			return items
		}
	}
	if api.Blank(m.Text) {
		return calls
	}
	return append([]inputItem{plainMessage(sdk.RoleAssistant, m.Text, l.phase())}, calls...)
}

// fill puts a reply's text and calls back into their slots. It reports false if they do not fit.
func (l layout) fill(text string, calls []inputItem) (items []inputItem, ok bool) {
	reasons := slices.ContainsFunc(l.Slots, slot.isReasoning) && !slices.ContainsFunc(l.Slots, slot.isReference)
	for _, s := range l.Slots {
		switch {
		case s.isReasoning() && reasons:
			items = append(items, s.reasoningItem())
		case s.Type == typeCall && len(calls) > 0:
			items, calls = append(items, calls[0]), calls[1:]
			if reasons {
				items[len(items)-1].ID = s.ID
			}
		case s.Type == typeMessage && 0 <= s.Bytes && s.Bytes <= len(text):
			if reasons {
				items = append(items, s.messageItem(text[:s.Bytes]))
			} else if !api.Blank(text[:s.Bytes]) {
				items = append(items, plainMessage(sdk.RoleAssistant, text[:s.Bytes], s.Phase))
			}
			if s.Bytes > 0 {
				text = strings.TrimPrefix(text[s.Bytes:], paragraph)
			}
		}
	}
	return items, text == "" && len(calls) == 0
}

func (s slot) reasoningItem() inputItem {
	item := inputItem{Type: typeReasoning, ID: s.ID, Encrypted: s.Encrypted, Summary: append([]outputPart{}, s.Summary...)}
	if s.Encrypted == "" {
		for _, p := range s.Content {
			item.Content = append(item.Content, inputPart{Type: p.Type, Text: &p.Text})
		}
	}
	return item
}

func (s slot) messageItem(text string) inputItem {
	return inputItem{
		Type: typeMessage, ID: s.ID, Status: "completed", Role: sdk.RoleAssistant, Phase: s.Phase,
		Content: inputContent{{Type: "output_text", Text: &text, Annotations: []struct{}{}}},
	}
}
