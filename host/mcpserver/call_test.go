package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

func TestCalls(t *testing.T) {
	h := hosttest.New(t, "packages: [{source: ./a}, {source: ./g}]",
		hosttest.Package("a", "echo"), hosttest.Package("g", testplugin.Pre)).Start().Host
	eachTransport(t, func(t *testing.T, via transport) {
		c := connect(t, via(t, h), nil)
		equal(t, c.InitializeResult().ProtocolVersion, "2025-11-25")
		equal(t, c.call("echo", json.RawMessage(`{"id":9007199254740993}`)).ok(), `{"id":9007199254740993}`)
		equal(t, c.call("echo", json.RawMessage(`null`)).ok(), `{}`)
		c.call("echo", args{Pre: steps{"g": {Do: "deny", Text: "not today"}}}).fails(sdk.KindDenied, "not today")
		c.call("echo", step{Do: "fatal", Text: "broken"}).fails(sdk.KindFatal, "broken")
		for name, hint := range map[string]string{"ecko": "echo", "unlisted": "unlisted"} {
			_, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
			refused(t, err, jsonrpc.CodeInvalidParams, "no tool named", hint)
		}
		_, err := c.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: "2"})
		refused(t, err, jsonrpc.CodeInvalidParams, "cursor")

		first, second, other := c.origin(), c.origin(), connect(t, via(t, h), nil).origin()
		if first.Session != second.Session || first.Run == second.Run || other.Session == first.Session {
			t.Errorf("want a session for each connection and a run for each call: %+v, %+v, %+v", first, second, other)
		}
	})
}

// refused asserts that err is a protocol error with this code, whose message has every part.
func refused(t *testing.T, err error, code int64, parts ...string) {
	t.Helper()
	if failure, ok := errors.AsType[*jsonrpc.Error](err); !ok || failure.Code != code {
		t.Fatalf("got %v, want the error %d", err, code)
	}
	hosttest.Contains(t, err.Error(), parts...)
}

func TestLargeMessages(t *testing.T) {
	h := echoHost(t)
	eachTransport(t, func(t *testing.T, via transport) {
		c := connect(t, via(t, h), nil)
		padded := func(size int) json.RawMessage {
			const frame = `{"do":"size","pad":""}`
			return json.RawMessage(`{"do":"size","pad":"` + strings.Repeat("x", size-len(frame)) + `"}`)
		}
		equal(t, c.call("echo", padded(16<<20)).ok(), strconv.Itoa(16<<20))
		equal(t, len(c.call("echo", step{Do: "say", Text: "x", N: 16 << 20}).ok()), 16<<20)
		c.call("echo", padded(18<<20)).fails(sdk.KindRecoverable, "MiB")
		equal(t, c.call("echo", nil).ok(), "{}")
	})
}

func TestCancellationReachesThePlugin(t *testing.T) {
	h := echoHost(t)
	eachTransport(t, func(t *testing.T, via transport) {
		c := connect(t, via(t, h), nil)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() {
			_, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: step{Do: "wait"}})
			ended <- err
		}()
		pid := c.call("echo", step{Do: "waiting", N: 1}).ok()
		cancel()
		equal(t, errors.Is(receive(t, ended), context.Canceled), true)
		equal(t, c.call("echo", step{Do: "waiting"}).ok(), pid)
	})
}

func TestAsk(t *testing.T) {
	h := hosttest.New(t, onlyA+"\npolicy: {rules: [{tool: echo, action: ask}]}", hosttest.Package("a", "echo")).Start().Host
	eachTransport(t, func(t *testing.T, via transport) {
		questions, answers := make(chan string, 1), make(chan *mcp.ElicitResult, 1)
		c := connect(t, via(t, h), func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			questions <- req.Params.Message
			return <-answers, nil
		})
		const arguments = "{\"id\":9007199254740993,\"path\":\"a\u202eb\"}"
		answers <- approval
		equal(t, c.call("echo", json.RawMessage(arguments)).ok(), arguments)
		hosttest.Contains(t, receive(t, questions), "echo", `"id": 9007199254740993`, `"path": "a\u202eb"`)
		for _, answer := range []*mcp.ElicitResult{
			{Action: "decline"}, {Action: "cancel", Content: approval.Content}, {Action: "perhaps"},
			{Action: "accept"}, {Action: "accept", Content: map[string]any{"approve": false}},
		} {
			answers <- answer
			c.call("echo", nil).fails(sdk.KindDenied, "declined")
			receive(t, questions)
		}
		connect(t, via(t, h), nil).call("echo", nil).fails(sdk.KindDenied, "does not support elicitation")
	})
}

// shapes returns a package whose tools have various output schemas, and answer with the result that their
// arguments spell out.
func shapes() testplugin.Spec {
	spec := hosttest.Package("a", "typed", "list", "plain", "patterned", "reads")
	spec.Mode = testplugin.Raw
	spec.Tools[0].OutputSchema = json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"},"id":{},"pattern":{}},"required":["n"]}`)
	spec.Tools[1].OutputSchema = json.RawMessage(`{"type":"array"}`)
	spec.Tools[3].OutputSchema = json.RawMessage(`{"type":"object","properties":{"s":{"pattern":"^a"}}}`)
	spec.Tools[4].OutputSchema, spec.Tools[4].ReadOnly = spec.Tools[0].OutputSchema, true
	return spec
}

