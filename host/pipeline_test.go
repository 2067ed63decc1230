package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func TestAdmission(t *testing.T) {
	t.Parallel()
	a := hosttest.Package("a", "open", "chat", "review")
	a.Tools[1].Admission = &sdk.Admission{RunTypes: []string{"chat"}}
	a.Tools[2].Admission = &sdk.Admission{RunTypes: []string{"subagent"}, SubagentRoles: []string{"reviewer"}}
	h := hosttest.New(t, onlyA, a).Start()

	for _, tt := range []struct {
		opts *host.RunOptions
		want []string
	}{
		{nil, []string{"open", "chat"}},
		{&host.RunOptions{Type: host.RunAutomation}, []string{"open"}},
		{&host.RunOptions{Type: host.RunSubagent, Role: "reviewer"}, []string{"open", "review"}},
		{&host.RunOptions{Type: host.RunSubagent, Role: "writer"}, []string{"open"}},
	} {
		run := h.Run(tt.opts)
		var listed []string
		for _, tool := range run.Tools() {
			listed = append(listed, tool.Name)
		}
		if !slices.Equal(listed, tt.want) {
			t.Errorf("%+v lists %q, want %q", tt.opts, listed, tt.want)
		}
		for _, tool := range a.Tools {
			if res := run.Call(tool.Name, ""); slices.Contains(tt.want, tool.Name) {
				res.Is("{}")
			} else {
				res.Fails(sdk.KindDenied, "does not admit")
			}
		}
	}

	run := h.Run(nil)
	run.Call("opem", "").Fails(sdk.KindRecoverable, `did you mean "open"`)
	run.Call("reviex", "").Fails(sdk.KindRecoverable, "no tool named")
	if _, err := h.Begin(t.Context(), &host.RunOptions{Type: "cron"}); err == nil {
		t.Error("an unknown run type was accepted")
	}
}

func TestEveryStageSeesTheRepairedArguments(t *testing.T) {
	t.Parallel()
	a := hosttest.Package("a", "search", post)
	a.Tools[0].InputSchema = []byte(`{"type": "object", "required": ["limit"], "properties": {
		"limit": {"type": "integer"}, "id": {"type": "integer"}, "exact": {"type": "boolean"},
		"tags": {"type": "array", "items": {"type": "string"}}, "order": {"type": "string", "default": "new"}}}`)
	s := hosttest.New(t, `
packages: [{source: ./a, config: {post: {do: add-arguments}}}, {source: ./guard}]
policy: {rules: [{tool: search, action: ask, args: {properties: {limit: {type: integer, maximum: 50}}}}]}`,
		a, hosttest.Package("guard", pre))
	var approved string
	run := s.Start().Run(&host.RunOptions{Approve: func(_ context.Context, a host.Approval) (bool, error) {
		approved = string(a.Call.Arguments)
		clear(a.Call.Arguments) // The approver's edit of the arguments must not reach the tool.
		return true, nil
	}})

	const (
		loose    = `{"limit":"42","id":"9007199254740993","exact":"true","tags":"go"`
		repaired = `{"limit":42,"id":9007199254740993,"exact":true,"tags":["go"]`
		deny     = `,"pre":{"guard":{"do":"deny-arguments"}}`
		want     = repaired + `,"order":"new"}`
	)
	run.Call("search", loose+"}").Is(want + "\n" + want) // The first line is what the tool got, and the second what the post-execute hook got.
	if approved != want {
		t.Errorf("the approver saw %s", approved)
	}
	run.Call("search", loose+deny+"}").Fails(sdk.KindDenied, repaired+deny+`,"order":"new"}`)
	run.Call("search", `{"limit":"51"}`).Fails(sdk.KindDenied, "policy", "50")

	for _, bad := range []string{``, `[]`, `{"limit":""}`, `{"limit":1`, `{"limit":1,"limit":99}`, `{"limit":1,"LIMIT":99}`} {
		run.Call("search", bad).Fails(sdk.KindRecoverable, "invalid arguments for search")
	}
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA+`
policy:
  default: deny
  rules:
    - {tool: delete_one, action: allow}
    - {tool: "delete_*", action: deny}
    - {tool: search, action: allow, args: {properties: {limit: {maximum: 50}}}}
    - {tool: send, action: ask}`, hosttest.Package("a", "delete_one", "delete_all", "search", "send", "other")).Start()
	run, count := h.Run(nil), step{Do: "count"}
	asking := func(answer bool, err error) *hosttest.Run {
		return h.Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) { return answer, err }})
	}

	run.Call("delete_all", count).Fails(sdk.KindDenied, `the rule for "delete_*"`)
	run.Call("other", count).Fails(sdk.KindDenied, "default is to deny")
	// The tool's own schema does not name limit, so only the rule can catch the spelling.
	run.Call("search", `{"do":"count","LIMIT":99}`).Fails(sdk.KindDenied, "LIMIT")
	run.Call("search", `{"do":"count","limit":99}`).Fails(sdk.KindDenied, "do not meet the rule")
	run.Call("send", count).Fails(sdk.KindDenied, "nobody to ask")
	asking(false, nil).Call("send", count).Fails(sdk.KindDenied, "declined")
	asking(true, errors.New("no terminal")).Call("send", count).Fails(sdk.KindDenied, "no terminal")

	run.Call("delete_one", count).Is("1") // This is the tool's first call, so none of the refused calls ran.
	run.Call("search", `{"do":"count","limit":50}`).Is("2")
	asking(true, nil).Call("send", count).Is("3")

	ctx, cancel := context.WithCancel(t.Context())
	h.Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) {
		cancel()
		return true, nil
	}}).CallContext(ctx, "send", count).Fails(sdk.KindInterrupt, "did not run")
}

