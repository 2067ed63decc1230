package anthropic_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var word = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

type sentBlock struct {
	Type, Text, ID, Name, Signature string
	Thinking                        *string
	Input                           map[string]any
	ToolUseID                       string `json:"tool_use_id"`
	Content                         []sentBlock
}

func blank(b sentBlock) bool { return b.Type == "text" && strings.TrimSpace(b.Text) == "" }

// check returns why the Messages API would refuse a request's body, or nil if it would accept it.
func check(body []byte) error {
	var req struct {
		MaxTokens int `json:"max_tokens"`
		Tools     []any
		System    []sentBlock
		Messages  []struct {
			Role    string
			Content []sentBlock
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	}
	if req.MaxTokens == 0 || len(req.Messages)%2 == 0 || slices.ContainsFunc(req.System, blank) || bytes.Count(body, []byte("cache_control")) > 4 {
		return errors.New("no limit, no last word of the user's, a blank system prompt, or too many cache marks")
	}
	var open []string
	seen := map[string]bool{}
	for i, m := range req.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 || strings.HasSuffix(m.Content[len(m.Content)-1].Type, "thinking") {
			return fmt.Errorf("message %d is out of turn, is empty or ends in thinking", i)
		}
		for j, b := range m.Content {
			ok := !blank(b) && (m.Role == "assistant" || len(open) == 0)
			switch b.Type {
			case "thinking":
				ok = b.Thinking != nil && b.Signature != ""
			case "tool_use":
				ok = len(req.Tools) > 0 && word.MatchString(b.ID) && word.MatchString(b.Name) && b.Input != nil && !seen[b.ID]
				open, seen[b.ID] = append(open, b.ID), true
			case "tool_result":
				ok = len(open) > 0 && open[0] == b.ToolUseID && len(b.Content) > 0 && !slices.ContainsFunc(b.Content, blank)
				if ok {
					open = open[1:]
				}
			}
			if !ok {
				return fmt.Errorf("block %d of message %d is invalid", j, i)
			}
		}
		if m.Role == "user" && len(open) > 0 {
			return fmt.Errorf("no result for %q", open)
		}
	}
	return nil
}
