package pipeline

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/sdk"
)

// A wrapped server's result reaches its client whole, as [sdk.Result.MCP], but hooks know only content and
// attachments. Nothing may pass a hook unseen, so:
//
//   - The content and the attachments hold the original's text blocks, structured content and binary data.
//   - If the original has anything else, such as a link, annotations or _meta, hooks are also shown the original
//     itself, as a result of its own.
//   - If masking or a hook changes any of these, the original is dropped, and the caller gets what was left.

// plainResult is the shape of an original that says no more than the content and the attachments do.
type plainResult struct {
	Content []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

func isPlain(original []byte) bool {
	var plain plainResult
	if json.Unmarshal(original, &plain, json.RejectUnknownMembers(true)) != nil {
		return false
	}
	for _, block := range plain.Content {
		if block.Type != "text" {
			return false
		}
	}
	return true
}

// unshown returns a result's original as hooks are shown it, or nil if they have seen all that it says. The base64 of
// each attachment is left out, since hooks have seen the attachment, and could take its encoding for a key.
func unshown(res *sdk.Result) []byte {
	if res.MCP == nil || isPlain(res.MCP) {
		return nil
	}
	if !jsontext.Value(res.MCP).IsValid(lenient) {
		return res.MCP // reviewJSON refuses it.
	}
	attached := map[string]bool{}
	for _, a := range res.Attachments {
		attached[base64.StdEncoding.EncodeToString(a.Data)] = true
	}
	var doc bytes.Buffer
	enc := jsontext.NewEncoder(&doc, lenient)
	for token := range tokens(res.MCP) {
		if token.Kind() == '"' && attached[token.String()] {
			token = jsontext.String("")
		}
		_ = enc.WriteToken(token) // The encoder accepts any token that the decoder has.
	}
	return bytes.TrimSpace(doc.Bytes())
}

// tokens yields the tokens of a JSON document, up to its end or its first error.
func tokens(doc []byte) iter.Seq[jsontext.Token] {
	return func(yield func(jsontext.Token) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(doc), lenient)
		for {
			token, err := dec.ReadToken()
			if err != nil || !yield(token) {
				return
			}
		}
	}
}

// lenient accepts the JSON that MCP's own libraries accept.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// plainSpelling returns a copy of a JSON document without needless escapes, which would hide text from a hook that
// looks for it.
func plainSpelling(doc []byte) []byte {
	plain, err := jsontext.AppendFormat(nil, doc, lenient, jsontext.PreserveRawStrings(false))
	if err != nil {
		return bytes.Clone(doc)
	}
	return plain
}

// errUnshowable says that a hook objects to something in a JSON document, and that the objection cannot be worked in.
var errUnshowable = errors.New("a hook objects to it")

// reviewJSON returns what the tools/post-execute hooks leave of a JSON document. A hook that searches text misses
// whatever JSON has to escape, such as the line breaks in a key. So if the document has escapes, hooks also see its
// strings as plain text, and any change to those makes the document unshowable.
func (c *Call) reviewJSON(ctx context.Context, doc []byte) ([]byte, error) {
	res, err := raise(ctx, c, postExecute, &sdk.Result{Content: string(doc), IsJSON: true})
	if err != nil {
		return nil, err
	}
	doc = []byte(res.Content)
	if res.IsError || !jsontext.Value(doc).IsValid(lenient) {
		return nil, errUnshowable
	}
	if !strings.Contains(res.Content, `\`) {
		return doc, nil
	}
	var text strings.Builder
	for token := range tokens(doc) {
		if token.Kind() == '"' {
			text.WriteString(token.String() + "\n")
		}
	}
	res, err = raise(ctx, c, postExecute, &sdk.Result{Content: text.String()})
	if err == nil && (res.IsError || res.Content != text.String()) {
		err = errUnshowable
	}
	return doc, err
}

// reviewOriginal drops a result's original unless the hooks pass it unchanged.
func (c *Call) reviewOriginal(ctx context.Context, res *sdk.Result) error {
	doc := unshown(res)
	if doc == nil {
		return nil
	}
	left, err := c.reviewJSON(ctx, doc)
	if err != nil || !bytes.Equal(left, doc) {
		res.MCP = nil
	}
	if errors.Is(err, errUnshowable) {
		return nil
	}
	return err
}
