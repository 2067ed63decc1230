package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/internal/search"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/sdk"
)

// maxRepeated bounds the bytes of a result that are sent a second time, as structured content, when no output
// schema requires that. Clients limit the size of a message, and the copy doubles it.
const maxRepeated = 4 << 20

// callTool serves a tools/call request. It reports a failure as an error result, which the client's model reads. The
// only protocol errors are for an unknown tool, and those that a wrapped server has sent.
func (x *exchange) callTool(ctx context.Context) (mcp.Result, error) {
	if err := x.claim(ctx); err != nil {
		return present(unserved(ctx, x.name, err), nil), nil
	}
	listed := x.catalog.Load()
	if isPseudoTool(listed.servers, x.name) {
		return nil, invalidParams("there is no tool named %q", x.name)
	}
	res, err := x.callForResult(ctx, x.name, x.claimed)
	if err != nil {
		return nil, invalidParams("%s", res.Content)
	}
	meant := x.name
	if _, known := listed.packageOf[meant]; !known {
		meant, _ = search.Unwrap(x.name, x.claimed)
	}
	if isPseudoTool(listed.servers, meant) { // A search finds the tool for resources, whose server's answer is no tool result.
		res.MCP = nil
	}
	members, err := original(res)
	if err != nil {
		return nil, err
	}
	structured, err := listed.structure(x.name, res, members)
	if err != nil {
		// A client would discard a successful result that breaks the output schema. Sent as an error, its
		// content still reaches the model.
		broken := sdk.ErrorResult(listed.kindOfBroken(x.name),
			"%s ran, but its result fails the check against its output schema: %v. The result:\n%s", x.name, err, res.Content)
		broken.Attachments = res.Attachments
		return present(broken, nil), nil
	}
	if members == nil {
		return present(res, structured), nil
	}
	if !bytes.HasPrefix(members["content"], []byte("[")) { // Clients refuse a result that has no list of blocks.
		members["content"] = encode(contentOf(res))
	}
	if members["structuredContent"] == nil && listed.promised[x.name] != nil && structured != nil {
		members["structuredContent"] = structured // The server sent the promised value as text alone.
	}
	if len(listed.libraries) > 1 {
		x.links.note(listed.packageOf[meant], members.objects("content"))
	}
	whole := x.complete(members)
	if res.IsError {
		whole.Meta = mcp.Meta{MetaErrorKind: res.ErrorKind}
	}
	return whole, nil
}

// present converts a tool's result to MCP's form. structured is its structured content, and may be nil.
func present(res *sdk.Result, structured json.RawMessage) *mcp.CallToolResult {
	out := &mcp.CallToolResult{Content: contentOf(res), IsError: res.IsError}
	if structured != nil {
		out.StructuredContent = structured
	}
	if res.IsError {
		out.Meta = mcp.Meta{MetaErrorKind: res.ErrorKind}
	}
	return out
}

// structure returns a result's structured content, or nil if it has none. The structured content is always the
// text that the hooks left, so it cannot hold anything that they removed. The error says how the result breaks
// the output schema that clients were given. If the result goes out as its server sent it, whole holds that form,
// whose own structured content is checked.
func (c *catalog) structure(tool string, res *sdk.Result, whole object) (json.RawMessage, error) {
	if res.IsError {
		return nil, nil
	}
	compile, promised := c.promised[tool]
	if !promised {
		if res.IsJSON && len(res.Content) <= maxRepeated && strings.HasPrefix(strings.TrimSpace(res.Content), "{") {
			return json.RawMessage(res.Content), nil
		}
		return nil, nil
	}
	output, err := compile()
	if err != nil {
		return nil, err
	}
	content := whole["structuredContent"]
	if content == nil {
		content = []byte(res.Content)
	}
	value, err := schema.Parse(content)
	if err != nil {
		return nil, err
	}
	if err := output.Validate(value); err != nil {
		return nil, err
	}
	return value.JSON(), nil
}

// kindOfBroken returns the kind of error for a result that breaks its output schema. The tool has already run,
// so only an idempotent tool gets provider_failure, which tells the model that a repeat is safe.
func (c *catalog) kindOfBroken(tool string) sdk.ErrorKind {
	if c.tool(tool).repeatable {
		return sdk.KindProviderFailure
	}
	return sdk.KindOutcomeUnknown
}

func contentOf(res *sdk.Result) []mcp.Content {
	var content []mcp.Content
	if res.Content != "" || len(res.Attachments) == 0 {
		content = append(content, &mcp.TextContent{Text: res.Content})
	}
	for i, a := range res.Attachments {
		resource := &mcp.ResourceContents{URI: fmt.Sprintf("frockhost:attachment/%d", i+1), MIMEType: a.MediaType, Blob: a.Data}
		switch kind, _, _ := strings.Cut(a.MediaType, "/"); {
		case len(a.Data) == 0: // The MCP SDK would omit an empty blob's field, which makes the whole result invalid.
			content = append(content, &mcp.TextContent{Text: fmt.Sprintf("(an empty %s attachment)", a.MediaType)})
		case a.IsText():
			content = append(content, &mcp.TextContent{Text: string(a.Data)})
		case kind == "image":
			content = append(content, &mcp.ImageContent{MIMEType: a.MediaType, Data: a.Data})
		case kind == "audio":
			content = append(content, &mcp.AudioContent{MIMEType: a.MediaType, Data: a.Data})
		default:
			content = append(content, &mcp.EmbeddedResource{Resource: resource})
		}
	}
	return content
}
