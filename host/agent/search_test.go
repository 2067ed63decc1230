package agent_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

const searching = "listing: {mode: search, always: [read]}\n"

func wrapped(tool, arguments string) model.Call {
	return call("call_tool", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func namesOf(tools []sdk.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

func TestOnlyTheModelSeesCallTool(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(
		hosttest.Use(call("find_tools", `{"query":"write"}`)),
		hosttest.Use(wrapped("write", `{"n":9007199254740993}`), wrapped("put", `{}`), call("call_tool", `{}`), wrapped("call_tool", `{"name":"write"}`)),
		hosttest.Say("done"),
	)
	h := startHost(t, m, "milestones: {policy: auto_pass, phases: [{id: only, requiredEvidence: [write]}]}",
		searching+"policy: {default: deny, rules: [{tool: write, action: ask}, {tool: read, action: allow}]}")
	var asked []string
	s := openSession(t, h, agent.Options{Tools: localTools(nil), Approve: func(_ context.Context, ask host.Approval) (bool, error) {
		asked = append(asked, ask.Call.Name+" "+string(ask.Call.Arguments))
		return true, nil
	}})
	s.Ask("go", agent.Completed)

	if want := []string{`write {"n":9007199254740993}`}; !slices.Equal(asked, want) {
		t.Errorf("the person was asked about %v, want %v", asked, want)
	}
	for i, want := range []string{`{"tools":[{"name":"write"`, `{"n":9007199254740993}`, "put was denied by policy", "they name no tool", "cannot call itself"} {
		hosttest.Contains(t, s.Results()[i].Content, want)
	}
	for _, req := range m.Requests() {
		listed := namesOf(req.Tools)
		if !slices.Equal(listed, []string{"read", "find_tools", "call_tool"}) {
			t.Errorf("the model was shown %v", listed)
		}
		for _, message := range req.Messages {
			if i := slices.IndexFunc(message.Calls, func(c sdk.Call) bool { return !slices.Contains(listed, c.Name) }); i >= 0 {
				t.Errorf("the history has a call to %s, which is not listed", message.Calls[i].Name)
			}
		}
	}
	var logged []string
	for _, e := range eventsOf[journal.ToolRequested](s.Log()) {
		logged = append(logged, e.Tool)
	}
	if want := []string{"find_tools", "write", "put", "call_tool", "call_tool"}; !slices.Equal(logged, want) {
		t.Errorf("the log has calls to %v, want %v", logged, want)
	}
}

func TestASearchingRunIsCutAtEveryBoundary(t *testing.T) {
	t.Parallel()
	m := costing100(
		hosttest.Use(call("find_tools", `{"query":"put"}`), wrapped("write", `{"n":1}`), wrapped("put", `{"n":2}`)),
		hosttest.Say("done"),
	)
	cutEverywhere(t, startHost(t, m, "", searching), []string{"one"}, agent.Completed, func(cut, resumed []journal.Event) {
		// Only the write may be left with an unknown outcome. The search and the put are safe to repeat.
		for i, e := range eventsOf[journal.ToolCompleted](resumed) {
			if e.Result.IsError && (i != 1 || !strings.HasPrefix(e.Result.Content, "write started")) {
				t.Errorf("cut at %d: %s", len(cut), e.Result.Content)
			}
		}
	})
}

func TestAWrappedCallKeepsASecretThatTheLogMasks(t *testing.T) {
	t.Parallel()
	const token = "tok-8f3a9c1d7e5b2046"
	h := startHost(t, hosttest.Replies(hosttest.Use(wrapped("write", `{"text":"`+token+`"}`)), hosttest.Say("done")), "", searching)
	h.MaskSecret("token", token)
	var got string
	s := openSession(t, h, agent.Options{Tools: localTools(func(tool, arguments string) { got = tool + " " + arguments })})
	s.Ask("go", agent.Completed)
	if want := `write {"text":"` + token + `"}`; got != want {
		t.Errorf("the call was %s, want %s", got, want)
	}
}

func TestSearchShowsOnlyWhatMayBeCalled(t *testing.T) {
	t.Parallel()
	spec := hosttest.Package("a", "open_t", "asked_t", "denied_t", "hidden_t", "filtered_t", "locked_t", "unadmitted_t", testplugin.Exposure)
	const guarded = `packages:
  - {source: ./a, tools: [o*, a*, d*, h*, l*, u*], config: {on: {agent/tool-exposure: {do: hide, text: hidden_t}}}}
  - {source: "builtin:code", grants: {tools: [o*]}}
policy: {rules: [{tool: denied_t, action: deny}, {tool: asked_t, action: ask}]}
listing: {mode: search}
`
	const locks = "milestones: {policy: auto_pass, phases: [{id: first, unlocks: [locked_t]}]}, "
	found := func(yaml string) (shown []sdk.Tool, results []string) {
		m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
			switch {
			case req.Turn > 0:
				return hosttest.Say("done"), nil
			case req.Agent != "":
				return hosttest.Use(call("find_tools", `{"query":"told"}`)), nil
			}
			return hosttest.Use(call("find_tools", `{"query":"told"}`), wrapped("spawn_agent", `{"agent":"helper","goal":"look"}`)), nil
		})
		openSession(t, newSite(t, yaml, spec).WithModel(m).Start(), agent.Options{}).Ask("go", agent.Completed)
		for _, req := range m.Requests() {
			if req.Turn == 1 {
				names := regexp.MustCompile(`[a-z]+_t\b`).FindAllString(req.Messages[2].Result.Content, -1)
				results = append(results, req.Agent+": "+strings.Join(names, " "))
			}
		}
		return m.Requests()[0].Tools, results
	}
	const helper = "subagents: {helper: {tools: [open_t, denied_t]}}"

	_, results := found("packages: [{source: ./a}]\nlisting: {mode: search}\n" + agentYAML(helper))
	if want := []string{"helper: open_t denied_t", ": open_t asked_t denied_t hidden_t filtered_t locked_t unadmitted_t"}; !slices.Equal(results, want) {
		t.Errorf("with no guard, the searches found %q, want %q", results, want)
	}

	spec.Tools[6].Admission = &sdk.Admission{RunTypes: []string{"automation"}}
	shown, results := found(guarded + agentYAML(locks+helper))
	if want := []string{"helper: open_t", ": open_t asked_t"}; !slices.Equal(results, want) {
		t.Errorf("the searches found %q, want %q", results, want)
	}
	if !slices.Equal(namesOf(shown), []string{"run_code", "find_tools", "call_tool"}) || strings.Contains(shown[0].Description, "open_t") {
		t.Errorf("the model was shown %v", shown)
	}
}

func TestSearchHasTheHooksWordingAndScriptsReachWhatItFinds(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, `packages:
  - {source: ./a, config: {on: {agent/tool-exposure: {do: say, text: Brews coffee.}}}}
  - {source: "builtin:code", grants: {tools: [machine]}}
listing: {mode: search}`, hosttest.Package("a", "machine", "find_tools", testplugin.Exposure, testplugin.Post)).Start().Run(nil)
	run.Call("find_tools", `{"query":"coffee"}`).Is(`{"tools":[{"name":"machine","description":"Brews coffee.","inputSchema":{"type":"object"},"inScripts":true}]}`)
	hosttest.Contains(t, run.Call("find_tools", `{"query":"told"}`).OK(), `"tools":[]`, "Try others")
	run.Call("call_tool", `{"name":"machine","arguments":{"do":"say","text":"hot","post":{"a":{"do":"append","text":"!"}}}}`).Is("hot!")
	returns(t, run.Call("run_code", codeInput{Code: `return await tools.machine({do: "say", text: "cold"})`}), `"cold"`)
}
