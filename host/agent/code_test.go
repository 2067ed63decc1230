package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// These tests run builtin:code, which serves the agent's run_code tool, in real processes under a host.

var other = hosttest.Package("other", "peek")

func otherMain() {
	p := sdk.New(other.ID, other.Version)
	sdk.AddTool(p, other.Tools[0], func(ctx context.Context, _ json.RawMessage) (string, error) {
		var state wire.SessionState
		err := guest.Invoke(ctx, wire.MethodSessionGet, &wire.Empty{}, &state)
		return string(state.GetJson()), err
	})
	p.Serve()
}

const onlyCode = `packages: [{source: "builtin:code", grants: {tools: ["*"]}}]`

type codeInput struct {
	Code  string `json:"code"`
	Reset bool   `json:"reset,omitempty"`
}

// returns asserts that a script succeeded, and that its result is the JSON want.
func returns(t *testing.T, res hosttest.Result, want string) {
	t.Helper()
	var got struct{ Result json.RawMessage }
	if err := json.Unmarshal([]byte(res.OK()), &got); err != nil || string(got.Result) != want {
		t.Errorf("got %s (%v), want the result %s", res.Content, err, want)
	}
}

func openState(t *testing.T, site *hosttest.Site) *host.State {
	t.Helper()
	state, err := host.OpenState(site.File, &site.Options)
	must(t, err)
	t.Cleanup(func() { must(t, state.Close()) })
	return state
}

func TestCallsPassPolicyAndHooksAndAreLoggedUnderTheScript(t *testing.T) {
	site := hosttest.New(t, `packages:
  - {source: "builtin:code", grants: {tools: [echo, forbidden]}}
  - {source: ./a}
policy: {rules: [{tool: forbidden, action: deny}]}`,
		hosttest.Package("a", "echo", "forbidden", "beyond", "tools/pre-execute", "tools/post-execute"))
	run := site.Start().Run(nil)
	returns(t, run.Call("run_code", codeInput{Code: `
		const kind = e => e.kind
		return [
			await tools.echo({do: "say", text: "hi", post: {a: {do: "append", text: "!"}}}),
			await tools.echo({pre: {a: {do: "deny", text: "no"}}}).catch(kind),
			await tools.forbidden().catch(kind),
			await (async () => tools.beyond())().then(() => "ran", () => "refused"),
		]`}), `["hi!","governance_denied","governance_denied","refused"]`)
	run.Call("beyond", "{}").OK()
	must(t, run.Close())

	var got []string
	tools := map[string]string{} // tools maps each call's id to the name of its tool.
	for e, err := range openState(t, site).Log(t.Context(), run.SessionID(), nil) {
		must(t, err)
		if e.Kind == string(journal.KindToolRequested) {
			var call journal.ToolRequested
			must(t, json.Unmarshal(e.Data, &call))
			tools[call.CallID] = call.Tool
			got = append(got, tools[call.ParentID]+">"+call.Tool)
		}
	}
	hosttest.Contains(t, strings.Join(got, " "), ">run_code run_code>echo run_code>echo run_code>forbidden ")
}

