// Package adapt fits conversations and tools to the rules that model APIs share. An API rejects a whole
// request for one bad part, and a part of the history would be sent again at every step.
package adapt

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// Blank reports whether an API would take text to be empty.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// NoText stands in where an API needs the user to have said something.
const NoText = "(empty)"

// Messages returns the conversation of req. If req has no tools, its calls and results become text, since
// some servers refuse them then.
func Messages(req *model.Request) []model.Message {
	if len(req.Tools) > 0 {
		return req.Messages
	}
	out := make([]model.Message, len(req.Messages))
	for i, m := range req.Messages {
		if m.Role == sdk.RoleTool {
			text, _ := Result(m.Result, false)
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

// Arguments returns a call's arguments if they are a JSON object, and otherwise an empty one.
func Arguments(raw json.RawMessage) json.RawMessage {
	if raw = bytes.TrimSpace(raw); json.Valid(raw) && raw[0] == '{' {
		return raw
	}
	return json.RawMessage("{}")
}

// Word returns s if it is 1 to limit letters, digits, '_' and '-', as names and ids must be. Otherwise it
// returns such a word that stands for s alone.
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

// Result returns a result's text, which is never blank, and the images to send with it. The text tells of
// each attachment that is left out.
func Result(res *sdk.Result, withImages bool) (text string, images []sdk.Attachment) {
	var lines []string
	if res == nil {
		res = &sdk.Result{}
	}
	if !Blank(res.Content) {
		lines = append(lines, res.Content)
	}
	for _, a := range res.Attachments {
		if mediaType := imageType(a.Data); withImages && mediaType != "" {
			images = append(images, sdk.Attachment{MediaType: mediaType, Data: a.Data})
		} else if a.IsText() {
			lines = append(lines, string(a.Data))
		} else {
			lines = append(lines, fmt.Sprintf("[An attachment cannot be shown: %.80s, %d bytes]", a.MediaType, len(a.Data)))
		}
	}
	if len(lines) == 0 {
		return "(no text)", images
	}
	return strings.Join(lines, "\n"), images
}

const (
	maxImageBytes = 5 << 20 * 3 / 4 // 5 MiB in base64
	maxImageSide  = 8000
)

// imageType returns what data really is, which APIs check, or "" unless that is an image that they take.
func imageType(data []byte) string {
	var size image.Config
	var err error
	mediaType := http.DetectContentType(data)
	switch mediaType {
	case "image/png":
		size, err = png.DecodeConfig(bytes.NewReader(data))
	case "image/jpeg":
		size, err = jpeg.DecodeConfig(bytes.NewReader(data))
	case "image/gif", "image/webp":
	default:
		return ""
	}
	if err != nil || len(data) > maxImageBytes || max(size.Width, size.Height) > maxImageSide {
		return ""
	}
	return mediaType
}

// CutOff reports whether a call's arguments were cut off. interrupted says that the reply was stopped while
// this call was the last thing in it, so that no arguments do not mean {}. Some servers do not own up to
// that, so arguments that stop in the middle of a value are cut off in any case.
func CutOff(arguments string, interrupted bool) bool {
	err := json.NewDecoder(strings.NewReader(arguments)).Decode(new(json.RawMessage))
	return errors.Is(err, io.ErrUnexpectedEOF) || interrupted && err != nil
}
