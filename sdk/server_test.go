package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

const serveVariable = "SDK_TEST_SERVE"

func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) != "" {
		Example()
		return
	}
	goleak.VerifyTestMain(m)
}

// connect returns a raw connection to p, for tests of the messages that sdktest hides.
func connect(t *testing.T, p *sdk.Plugin, log slog.Handler) *wire.Conn {
	conn, _ := wire.Pipe(nil, (*guest.Plugin)(p).Handler(slog.New(log)))
	t.Cleanup(func() { conn.Close(nil) })
	return conn
}

func toolCall(args string) *wire.ToolCall {
	return &wire.ToolCall{Id: "c1", Name: "tool", Arguments: []byte(args)}
}

func TestServeOutsideAHost(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(cmd.Environ(), serveVariable+"=1")
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "plugin") {
		t.Errorf("got %q, %v; want it to fail and say that it is a plugin", out, err)
	}
}

func TestConfig(t *testing.T) {
	p := withTool(func(ctx context.Context, _ none) ([]int, error) {
		first, err := sdk.Config[map[string]int](ctx)
		before := first["x"]
		clear(first)
		second, _ := sdk.Config[map[string]int](ctx)
		return []int{before, second["x"]}, err
	})
	for _, tc := range []struct {
		config any
		want   string
	}{
		{point{X: 7}, "[7,7]"},
		{"", "[0,0]"}, // An empty string stands for a package with no config.
		{`{"x":"seven"}`, "config: json: "},
	} {
		if got := sdktest.New(t, p, &sdktest.Options{Config: tc.config}).Call("tool", nil); !strings.HasPrefix(got.Content, tc.want) {
			t.Errorf("%v: got %+v, want %s", tc.config, got, tc.want)
		}
	}
}

func TestOutsideAHandler(t *testing.T) {
	if _, err := sdk.Config[point](t.Context()); err == nil {
		t.Error("Config gave no error")
	}
	if got := sdk.OriginOf(t.Context()); got != (sdk.Origin{}) {
		t.Errorf("OriginOf = %+v", got)
	}
	if sdk.Logger(t.Context()) != slog.Default() {
		t.Error("Logger is not the default logger")
	}
}

func TestOnStartPanicIsAnError(t *testing.T) {
	p := returning("", nil)
	p.OnStart(func(context.Context) error { panic("no dictionary") })
	if _, err := sdktest.Start(t, p, nil); err == nil || !strings.Contains(err.Error(), "panic: no dictionary") {
		t.Errorf("got %v, want the panic", err)
	}
}

func TestOrigin(t *testing.T) {
	p := withTool(func(ctx context.Context, _ none) (sdk.Origin, error) { return sdk.OriginOf(ctx), nil })
	call := toolCall(`{}`)
	call.Origin = &wire.Origin{Session: "s", Run: "r", RunType: "subagent", Role: "verify", Step: 3, Generation: "g", Nested: true}
	var reply wire.ToolResult
	if err := connect(t, p, slog.DiscardHandler).Call(t.Context(), wire.MethodTool, call, &reply); err != nil {
		t.Fatal(err)
	}
	if want := `{"Session":"s","Run":"r","RunType":"subagent","Role":"verify","Step":3,"Generation":"g","Speculative":false,"Nested":true}`; string(reply.GetContent()) != want {
		t.Errorf("got %s, want %s", reply.GetContent(), want)
	}
}

func TestStackGoesOnlyToTheLog(t *testing.T) {
	var log strings.Builder
	conn := connect(t, withTool(func(ctx context.Context, _ none) (string, error) {
		sdk.Logger(ctx).Info("about to fail")
		panic("broken")
	}), slog.NewTextHandler(&log, nil))
	var reply wire.ToolResult
	if err := conn.Call(t.Context(), wire.MethodTool, toolCall(`{}`), &reply); err != nil {
		t.Fatal(err)
	}
	if got := string(reply.GetContent()); got != "panic: broken" {
		t.Errorf("the caller got %q", got)
	}
	if got := log.String(); !strings.Contains(got, "about to fail") || !strings.Contains(got, "server_test.go") {
		t.Errorf("the log holds %q, want the message and the stack", got)
	}
}