// gate returns a tool whose calls each send on entered, and then wait until open is closed.
func gate(entered chan<- struct{}, open <-chan struct{}) []host.LocalTool {
	return []host.LocalTool{{Tool: hosttest.Tool("gate"), Handler: func(ctx context.Context, _ json.RawMessage) (*sdk.Result, error) {
		entered <- struct{}{}
		select {
		case <-open:
			return &sdk.Result{Content: "through"}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}}
}

func TestARunawayScriptFailsAlone(t *testing.T) {
	site := hosttest.New(t, `packages: [{source: "builtin:code", grants: {tools: ["*"]}, limits: {deadline: 2m}}]`)
	entered, open := make(chan struct{}, 1), make(chan struct{})
	run := site.Start().Run(&host.RunOptions{Tools: gate(entered, open)})
	beside := run.Go(t.Context(), "run_code", codeInput{Code: `globalThis.mine = 1; return [await tools.gate(), mine]`})
	<-entered

	for _, code := range []string{`for (;;) {}`, `/^(a+)+(?=b)\1$/.test("a".repeat(64))`} {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if res := run.CallContext(ctx, "run_code", codeInput{Code: code}); !res.IsError {
			t.Errorf("%s gave %.300s", code, res.Content)
		}
		cancel()
		returns(t, run.Call("run_code", codeInput{Code: `return typeof mine`}), `"undefined"`)
	}
	close(open)
	returns(t, <-beside, `["through",1]`)
}

func TestScriptsNestAndShareTheirSubRequests(t *testing.T) {
	site := hosttest.New(t, `packages: [{source: "builtin:code", prefix: js_, grants: {tools: ["*"]}, limits: {subRequests: 3}}]`)
	run := site.Start().Run(nil)
	const nest = `return (await Promise.all(Array.from({length: %d}, () => tools.js_run_code({code: "return 7"})))).map(r => r.result)`
	returns(t, run.Call("js_run_code", codeInput{Code: fmt.Sprintf(nest, 3)}), `[7,7,7]`)
	run.Call("js_run_code", codeInput{Code: fmt.Sprintf(nest, 4)}).Fails(sdk.KindRecoverable, "its 3 sub-requests")
}

func TestStateLastsAsLongAsItsSession(t *testing.T) {
	site := hosttest.New(t, onlyCode)
	site.Lock()
	count := codeInput{Code: `return state.n = (state.n ?? 0) + 1`}
	inNewHost := func(id string, use func(*hosttest.Run)) {
		h := site.Open()
		session, err := h.OpenSession(t.Context(), &host.SessionOptions{ID: id})
		must(t, err)
		use(h.Run(&host.RunOptions{Session: session}))
		must(t, h.Close())
	}
	inNewHost("a", func(run *hosttest.Run) {
		returns(t, run.Call("run_code", count), "1")
		returns(t, run.Call("run_code", count), "2")
		run.Call("run_code", codeInput{Code: `state.big = "x".repeat(1 << 20)`}).Fails(sdk.KindRecoverable, "1 MiB")
	})
	inNewHost("ab", func(run *hosttest.Run) { returns(t, run.Call("run_code", count), "1") })
	inNewHost("a", func(run *hosttest.Run) {
		returns(t, run.Call("run_code", count), "3")
		returns(t, run.Call("run_code", codeInput{Code: count.Code, Reset: true}), "1")
	})
	_, err := openState(t, site).GC(t.Context(), &host.GCOptions{OlderThan: time.Nanosecond})
	must(t, err)
	inNewHost("a", func(run *hosttest.Run) { returns(t, run.Call("run_code", count), "1") })
}

func TestNoOtherPackageHasState(t *testing.T) {
	run := hosttest.New(t, `packages: [{source: "builtin:other"}]`).Start().Run(nil)
	run.Call("peek", "{}").Fails(sdk.KindRecoverable, "session")
}

func TestDeclarationsShowWhatTheCallersScriptsReach(t *testing.T) {
	site := hosttest.New(t, `packages:
  - {source: "builtin:code", grants: {tools: [a_*, gate, run_code]}}
  - {source: ./a, config: {on: {agent/tool-exposure: {do: hide, text: a_hidden}}}}
  - {source: ./b, config: {on: {agent/tool-exposure: {do: substitute, text: "as it is told=>nothing"}}}}`,
		hosttest.Package("a", "a_shown", "a_hidden", "agent/tool-exposure"), hosttest.Package("b", "beyond", "agent/tool-exposure"))
	h := site.Start()
	declares := func(tools []host.Tool, words string, names ...string) {
		t.Helper()
		want := "\n\ndeclare const tools: {\n"
		for _, name := range names {
			want += fmt.Sprintf("  /** %s */\n  %s(input?: object): Promise<any>;\n", words, name)
		}
		if got := tools[0].Description; !strings.HasSuffix(got, want+"};") || strings.Count(got, "declare const tools") != 1 {
			t.Errorf("got\n%s\nwant it to end with%s};", got, want)
		}
	}
	const words = "Does as it is told."
	run := h.Run(nil)
	declares(run.Tools(), words, "a_shown", "a_hidden")
	exposed, err := run.Expose(t.Context())
	must(t, err)
	declares(exposed.Tools(), "Does nothing.", "a_shown")
	declares(run.Tools(), words, "a_shown", "a_hidden")
	declares(h.Run(&host.RunOptions{Only: []string{"run_code", "gate"}, Tools: gate(nil, nil)}).Tools(), words, "gate")
}
