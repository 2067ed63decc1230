package api

// This file fits conversations and results to the rules that model APIs share. An API rejects a whole request
// for one bad part, and a bad part of the history would be sent again at every step.

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// Blank reports whether a model API would treat text as empty.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// NoText is the text to send where a model API requires a user's message and there is none.
const NoText = "(empty)"

// Messages returns the conversation of req. If req offers no tools, earlier tool calls and results are
// rewritten as plain text, since some servers refuse them in such a request.
func Messages(req *model.Request) []model.Message {
	if len(req.Tools) > 0 {
		return req.Messages
	}
	out := make([]model.Message, len(req.Messages))
	for i, m := range req.Messages {
		if m.Role == sdk.RoleTool {
			text, _ := Result(m.Result)
			m = model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: fmt.Sprintf("[Result of tool call %s]\n%s", m.CallID, text)}}
		}
		for _, c := range m.Calls {
			m.Text = strings.TrimSpace(fmt.Sprintf("%s\n[Tool call %s: %s %s]", m.Text, c.ID, c.Name, Arguments(c.Arguments)))
			m.Native = nil
		}
		m.Calls = nil
		out[i] = m
	}
	return out
}

// Arguments returns a call's arguments if they are a JSON object, and otherwise {}.
func Arguments(raw json.RawMessage) json.RawMessage {
	raw = bytes.TrimSpace(raw)
	if json.Valid(raw) && raw[0] == '{' {
		return raw
	}
	return json.RawMessage("{}")
}

// Word returns s if it has 1 to limit letters, digits, '_' and '-', as APIs require of tool names and call
// ids. Otherwise it returns a valid word that ends in a hash of s, so that different inputs stay different.
func Word(s string, limit int) string {
	word := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, s)
	if word == s && s != "" && len(s) <= limit {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%.*s_%x", limit-13, word, sum[:6])
}

// Result returns the text of a tool's result, which is never blank, and the images to send with it. res is from a
// request that [Fit] has returned, so each of its attachments is text or an image that may be sent.
func Result(res *sdk.Result) (text string, images []sdk.Attachment) {
	var lines []string
	if res == nil {
		res = &sdk.Result{}
	}
	if !Blank(res.Content) {
		lines = append(lines, res.Content)
	}
	for _, a := range res.Attachments {
		if a.IsText() {
			lines = append(lines, string(a.Data))
		} else {
			images = append(images, a)
		}
	}
	text = strings.Join(lines, "\n")
	if Blank(text) {
		return "(no text)", images
	}
	return text, images
}

// CutOff reports whether a reply ended before a call's arguments did. interrupted says that the reply was
// stopped early and this call was the last thing in it, in which case empty arguments are cut off and do not
// mean {}. Some servers do not report an early stop, so arguments that end in the middle of a JSON value
// always count as cut off.
func CutOff(arguments string, interrupted bool) bool {
	err := json.NewDecoder(strings.NewReader(arguments)).Decode(new(json.RawMessage))
	return errors.Is(err, io.ErrUnexpectedEOF) || interrupted && err != nil
}