func TestWaitingCallDelaysNoOtherAndIsCancelled(t *testing.T) {
	waiting := make(chan struct{})
	conn := connect(t, withTool(func(ctx context.Context, in point) (string, error) {
		if in.X == 1 {
			close(waiting)
			<-ctx.Done()
		}
		return "", nil
	}), slog.DiscardHandler)

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- conn.Call(ctx, wire.MethodTool, toolCall(`{"x":1}`), &wire.ToolResult{}) }()
	<-waiting
	if err := conn.Call(t.Context(), wire.MethodTool, toolCall(`{"x":2}`), &wire.ToolResult{}); err != nil {
		t.Error(err)
	}
	cancel()
	abandoned, ok := errors.AsType[*wire.AbandonedError](<-ended)
	if !ok {
		t.Fatal("the waiting call was not abandoned")
	}
	<-abandoned.Settled // The call settles only when the handler has seen the cancellation.
}

func TestUnknownRequests(t *testing.T) {
	conn := connect(t, sdk.New("test", "1.0.0"), slog.DiscardHandler)
	for want, err := range map[string]error{
		`has no tool "tool"`:     conn.Call(t.Context(), wire.MethodTool, toolCall(`{}`), &wire.Empty{}),
		"has no later hook":      conn.Call(t.Context(), wire.MethodHook, &wire.HookCall{Event: "later"}, &wire.Empty{}),
		`unknown method "later"`: conn.Call(t.Context(), "later", &wire.Empty{}, &wire.Empty{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func describe(t *testing.T, p *sdk.Plugin) []byte {
	t.Helper()
	var reply wire.Description
	if err := connect(t, p, slog.DiscardHandler).Call(t.Context(), wire.MethodDescribe, &wire.Empty{}, &reply); err != nil {
		t.Fatal(err)
	}
	return reply.GetReport()
}

// A manifest must match what the SDK reports, so a change to the report would make every author rewrite their manifest.
func TestDescription(t *testing.T) {
	type input struct {
		Text string `json:"text" jsonschema:"What to say."`
		Loud bool   `json:"loud,omitempty"`
	}
	p := sdk.New("test", "1.2.3")
	sdk.AddTool(p, sdk.Tool{Name: "say", Description: "Say it.", ReadOnly: true},
		func(context.Context, input) (string, error) { return "", nil })
	sdk.AddTool(p, sdk.Tool{
		Name: "given", Idempotent: true, Admission: &sdk.Admission{RunTypes: []string{"chat"}},
		InputSchema: json.RawMessage(`{"type":"object","maxProperties":1}`), OutputSchema: json.RawMessage(`true`),
	}, identity[point])
	p.OnPreExecute(func(context.Context, *sdk.PreExecute) error { return nil })
	p.OnPostExecute(func(context.Context, *sdk.PostExecute) error { return nil })

	const text = `{"id": "test", "version": "1.2.3", "hooks": ["tools/post-execute", "tools/pre-execute"], "tools": [
		{"name": "say", "description": "Say it.", "readOnly": true, "inputSchema": {
			"type": "object", "required": ["text"], "additionalProperties": false,
			"properties": {"text": {"type": "string", "description": "What to say."}, "loud": {"type": "boolean"}}}},
		{"name": "given", "idempotent": true, "admission": {"runTypes": ["chat"]},
			"inputSchema": {"type": "object", "maxProperties": 1}, "outputSchema": true}]}`
	report := describe(t, p)
	var got, want any
	if err := errors.Join(json.Unmarshal(report, &got), json.Unmarshal([]byte(text), &want)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", report)
	}
}
