package run_test

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	host.Main(host.Builtin{Manifest: code.Manifest, Main: code.Main})
	m.Run()
}

// A witness is the policy of a pipeline and the guesser of its shadows. It notes the caller that the policy is asked
// about last.
type witness struct {
	pipeline.Policy
	judged caller.Caller
}

func (w *witness) Decide(ctx context.Context, req policy.Request) policy.Decision {
	w.judged = req.Caller
	return w.Policy.Decide(ctx, req)
}

func (w *witness) Allows(ctx context.Context, req policy.Request) bool {
	w.judged = req.Caller
	return w.Policy.Allows(ctx, req)
}

func (w *witness) Answer(ctx context.Context, g pipeline.Guess) *sdk.Result {
	seen, _ := g.Run(ctx, &binding.Budget{Limit: 1})
	return seen
}

// The caller is filled in by reflection, and each path names only the fields that it changes. So the test also covers
// any field that is added to Caller later.
func TestEveryFieldOfTheCallerFollowsEveryPath(t *testing.T) {
	const composition = "packages: [{source: builtin:code, grants: {tools: [who]}}]"
	var served caller.Caller
	who := host.LocalTool{Tool: sdk.Tool{Name: "who", ReadOnly: true}, Handler: func(ctx context.Context, _ json.RawMessage) (*sdk.Result, error) {
		served = binding.CallOf(ctx).Caller
		return nil, nil
	}}
	site := hosttest.New(t, composition)
	h := site.Start()
	frame := (*run.Run)(h.Run(&host.RunOptions{Tools: []host.LocalTool{who}}).Run).Frame()
	w := &witness{Policy: frame.Pipeline.Policy}
	frame.Pipeline.Policy = w
	hosttest.Fill(reflect.ValueOf(&frame.Caller).Elem())
	frame.Caller.Nested, frame.Caller.Speculative, frame.Caller.Isolation.ReadOnly = false, false, false

	direct := sdk.Call{Name: "who"}
	script := sdk.Call{Name: "run_code", Arguments: []byte(`{"code":"await tools.who({});\n"}`)}
	request := func(f run.Frame, call sdk.Call) pipeline.Request {
		return pipeline.Request{Call: call, Caller: f.Caller, View: f.View}
	}
	check := func(path string, want caller.Caller) {
		t.Helper()
		if !reflect.DeepEqual(served, want) || !reflect.DeepEqual(w.judged, want) {
			t.Errorf("%s: the tool served\n%+v\nand the policy judged\n%+v\nwant\n%+v", path, served, w.judged, want)
		}
		served, w.judged = caller.Caller{}, caller.Caller{}
	}

	want := frame.Caller
	frame.Pipeline.Call(t.Context(), request(frame, direct))
	check("a direct call", want)

	want.Nested = true
	frame.Pipeline.Call(t.Context(), request(frame, script))
	check("a nested call", want)

	site.Compose(composition + "\npolicy: {rules: [{tool: other, action: deny}]}")
	if err := h.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	frame.Pipeline.Call(t.Context(), request(frame, script))
	check("a nested call after a reload", want)

	want.Speculative = true
	frame.Pipeline.Shadow(t.Context(), request(frame, script), w)
	check("a speculative call", want)

	child := frame.Child(t.Context(), frame.Pipeline.Journal, "reviewer", caller.Isolation{ReadOnly: true})
	want = frame.Caller
	want.Session, want.Run, want.Step = frame.Pipeline.Journal.Session().ID, child.Caller.Run, 0
	want.Type, want.Role, want.Isolation.ReadOnly = caller.Subagent, "reviewer", true
	child.Pipeline.Call(t.Context(), request(child, direct))
	check("a sub-agent's call", want)
}

func TestACallerCanRunTheToolBetweenCheckAndFinish(t *testing.T) {
	site := hosttest.New(t, "packages: [{source: ./a, config: {post: {do: append, text: ' reviewed'}}}]\n"+
		"policy: {rules: [{tool: forbidden, action: deny}]}", hosttest.Package("a", "allowed", "forbidden", testplugin.Post))
	frame := (*run.Run)(site.Start().Run(nil).Run).Frame()
	for tool, want := range map[string]string{"allowed": "my own result reviewed", "forbidden": "denied by policy"} {
		call := frame.Pipeline.NewCall(pipeline.Request{Call: sdk.Call{Name: tool}, Caller: frame.Caller, View: frame.View})
		res := cmp.Or(call.Check(t.Context()), &sdk.Result{Content: "my own result"})
		hosttest.Contains(t, call.Finish(t.Context(), res).Content, want)
	}
}
