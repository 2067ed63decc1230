package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// maxRepeated bounds the bytes of a result that are sent a second time, as structured content, when no output
// schema requires that. Clients limit the size of a message, and the copy doubles it.
const maxRepeated = 4 << 20

// call serves a tools/call request. It reports every failure as an error result, which the client's model
// reads, and never as a protocol error. The caller must release the returned ticket, unless it is nil, once
// the answer has been sent.
func (c *conn) call(ctx context.Context, params *mcp.CallToolParamsRaw) (*mcp.CallToolResult, *inflight.Ticket) {
	arguments, ticket, err := c.intake.claim(ctx, c.share, params.Arguments)
	if err != nil {
		return present(unserved(ctx, params.Name, err), nil), nil
	}
	listed := c.catalog.Load()
	res, err := c.execute(inflight.WithTicket(ctx, ticket), params.Name, arguments)
	if err != nil {
		res = unserved(ctx, params.Name, err)
	}
	structured, err := listed.structure(params.Name, res)
	if err != nil {
		// A client would discard a successful result that breaks the output schema. Sent as an error, its
		// content still reaches the model.
		broken := sdk.ErrorResult(listed.kindOfBroken(params.Name),
			"%s ran, but its result fails the check against its output schema: %v. The result:\n%s", params.Name, err, res.Content)
		broken.Attachments = res.Attachments
		res = broken
	}
	return present(res, structured), ticket
}

// unserved returns the error result for a call that err kept from running at all.
func unserved(ctx context.Context, tool string, err error) *sdk.Result {
	if errors.Is(err, host.ErrDraining) || ctx.Err() != nil {
		return sdk.ErrorResult(sdk.KindInterrupt, "%.80s did not run, and is safe to call again: %v", tool, err)
	}
	return sdk.ErrorResult(sdk.KindProviderFailure, "frockhost could not serve the call, and it did not run: %v", err)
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

func (c *conn) execute(ctx context.Context, tool string, arguments json.RawMessage) (*sdk.Result, error) {
	run, err := c.host.Begin(ctx, &host.RunOptions{
		Session: c.session,
		Approve: func(asking context.Context, ask host.Approval) (bool, error) {
			// The request for approval is sent with the context of the client's tools/call request, which makes
			// the MCP SDK put it on that request's HTTP stream.
			ctx, cancel := lifetime.Within(ctx, asking)
			defer cancel()
			return c.approve(ctx, ask)
		},
	})
	if err != nil {
		return nil, err
	}
	defer c.closeRun(run)
	exposed, err := run.Expose(ctx)
	if _, blocked := errors.AsType[*waterfall.BlockedError](err); blocked {
		return sdk.ErrorResult(sdk.KindHookFailed, "%.80s did not run: %v", tool, err), nil
	} else if err != nil {
		return nil, err
	}
	if string(arguments) == "null" {
		arguments = nil
	}
	return exposed.Call(ctx, tool, arguments)
}

// approve asks the client's user to allow a call, and shows the arguments exactly as the tool would get them.
// A client that does not support elicitation returns an error, which denies the call.
func (c *conn) approve(ctx context.Context, ask host.Approval) (bool, error) {
	var arguments bytes.Buffer
	if err := json.Indent(&arguments, ask.Call.Arguments, "", "  "); err != nil {
		return false, err
	}
	answer, err := c.peer.Elicit(ctx, &mcp.ElicitParams{
		Message: fmt.Sprintf("Allow this call to %s? It needs your approval: %s\n\n%s",
			ask.Call.Name, text.Line(ask.Reason), text.Block(arguments.String())),
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`),
	})
	return err == nil && answer.Action == "accept", err
}

// structure returns a result's structured content, or nil if it has none. The structured content is always the
// text that the hooks left, so it cannot hold anything that they removed. The error says how the result breaks
// the output schema that clients were given.
func (c *catalog) structure(tool string, res *sdk.Result) (json.RawMessage, error) {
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
	value, err := schema.Parse([]byte(res.Content))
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
	if slices.ContainsFunc(c.tools, func(t *mcp.Tool) bool { return t.Name == tool && t.Annotations.IdempotentHint }) {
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