func TestOnlyCallsThatRunUseRateQuota(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA+`
policy: {rules: [{tool: echo, action: ask, rate: 2/1h, args: {properties: {limit: {maximum: 50}}}}]}`,
		hosttest.Package("a", "echo", pre)).Start()
	approving := &host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) { return true, nil }}
	run := h.Run(approving)
	for range 3 {
		run.Call("echo", `{"limit":51}`).Fails(sdk.KindDenied, "do not meet the rule")
		run.Call("echo", args{Pre: steps{"a": {Do: "deny", Text: "no"}}}).Fails(sdk.KindDenied, "denied by a: no")
		h.Run(nil).Call("echo", "").Fails(sdk.KindDenied, "nobody to ask")
	}
	run.Call("echo", "").OK()
	run.Call("echo", "").OK()
	h.Run(approving).Call("echo", "").Fails(sdk.KindDenied, "allows 2 calls in 1h", "try again")
}

func TestAToolsOwnErrors(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, onlyA, hosttest.Package("a", "echo")).Start().Run(nil)
	run.Call("echo", step{Do: "count"}).Is("1")
	run.Call("echo", step{Do: "fail", Text: "try later"}).Fails(sdk.KindRecoverable, "try later")
	run.Call("echo", step{Do: "fatal", Text: "never"}).Fails(sdk.KindFatal, "never")
	run.Call("echo", step{Do: "panic", Text: "oops"}).Fails(sdk.KindRecoverable, "panic: oops")
	run.Call("echo", step{Do: "count"}).Is("2")

	var origin sdk.Origin
	check(t, json.Unmarshal([]byte(run.Call("echo", step{Do: "origin"}).OK()), &origin))
	if origin.Session == "" || origin.Run == "" || !strings.HasPrefix(origin.Generation, "sha256:") {
		t.Errorf("origin = %+v", origin)
	}
}

func TestResultsAreNotTakenOnTrust(t *testing.T) {
	t.Parallel()
	a := hosttest.Package("a", "echo")
	a.Mode = testplugin.Raw
	run := hosttest.New(t, onlyA, a).Start().Run(nil)
	answer := func(result string) hosttest.Result { return run.Call("echo", step{Text: result}) }

	answer(`{"isError":true,"errorKind":"governance_denied"}`).Fails(sdk.KindRecoverable)
	answer(`{"content":"/w=="}`).Is("\uFFFD")
	answer(`{"attachments":[{"mediaType":"text/html\r\nX: y"}]}`).Fails(sdk.KindOutcomeUnknown, "malformed", "media type")
	answer(`{"attachments":[{}`+strings.Repeat(",{}", 256)+`]}`).Fails(sdk.KindOutcomeUnknown, "257 attachments")
	answer(`no result at all`).Fails(sdk.KindOutcomeUnknown)
	if res := answer(`{"errorKind":"fatal","isJson":true,"content":"ew=="}`); res.IsError || res.ErrorKind != "" || res.IsJSON {
		t.Errorf("a success with a kind and the content %q became %+v", "{", res.Result)
	}
	if res := answer(`{"isJson":true,"content":"e30=","attachments":[{"mediaType":"image/png","data":"AQ=="}]}`); !res.IsJSON || len(res.Attachments) != 1 {
		t.Errorf("a sound result became %+v", res.Result)
	}
}

func TestLocalTools(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA, hosttest.Package("a", "echo", pre, post)).Start()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	local := host.LocalTool{Tool: sdk.Tool{Name: "local", ReadOnly: true}, Handler: func(ctx context.Context, raw json.RawMessage) (*sdk.Result, error) {
		calls++
		var s step
		check(t, json.Unmarshal(raw, &s))
		switch s.Do {
		case "fail":
			return nil, errors.New("broken")
		case "panic":
			panic("oops")
		case "cancel":
			cancel()
			return nil, ctx.Err()
		}
		return &sdk.Result{Content: "here"}, nil
	}}
	run := h.Run(&host.RunOptions{Tools: []host.LocalTool{local}})

	run.Call("local", args{Pre: steps{"a": {Do: "deny"}}}).Fails(sdk.KindDenied, "no reason given")
	run.Call("local", args{Post: steps{"a": {Do: "append", Text: "!"}}}).Is("here!")
	run.Call("local", step{Do: "fail"}).Fails(sdk.KindRecoverable, "broken")
	run.Call("local", step{Do: "panic"}).Fails(sdk.KindRecoverable, "panic: oops")
	run.CallContext(ctx, "local", step{Do: "cancel"}).Fails(sdk.KindInterrupt, "did not finish")
	h.Run(nil).Call("local", "").Fails(sdk.KindRecoverable, "no tool named")

	unhooked := hosttest.New(t, onlyA, hosttest.Package("a", "echo")).Start().Run(&host.RunOptions{Tools: []host.LocalTool{local}})
	unhooked.CallContext(ctx, "local", "").Fails(sdk.KindInterrupt, "did not run")
	if calls != 4 {
		t.Errorf("the handler ran %d times, want 4", calls)
	}

	for want, tool := range map[string]host.LocalTool{
		"two tools named": {Tool: sdk.Tool{Name: "echo"}, Handler: local.Handler},
		"a name is":       {Tool: sdk.Tool{Name: "no spaces"}, Handler: local.Handler},
		"input schema":    {Tool: sdk.Tool{Name: "x", InputSchema: []byte(`{"type":7}`)}, Handler: local.Handler},
		"no Handler":      {Tool: sdk.Tool{Name: "x"}},
	} {
		if _, err := h.Begin(t.Context(), &host.RunOptions{Tools: []host.LocalTool{tool}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
