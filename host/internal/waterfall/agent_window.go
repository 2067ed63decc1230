package waterfall

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// MessageWindow is the event agent/message-window. Hooks see neither a provider's native blocks nor the data of
// attachments. Both are put back afterwards into the messages that have kept their ids.
var MessageWindow = Event[[]model.Message]{
	Name:   manifest.EventMessageWindow,
	Change: windowChange,
	Encode: func(messages []model.Message) ([]byte, error) {
		window := sdk.MessageWindow{Messages: make([]sdk.Message, len(messages))}
		for i, m := range messages {
			window.Messages[i] = withoutData(m.Message)
		}
		return JSON(window)
	},
	Accept: func(before []model.Message, replacement []byte, _ string) ([]model.Message, error) {
		window, err := required[sdk.MessageWindow](replacement, "messages")
		if err != nil {
			return before, err
		}
		originals := make(map[string]*model.Message, len(before))
		for i := range before {
			originals[before[i].ID] = &before[i]
		}
		delete(originals, "")
		after := make([]model.Message, len(window.Messages))
		for i, m := range window.Messages {
			after[i] = restore(m, originals[m.ID])
			delete(originals, m.ID) // If a hook repeats a message, only the first gets the hidden parts back.
		}
		return after, CheckMessages(after)
	},
}

func withoutData(m sdk.Message) sdk.Message {
	if m.Result != nil && len(m.Result.Attachments) > 0 {
		result := *m.Result
		result.Attachments = slices.Clone(result.Attachments)
		for i := range result.Attachments {
			result.Attachments[i].Data = nil
		}
		m.Result = &result
	}
	return m
}

func restore(m sdk.Message, original *model.Message) model.Message {
	out := model.Message{Message: m}
	if original != nil && original.Role == m.Role {
		out.Native = original.Native
	}
	if m.Result == nil {
		return out
	}
	if original != nil && original.Result != nil && len(m.Result.Attachments) == len(original.Result.Attachments) {
		m.Result.Attachments = original.Result.Attachments
	} else {
		m.Result.Attachments = nil
	}
	return out
}

// CheckMessages returns nil if messages are a conversation that every model API accepts.
func CheckMessages(messages []model.Message) error {
	if len(messages) == 0 || messages[0].Role != sdk.RoleUser {
		return errors.New("the messages must begin with the user's")
	}
	var open []sdk.Call
	seen := map[string]bool{}
	for i, m := range messages {
		if err := checkMessage(m.Message, open, seen); err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
		if m.Role == sdk.RoleTool {
			open = open[1:]
		} else {
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %.80q is parted from its result", open[0].ID)
	}
	if messages[len(messages)-1].Role == sdk.RoleAssistant {
		return errors.New("the messages must end with the user's or a tool's")
	}
	return nil
}

func checkMessage(m sdk.Message, open []sdk.Call, seen map[string]bool) error {
	switch {
	case m.Role != sdk.RoleUser && m.Role != sdk.RoleAssistant && m.Role != sdk.RoleTool:
		return fmt.Errorf("unknown role %.80q", m.Role)
	case len(open) > 0 && (m.Role != sdk.RoleTool || m.CallID != open[0].ID):
		return fmt.Errorf("the call %.80q is parted from its result", open[0].ID)
	case len(open) == 0 && m.Role == sdk.RoleTool:
		return fmt.Errorf("the result of %.80q is parted from its call", m.CallID)
	case (m.Role == sdk.RoleTool) != (m.Result != nil):
		return errors.New("a tool's message, and no other, has a result")
	case m.Role != sdk.RoleAssistant && len(m.Calls) > 0:
		return errors.New("only an assistant's message has calls")
	}
	for _, c := range m.Calls {
		if !ValidCallID(c.ID) || seen[c.ID] || !manifest.ValidToolName(c.Name) || jsontext.Value(c.Arguments).Kind() != '{' {
			return fmt.Errorf("the call %.80q needs an id of its own, a tool's name and an object of arguments", c.ID)
		}
		seen[c.ID] = true
	}
	return nil
}

// ValidCallID reports whether every model API accepts id as the id of a call.
func ValidCallID(id string) bool {
	return id != "" && len(id) <= 40 && !slices.ContainsFunc([]byte(id), func(c byte) bool {
		return c != '_' && c != '-' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}
