package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

type (
	step  = testplugin.Step
	args  = testplugin.Args
	steps = map[string]step
)

const (
	onlyA    = "packages: [{source: ./a}]"
	patience = 30 * time.Second
)

func TestMain(m *testing.M) {
	host.Main(
		host.Builtin{Manifest: []byte(bellManifest), Main: bellMain},
		host.Builtin{Manifest: []byte(greeterManifest), Main: greeterMain},
		host.Builtin{Manifest: hosttest.Manifest(hosttest.Package("striker", testplugin.Post), nil), Main: strikerMain},
	)
	goleak.VerifyTestMain(m)
}

const bellManifest = `{
	"schemaVersion": 1, "id": "bell", "version": "1.0.0", "runtime": {"kind": "go", "entry": "."},
	"permissions": ["notify"], "tools": [{"name": "ring", "inputSchema": {"type": "object"}}]
}`

func bellMain() {
	p := sdk.New("bell", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "ring", InputSchema: json.RawMessage(`{"type": "object"}`)},
		func(ctx context.Context, in step) (string, error) { return "rung", sdk.Notify(ctx, in.Text) })
	p.Serve()
}

// strikerMain is a redactor that knows only a result's content.
func strikerMain() {
	p := sdk.New("striker", "1.0.0")
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		ev.Result.Content = strings.ReplaceAll(ev.Result.Content, "4711", "-")
		return nil
	})
	p.Serve()
}

func echoHost(t *testing.T) *host.Host {
	t.Helper()
	return hosttest.New(t, onlyA, hosttest.Package("a", "echo")).Start().Host
}

// patientHost returns a host with the tool echo, whose deadline is so long that only a cancellation ends a call.
func patientHost(t *testing.T) *hosttest.Host {
	t.Helper()
	return hosttest.New(t, patientA, hosttest.Package("a", "echo")).Start()
}

// A transport serves h until the test ends, and returns the client's side of the connection.
type transport func(t *testing.T, h *host.Host) mcp.Transport

func eachTransport(t *testing.T, test func(*testing.T, transport)) {
	t.Run("stdio", func(t *testing.T) { test(t, overStdio) })
	t.Run("http", func(t *testing.T) { test(t, overHTTP) })
}

func overStdio(t *testing.T, h *host.Host) mcp.Transport {
	near, far := net.Pipe()
	background(t, func(ctx context.Context) error {
		defer far.Close()
		return mcpserver.ServeStdio(ctx, h, far, far, nil)
	})
	return &mcp.IOTransport{Reader: io.NopCloser(near), Writer: near, MaxLineLength: -1}
}

func overHTTP(t *testing.T, h *host.Host) mcp.Transport { return dial(serveHTTP(t, h, nil)) }

func dial(url string) *mcp.StreamableClientTransport {
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: web, MaxRetries: -1, MaxEventSize: -1}
}

var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func serveHTTP(t *testing.T, h *host.Host, opts *mcpserver.HTTPOptions) (url string) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return serveOn(t, h, l, opts)
}

func serveOn(t *testing.T, h *host.Host, l net.Listener, opts *mcpserver.HTTPOptions) (url string) {
	background(t, func(ctx context.Context) error { return mcpserver.ServeHTTP(ctx, h, l, opts) })
	return "http://" + l.Addr().String() + mcpserver.Path
}

// background runs serve on a goroutine, and stops it when the test's later cleanups have run.
func background(t *testing.T, serve func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- serve(ctx) }()
	t.Cleanup(func() {
		stop()
		check(t, receive(t, done))
	})
}

type client struct {
	*mcp.ClientSession
	t       *testing.T
	changes chan struct{}
	notices chan string
}

type elicitor = func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)

const (
	withSessions = "2025-11-25"
	stateless    = "2026-07-28"
)

// approval is the answer of a user who allows a call.
var approval = &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}

func connect(t *testing.T, via mcp.Transport, elicit elicitor) *client {
	t.Helper()
	c := &client{t: t, changes: make(chan struct{}, 100), notices: make(chan string, 100)}
	var err error
	c.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler:     elicit,
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { c.changes <- struct{}{} },
		LoggingMessageHandler: func(_ context.Context, req *mcp.LoggingMessageRequest) {
			c.notices <- fmt.Sprintf("%s %s: %s", req.Params.Level, req.Params.Logger, req.Params.Data)
		},
	}).Connect(context.Background(), via, &mcp.ClientSessionOptions{ProtocolVersion: withSessions})
	check(t, err)
	t.Cleanup(func() { _ = c.Close() }) // Close fails if the server has already ended the session.
	return c
}

func (c *client) tools() []*mcp.Tool {
	c.t.Helper()
	list, err := c.ListTools(c.t.Context(), nil)
	check(c.t, err)
	return list.Tools
}

func (c *client) call(tool string, arguments any) result {
	c.t.Helper()
	res, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	check(c.t, err)
	return result{res, c.t}
}

func (c *client) origin() (origin sdk.Origin) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.call("echo", step{Do: "origin"}).ok()), &origin))
	return origin
}

type result struct {
	*mcp.CallToolResult
	t *testing.T
}

func (r result) text() string { return r.Content[0].(*mcp.TextContent).Text }

func (r result) ok() string {
	r.t.Helper()
	if r.IsError || r.Meta[mcpserver.MetaErrorKind] != nil {
		r.t.Fatalf("the call failed: %v: %s", r.Meta, r.text())
	}
	return r.text()
}

func (r result) fails(kind sdk.ErrorKind, parts ...string) {
	r.t.Helper()
	if !r.IsError || r.Meta[mcpserver.MetaErrorKind] != string(kind) || r.StructuredContent != nil {
		r.t.Fatalf("got %s, want an error of kind %s", encode(r.t, r.CallToolResult), kind)
	}
	hosttest.Contains(r.t, r.text(), parts...)
}

func encode(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	check(t, err)
	return string(data)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
