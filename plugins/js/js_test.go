package js

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// serve loads a script as a package's bundle, and serves it inside the test's own process.
func serve(t *testing.T, definition string) (*wire.Conn, error) {
	t.Helper()
	conn, _ := wire.Pipe(nil, (&server{log: slog.New(slog.DiscardHandler)}).handle)
	t.Cleanup(func() { conn.Close(nil) })
	bundle := `"use strict"; globalThis.__package = {default: ` + definition + "}"
	return conn, conn.Call(t.Context(), wire.MethodLoad, &wire.Load{Bundle: []byte(bundle)}, &wire.Empty{})
}

const named = `{id: "a", version: "1.0.0", `

func TestMalformedDefinitions(t *testing.T) {
	for definition, want := range map[string]string{
		`undefined`:                          "export default { id,",
		`() => {}`:                           "export default { id,",
		`{version: "1.0.0"}`:                 "id must be a string (got undefined)",
		named + `tool: {}}`:                  `unknown field "tool"; the fields are id,`,
		named + `start: true}`:               "start must be a function (got boolean)",
		named + `tools: []}`:                 "tools must be an object (got array)",
		named + `tools: {t() {}}}`:           "tools.t must be an object (got function)",
		named + `tools: {t: {}}}`:            "tools.t.run must be a function",
		named + `hooks: {"tools/pre"() {}}}`: `unknown event "tools/pre"; the events are agent/`,
		named + `tools: }`:                   "SyntaxError",

		named + `hooks: {"agent/pre-step": 1}}`:                           `hooks["agent/pre-step"] must be a function`,
		named + `tools: {t: {run() {}, readonly: true}}}`:                 `tools.t: unknown field "readonly"`,
		named + `tools: {t: {run() {}, readOnly: "yes"}}}`:                "tools.t: readOnly must be true or false (got string)",
		named + `tools: {t: {run() {}, inputSchema: "{}"}}}`:              "tools.t.inputSchema must be an object",
		named + `tools: {t: {run() {}, admission: {runType: ["chat"]}}}}`: `tools.t: unknown field "runType"`,
	} {
		if _, err := serve(t, definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", definition, err, want)
		}
	}
}

func TestAFailedStartIsAnError(t *testing.T) {
	conn, err := serve(t, named+`async start(ctx) { throw new Error("no " + ctx.config.what) }}`)
	if err == nil {
		err = conn.Call(t.Context(), wire.MethodStart, &wire.Start{Config: []byte(`{"what":"luck"}`)}, &wire.Empty{})
	}
	if err == nil || err.Error() != "no luck" {
		t.Errorf("got %v", err)
	}
}

// A guard that is written wrongly must fail, so that `onFailure: block` refuses the call.
func TestWhatAHookLeaves(t *testing.T) {
	for body, want := range map[string]string{
		``:                    "OUTCOME_UNCHANGED",
		`return 1`:            "OUTCOME_UNCHANGED",
		`ev.deny()`:           `OUTCOME_REPLACED{"denied":true}`,
		`ev.deny = "no"`:      "TypeError",
		`ev.blocked = true`:   `unknown field "blocked"`,
		`ev.denied = "no"`:    "denied must be true or false (got string)",
		`ev.call.name = "ls"`: "may not change the call",
	} {
		conn, err := serve(t, named+`hooks: {"tools/pre-execute"(ev) {`+body+`}}}`)
		if err != nil {
			t.Fatal(err)
		}
		var reply wire.HookReply
		err = conn.Call(t.Context(), wire.MethodHook, &wire.HookCall{
			Event: "tools/pre-execute", Value: []byte(`{"denied":false}`),
			Call: &wire.ToolCall{Name: "rm", Arguments: []byte(`{"n": 12345678901234567891}`)},
		}, &reply)
		got := reply.GetOutcome().String() + string(reply.GetValue())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestProgress(t *testing.T) {
	reports := make(chan *wire.Progress, 2)
	conn, _ := wire.Pipe(func(_ context.Context, req *wire.Request) (proto.Message, error) {
		var report wire.Progress
		reports <- &report
		return &wire.Empty{}, req.Decode(&report)
	}, (&server{log: slog.New(slog.DiscardHandler)}).handle)
	defer conn.Close(nil)
	bundle := `globalThis.__package = {default: ` + named + `tools: {t: {async run(_, ctx) {
		await ctx.progress(1); await ctx.progress(1.5, 2, "thé"); await ctx.progress("half") }}}}}`
	var reply wire.ToolResult
	err := errors.Join(
		conn.Call(t.Context(), wire.MethodLoad, &wire.Load{Bundle: []byte(bundle)}, &wire.Empty{}),
		conn.Call(t.Context(), wire.MethodStart, &wire.Start{Config: []byte("{}")}, &wire.Empty{}),
		conn.Call(t.Context(), wire.MethodTool, &wire.ToolCall{Name: "t", Arguments: []byte("{}")}, &reply))
	if err != nil || len(reports) != 2 || !strings.Contains(string(reply.GetContent()), "done must be a number") {
		t.Fatalf("got %d reports, %s and the error %v", len(reports), reply.GetContent(), err)
	}
	for _, want := range []*wire.Progress{{Done: 1}, {Done: 1.5, Total: 2, Message: []byte("thé")}} {
		if got := <-reports; !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
