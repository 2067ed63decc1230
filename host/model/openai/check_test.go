package openai_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

var word = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check returns why the Chat Completions API, or the strictest chat template, would refuse a request's body.
// It returns nil for a valid one.
func check(body []byte) error {
	var req struct {
		Tools    []any
		Messages []struct {
			Role      string
			Content   json.RawMessage
			ToolCalls []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
			ToolCallID string `json:"tool_call_id"`
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	}
	var open []string
	seen, previous := map[string]bool{}, "system"
	for i, m := range req.Messages {
		ok := (string(m.Content) != `""` || len(m.ToolCalls) > 0) && (m.Role == "user" || !strings.Contains(string(m.Content), "image_url"))
		switch {
		case m.Role == "system":
			ok = ok && i == 0
		case m.Role != "tool":
			ok = ok && len(open) == 0 && m.Role != previous && (previous != "system" || m.Role == "user")
		case len(open) > 0 && open[0] == m.ToolCallID:
			open = open[1:]
		default:
			ok = false
		}
		for _, c := range m.ToolCalls {
			ok = ok && len(req.Tools) > 0 && c.ID != "" && len(c.ID) <= 40 && !seen[c.ID] && word.MatchString(c.Function.Name) &&
				json.Unmarshal([]byte(c.Function.Arguments), new(map[string]any)) == nil
			open, seen[c.ID] = append(open, c.ID), true
		}
		previous = m.Role
		if !ok {
			return fmt.Errorf("message %d is invalid", i)
		}
	}
	if len(open) > 0 || previous != "user" && previous != "tool" {
		return fmt.Errorf("it ends with the %s, and no result for %q", previous, open)
	}
	return nil
}
