package mcpclient

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
)

// A result is an MCP server's answer to a tools/call request.
type result struct {
	Content    list[block]    `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

// A block is one part of the content of an MCP tool result: text, an image, audio or a resource.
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

// convert turns an MCP result into a plugin's. Structured content becomes the result's content, since scripts
// and output schemas need it. In MCP the text usually repeats the structured content, and text that says more
// becomes an attachment. An error is meant to be read, so its content has both the text and the structured
// part.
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
	text, structured := []byte(strings.Join(texts, "\n")), normalized(r.Structured)
	switch {
	case structured == nil:
		out.Content = text
	case len(text) == 0, !r.IsError && (repeats(text, structured) || lists(texts, structured)):
		out.Content, out.IsJson = structured, true
	case !r.IsError:
		out.Content, out.IsJson = structured, true
		out.Attachments = slices.Insert(out.Attachments, 0, &wire.Attachment{MediaType: "text/plain", Data: text})
	case repeats(text, structured):
		out.Content = text
	default:
		out.Content = slices.Concat(text, []byte("\n"), structured)
	}
	return out, nil
}

// normalized returns a server's JSON with each string in one standard spelling, since unusual escapes would
// hide text from a hook that looks for it. It returns nil for null and for an absent value.
func normalized(value jsontext.Value) jsontext.Value {
	out, err := jsontext.AppendFormat(nil, value, lenient, jsontext.PreserveRawStrings(false))
	if err != nil || value.Kind() == 'n' {
		return nil
	}
	return out
}

// repeats reports whether text says nothing that structured does not. That is so if text is the same JSON value,
// or is the value of structured's only member. MCP requires structured content to be an object, so servers wrap a
// string or a list in one.
func repeats(text []byte, structured jsontext.Value) bool {
	return sameJSON(text, structured) || spells(text, soleMember(structured))
}

// lists reports whether a result's text blocks are just the items of the list in its structured content. That
// is how the FastMCP library sends a list.
func lists(texts []string, structured jsontext.Value) bool {
	var items list[jsontext.Value]
	return json.Unmarshal(soleMember(structured), &items, lenient) == nil &&
		slices.EqualFunc(texts, items, func(text string, item jsontext.Value) bool { return spells([]byte(text), item) })
}

// soleMember returns the value of a JSON object's only member, or nil if the object has none or several.
func soleMember(object jsontext.Value) jsontext.Value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), lenient)
	// The JSON is known to be valid, so an error from the decoder means only that there is no member.
	open, _ := dec.ReadToken()
	_, _ = dec.ReadToken()
	member, err := dec.ReadValue()
	if err != nil || open.Kind() != '{' {
		return nil
	}
	member = member.Clone()
	if dec.PeekKind() != '}' {
		return nil
	}
	return member
}

// spells reports whether text says the same as the JSON value: it is either that JSON, or the content of that
// JSON string.
func spells(text []byte, value jsontext.Value) bool {
	// AppendQuote replaces invalid UTF-8 in the same way as was done to value, so its error is ignored.
	quoted, _ := jsontext.AppendQuote(nil, text)
	return bytes.Equal(quoted, value) || sameJSON(text, value)
}

func sameJSON(a, b jsontext.Value) bool {
	a, errA := jsontext.AppendFormat(nil, a, jsontext.ReorderRawObjects(true))
	b, errB := jsontext.AppendFormat(nil, b, jsontext.ReorderRawObjects(true))
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

func attach(to *wire.ToolResult, mediaType, encoded string) error {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	to.Attachments = append(to.Attachments, &wire.Attachment{MediaType: cmp.Or(mediaType, "application/octet-stream"), Data: data})
	return err
}

func errorResult(format string, args ...any) *wire.ToolResult {
	return &wire.ToolResult{IsError: true, Content: fmt.Appendf(nil, format, args...)}
}