func jsonResult(content string) string {
	return protojson.Format(&wire.ToolResult{Content: []byte(content), IsJson: true})
}

func TestStructuredContent(t *testing.T) {
	c := connect(t, overStdio(t, hosttest.New(t, onlyA, shapes()).Start().Host), nil)
	tools := c.tools()
	hosttest.Contains(t, encode(t, tools[0].OutputSchema), `"required":["n"]`)
	equal(t, tools[1].OutputSchema, nil)
	equal(t, tools[3].OutputSchema, nil)

	for _, tt := range []struct{ tool, content, structured string }{
		{"typed", `{"n":1}`, `{"n":1}`},
		{"list", `[1]`, `null`},
		{"plain", ` {"a":true}`, `{"a":true}`},
		{"plain", `{cut off`, `null`},
	} {
		res := c.call(tt.tool, step{Text: jsonResult(tt.content)})
		equal(t, res.ok(), tt.content)
		equal(t, encode(t, res.StructuredContent), tt.structured)
	}
	for tool, kind := range map[string]sdk.ErrorKind{"typed": sdk.KindOutcomeUnknown, "reads": sdk.KindProviderFailure} {
		c.call(tool, step{Text: jsonResult(`{"n":"one"}`)}).fails(kind, "ran", "output schema", `{"n":"one"}`)
	}
}

func TestRedactedResultStaysASuccess(t *testing.T) {
	redactor := hosttest.Package("r", testplugin.Post)
	redactor.Mode = testplugin.Raw
	c := connect(t, overStdio(t, hosttest.New(t, "packages: [{source: ./a}, {source: ./r}]", shapes(), redactor).Start().Host), nil)
	equal(t, c.tools()[0].OutputSchema, nil)
	for left, structured := range map[string]string{`{"n":"[redacted]"}`: `{"n":"[redacted]"}`, `{"n":[redacted]}`: `null`} {
		res := c.call("typed", args{Step: step{Text: jsonResult(`{"n":4242}`)}, Post: steps{"r": {Do: "result", Text: jsonResult(left)}}})
		equal(t, res.ok(), left)
		equal(t, encode(t, res.StructuredContent), structured)
	}
}

func TestAttachments(t *testing.T) {
	c := connect(t, overStdio(t, hosttest.New(t, onlyA, shapes()).Start().Host), nil)
	res := c.call("plain", step{Text: protojson.Format(&wire.ToolResult{Attachments: []*wire.Attachment{
		{MediaType: "image/png", Data: []byte("png")}, {MediaType: "audio/wav", Data: []byte("wav")},
		{MediaType: "application/pdf", Data: []byte("pdf")}, {MediaType: "text/csv"},
	}})})
	equal(t, encode(t, res.Content), `[{"type":"image","mimeType":"image/png","data":"cG5n"},`+
		`{"type":"audio","mimeType":"audio/wav","data":"d2F2"},`+
		`{"type":"resource","resource":{"uri":"frockhost:attachment/3","mimeType":"application/pdf","blob":"cGRm"}},`+
		`{"type":"text","text":"(an empty text/csv attachment)"}]`)
}

func TestToolList(t *testing.T) {
	spec := hosttest.Package("a", "write", "read", "put", "nightly")
	spec.Tools[1].ReadOnly, spec.Tools[2].Idempotent = true, true
	spec.Tools[3].Admission = &sdk.Admission{RunTypes: []string{"automation"}}
	// The MCP SDK's AddTool panics on this invalid x-mcp-header, and the server must not.
	spec.Tools[0].InputSchema = json.RawMessage(`{"type":"object","additionalProperties":false,"properties":` +
		`{"a/b": true ,"h":{"type":"object","x-mcp-header":"no good","default":{"x":true}},"z":false}}`)
	h := hosttest.New(t, onlyA, spec).Start().Host
	eachTransport(t, func(t *testing.T, via transport) {
		c := connect(t, via(t, h), nil)
		equal(t, c.call("write", nil).ok(), `{"h":{"x":true}}`)
		tools := c.tools()
		// The SDK's client drops the tool "write" from the list, because of its invalid x-mcp-header.
		equal(t, names(tools[len(tools)-2:]), "read put")
		equal(t, *tools[len(tools)-2].Annotations, mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true})
		equal(t, *tools[len(tools)-1].Annotations, mcp.ToolAnnotations{IdempotentHint: true})
	})
	hosttest.Contains(t, converse(t, h, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`),
		`"additionalProperties":false`, `"a/b":{}`, `"default":{"x":true}`, `"z":{"not":{}}`)
}

func names(tools []*mcp.Tool) string {
	var all []string
	for _, tool := range tools {
		all = append(all, tool.Name)
	}
	return strings.Join(all, " ")
}
