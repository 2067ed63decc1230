package mcpclient

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
)

// A server's result is handed to the host in two forms. The original is for an MCP client. Hooks, scripts, models and
// the log know only content and attachments, so those hold all of the original's text and binary data.

// A flattening collects the text and the binary data of a result's blocks.
type flattening struct {
	texts       []string
	attachments []*wire.Attachment
}

// toolResult converts the result of tools/call. Structured content becomes the result's content, since scripts and
// output schemas need it. In MCP the text usually repeats the structured content, and text that says more becomes an
// attachment. An error is meant to be read, so its content has both the text and the structured part.
func toolResult(raw jsontext.Value) (*wire.ToolResult, error) {
	res := objectOf(raw)
	var f flattening
	if err := eachOf(res, "content", f.addBlock); err != nil {
		return nil, malformed("tools/call", err)
	}
	out := f.result(res)
	switch res.get("isError").Kind() {
	case 't':
		out.IsError = true
	case 'f', 0:
	default:
		return nil, malformed("tools/call", "isError is neither true nor false")
	}
	text, structured := out.GetContent(), normalized(res.get("structuredContent"))
	switch {
	case structured == nil:
	case len(text) == 0, !out.IsError && (repeats(text, structured) || lists(f.texts, structured)):
		out.Content, out.IsJson = structured, true
	case !out.IsError:
		out.Content, out.IsJson = structured, true
		out.Attachments = slices.Insert(out.Attachments, 0, &wire.Attachment{MediaType: "text/plain", Data: text})
	case !repeats(text, structured):
		out.Content = slices.Concat(text, []byte("\n"), structured)
	}
	return out, nil
}

// readResult converts the result of resources/read.
func readResult(raw jsontext.Value) (*wire.ToolResult, error) {
	res := objectOf(raw)
	var f flattening
	if err := eachOf(res, "contents", f.addResource); err != nil {
		return nil, malformed("resources/read", err)
	}
	return f.result(res), nil
}

// promptResult converts the result of prompts/get.
func promptResult(raw jsontext.Value) (*wire.ToolResult, error) {
	res := objectOf(raw)
	var f flattening
	if err := eachOf(res, "messages", func(m object) error { return f.addBlock(objectOf(m.get("content"))) }); err != nil {
		return nil, malformed("prompts/get", err)
	}
	return f.result(res), nil
}

// jsonResult converts a result that has no blocks, such as a list of resources. Its content is the original itself.
func jsonResult(raw jsontext.Value) *wire.ToolResult {
	res := objectOf(raw)
	return &wire.ToolResult{Content: normalized(withoutEnvelope(res).encode()), IsJson: true, Mcp: original(res)}
}

// refusalResult converts a JSON-RPC error.
func (a *adapter) refusalResult(refusal *rpcError) *wire.ToolResult {
	e := *refusal
	if e.Code == codeVisitURL && !a.config.Grants.Elicitation {
		e.Code = codeInternal // The client would put the server's question to the user, which takes the grant.
	}
	encoded, _ := json.Marshal(&e, lenient) // The error's data is valid JSON, so nothing can fail.
	return &wire.ToolResult{IsError: true, Content: []byte(e.Error()), Mcp: original(object{{"error", encoded}})}
}

func errorResult(format string, args ...any) *wire.ToolResult {
	return &wire.ToolResult{IsError: true, Content: fmt.Appendf(nil, format, args...)}
}

// original returns a result as a client may be given it. It returns nil if an object has two members of one name,
// since the host and the client might then read different ones.
func original(res object) jsontext.Value {
	encoded := normalized(withoutEnvelope(res).encode())
	return ifTrue(encoded.IsValid(), encoded)
}

// withoutEnvelope drops what the stateless revision adds to every result. That is about the connection to the
// server, and the client has a connection of its own.
func withoutEnvelope(res object) object {
	const serverInfo = metaPrefix + "serverInfo"
	if meta := objectOf(res.get("_meta")); meta.get(serverInfo) != nil {
		res = res.with("_meta", meta.without(serverInfo).encodeOrNil())
	}
	return res.without("resultType")
}

// result returns what has been collected from the blocks of res. A result's own member "error" is dropped, since it
// would pass for a JSON-RPC error.
func (f *flattening) result(res object) *wire.ToolResult {
	return &wire.ToolResult{Content: []byte(strings.Join(f.texts, "\n")), Attachments: f.attachments, Mcp: original(res.without("error"))}
}

// eachOf calls add with each element of the array that is the named member of res.
func eachOf(res object, name string, add func(object) error) error {
	var elements list[jsontext.Value]
	if array := res.get(name); array != nil && json.Unmarshal(array, &elements, lenient) != nil {
		return fmt.Errorf("%s is not an array of at most %d elements", name, maxElements)
	}
	for i, element := range elements {
		if err := add(objectOf(element)); err != nil {
			return fmt.Errorf("part %d of its %s: %w", i+1, name, err)
		}
	}
	return nil
}

func (f *flattening) addBlock(b object) error {
	switch kind := stringOf(b.get("type")); kind {
	case "":
		return errors.New("it is not an object with a type")
	case "text":
		return f.addText(b.get("text"))
	case "image", "audio":
		return f.attach(b.get("mimeType"), b.get("data"))
	case "resource":
		return f.addResource(objectOf(b.get("resource")))
	case "resource_link":
		f.texts = append(f.texts, fmt.Sprintf("[%s](%s)", stringOf(b.get("name")), stringOf(b.get("uri"))))
	default:
		f.texts = append(f.texts, fmt.Sprintf("[content of type %.64q is left out]", kind))
	}
	return nil
}

func (f *flattening) addResource(r object) error {
	text, blob := r.get("text"), r.get("blob")
	if blob == nil {
		return f.addText(text)
	} else if stringOf(text) != "" {
		f.texts = append(f.texts, stringOf(text))
	}
	return f.attach(r.get("mimeType"), blob)
}

func (f *flattening) addText(text jsontext.Value) error {
	if text != nil && text.Kind() != '"' {
		return errors.New("its text is not a string")
	}
	f.texts = append(f.texts, stringOf(text))
	return nil
}

func (f *flattening) attach(declaredType, encoded jsontext.Value) error {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(stringOf(encoded), "=\r\n"))
	if err != nil || encoded != nil && encoded.Kind() != '"' {
		return errors.New("its data is not base64")
	}
	mediaType := stringOf(declaredType)
	if parsed, _, err := mime.ParseMediaType(mediaType); err != nil || !strings.Contains(parsed, "/") {
		mediaType = "application/octet-stream"
	}
	f.attachments = append(f.attachments, &wire.Attachment{MediaType: mediaType, Data: data})
	return nil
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
func soleMember(v jsontext.Value) jsontext.Value {
	if o := objectOf(v); len(o) == 1 {
		return o[0].value
	}
	return nil
}

// spells reports whether text says the same as the JSON value: it is either that JSON, or the content of that
// JSON string.
func spells(text []byte, value jsontext.Value) bool {
	return bytes.Equal(quote(string(text)), value) || sameJSON(text, value)
}
