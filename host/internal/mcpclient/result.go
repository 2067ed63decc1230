package mcpclient

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
)

// A result is the answer to tools/call.
type result struct {
	Content    list[block]    `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

// A block is one part of a result's content.
type block struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Data      string `json:"data"`
	MediaType string `json:"mimeType"`
	Name      string `json:"name"`
	URI       string `json:"uri"`
	Resource  struct {
		Text      string `json:"text"`
		Blob      string `json:"blob"`
		MediaType string `json:"mimeType"`
	} `json:"resource"`
}

// convert returns the result as a plugin would give it. A result has one content, so that hooks see
// all that a caller does: structured content takes the place of the text, which MCP has repeat it.
func (r *result) convert() (*wire.ToolResult, error) {
	out := &wire.ToolResult{IsError: r.IsError}
	var texts []string
	for i, b := range r.Content {
		var err error
		switch {
		case b.Type == "text":
			texts = append(texts, b.Text)
		case b.Type == "image", b.Type == "audio":
			err = attach(out, b.MediaType, b.Data)
		case b.Type == "resource" && b.Resource.Blob != "":
			err = attach(out, b.Resource.MediaType, b.Resource.Blob)
		case b.Type == "resource":
			texts = append(texts, b.Resource.Text)
		case b.Type == "resource_link":
			texts = append(texts, fmt.Sprintf("[%s](%s)", b.Name, b.URI))
		default:
			texts = append(texts, fmt.Sprintf("[content of type %.64q is left out]", b.Type))
		}
		if err != nil {
			return nil, fmt.Errorf("part %d of its result is not base64: %w", i+1, err)
		}
	}
	out.Content = []byte(strings.Join(texts, "\n"))
	if r.Structured != nil && r.Structured.Kind() != 'n' && (!r.IsError || len(texts) == 0) {
		// One spelling for each string, or a server's escapes would hide text from a hook that looks for it.
		err := r.Structured.Format(lenient, jsontext.PreserveRawStrings(false))
		out.Content, out.IsJson = r.Structured, true
		return out, err
	}
	return out, nil
}

func attach(to *wire.ToolResult, mediaType, encoded string) error {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	to.Attachments = append(to.Attachments, &wire.Attachment{MediaType: cmp.Or(mediaType, "application/octet-stream"), Data: data})
	return err
}

func errorResult(format string, args ...any) *wire.ToolResult {
	return &wire.ToolResult{IsError: true, Content: fmt.Appendf(nil, format, args...)}
}
