package agent_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func toolNames(req model.Request) string {
	var names []string
	for _, tool := range req.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// The parent spawns its sub-agent in the middle of a step: one call of the same reply has ended, and one has
// yet to run.
func TestWhatAChildInherits(t *testing.T) {
	t.Parallel()
	for inherit, want := range map[string]struct {
		system   string
		messages int
	}{"none": {"Own.", 0}, "system_only": {"Parent's.\n\nOwn.", 0}, "full": {"Parent's.\n\nOwn.", 3}} {
		m := callPlan{"": {{call("read", `{"n":1}`)}, {call("write", ""), spawn("kid"), call("put", "")}}}.model()
		h := startHost(t, m, `system: "Parent's.", subagents: {kid: {system: Own., tools: [read], inherit: `+inherit+`}}`, "")
		openSession(t, h, agent.Options{Tools: localTools(nil)}).Ask("go", agent.Completed)

		parent, got := requestsOf(m, "")[1], requestsOf(m, "kid")[0]
		exact := model.Request{
			Agent: "kid", System: want.system, Tools: parent.Tools[:1],
			Messages: append(slices.Clone(parent.Messages[:want.messages]), model.Message{Message: sdk.Message{Role: sdk.RoleUser, Text: "the goal"}}),
		}
		for _, messages := range [][]model.Message{exact.Messages, got.Messages} {
			for i := range messages {
				// Message ids differ between the parent's log and the sub-agent's, so they are not compared.
				messages[i].ID = ""
			}
		}
		if len(parent.Messages) != 3 || !reflect.DeepEqual(got, exact) {
			t.Errorf("%s:\n got %+v\nwant %+v", inherit, got, exact)
		}
	}
}

func TestNoPathLeadsPastTheFilter(t *testing.T) {
	t.Parallel()
	spec := hosttest.Package("a", "outer")
	site := newSite(t, agentYAML(`subagents: {free: {}, bound: {tools: [run_code, outer, spawn_agent]}, grand: {tools: [write]}}`)+
		`packages: [{source: ./a, grants: {tools: ["*"]}}, {source: "builtin:code", grants: {tools: ["*"]}}]`, spec)
	site.Declare("a", spec, map[string]any{"permissions": []string{"tools"}})
	steps := callPlan{"grand": {{call("write", "")}}}
	h := site.WithModel(steps.model()).Start()

	for path, c := range map[string]model.Call{
		"by name":            call("write", ""),
		"run_code":           runCode(`return await tools.write({})`),
		"a tools binding":    call("outer", `{"do":"relay","text":"write","then":{}}`),
		"its own child":      spawn("grand"),
		"its script's child": runCode(`return await tools.spawn_agent({agent: "grand", goal: "write"})`),
	} {
		for name, want := range map[string]int32{"free": 1, "bound": 0} {
			steps[""], steps[name] = [][]model.Call{{spawn(name)}}, [][]model.Call{{c}}
			var writes atomic.Int32
			s := openSession(t, h, agent.Options{Tools: localTools(func(string, string) { writes.Add(1) })})
			checkChildren(t, h, s, s.Ask("go", agent.Completed), 1)
			if writes.Load() != want {
				t.Errorf("%s, %s: %d writes, want %d", path, name, writes.Load(), want)
			}
		}
	}
}

func TestAScriptsChildHasNoMoreThanTheScript(t *testing.T) {
	t.Parallel()
	m := callPlan{
		"":    {{runCode(`return (await tools.spawn_agent({agent: "kid", goal: "try"})).reason`)}},
		"kid": {{call("write", ""), call("put", "")}},
	}.model()
	h := newSite(t, agentYAML("subagents: {kid: {}}")+`packages: [{source: "builtin:code", grants: {tools: [spawn_agent, put]}}]`).WithModel(m).Start()
	var ran []string
	s := openSession(t, h, agent.Options{Tools: localTools(func(tool, _ string) { ran = append(ran, tool) })})
	checkChildren(t, h, s, s.Ask("go", agent.Completed), 1)
	hosttest.Contains(t, s.Results()[0].Content, "completed")
	if shown := toolNames(requestsOf(m, "kid")[0]); shown != "put spawn_agent" || !slices.Equal(ran, []string{"put"}) {
		t.Errorf("the child is shown %q and ran %q", shown, ran)
	}
}

func TestAChildsTools(t *testing.T) {
	t.Parallel()
	var ran []string
	tools := localTools(func(tool, _ string) { ran = append(ran, tool) })
	tools[1].Admission = &sdk.Admission{SubagentRoles: []string{"implement"}}
	for _, runType := range []string{"chat", "subagent"} {
		tool := localTool(runType, func(context.Context, string) *sdk.Result { ran = append(ran, runType); return nil })
		tool.Admission = &sdk.Admission{RunTypes: []string{runType}}
		tools = append(tools, tool)
	}
	for kid, want := range map[string]string{
		"":                     "read write spawn_agent",
		"role: implement":      "read put write spawn_agent",
		"tools: []":            "",
		`tools: ["w*", chat]`:  "write",
		"isolation: read_only": "read spawn_agent",
	} {
		ran = nil
		m := callPlan{
			"":    {{spawn("kid")}},
			"kid": {{call("read", ""), call("put", ""), call("write", ""), call("chat", ""), call("subagent", "")}},
		}.model()
		openSession(t, startHost(t, m, "subagents: {kid: {"+kid+"}}", ""), agent.Options{Tools: tools}).Ask("go", agent.Completed)
		shown := toolNames(requestsOf(m, "kid")[0])
		if shown != want || strings.Join(ran, " ") != strings.TrimSuffix(want, " spawn_agent") {
			t.Errorf("{%s}: shown %q and ran %q, want %q", kid, shown, ran, want)
		}
	}
}

func TestAToolHiddenFromTheParentIsBeyondItsChild(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {{spawn("kid")}}, "kid": {{call("put", ""), call("write", "")}}}.model()
	h := newSite(t, agentYAML("subagents: {kid: {}}")+`packages: [{source: ./a, config: {on: {"agent/tool-exposure": {do: hide, text: put}}}}]`,
		hosttest.Package("a", "agent/tool-exposure")).WithModel(m).Start()
	var ran []string
	s := openSession(t, h, agent.Options{Tools: localTools(func(tool, _ string) { ran = append(ran, tool) })})
	log := logOf(t, h, checkChildren(t, h, s, s.Ask("go", agent.Completed), 1)[0].SessionID)
	// The tool that the hook hid from the parent never reaches the sub-agent, so the hook hides nothing there.
	if hidden := eventsOf[journal.LLMCompleted](log)[0].Hidden; len(hidden) != 0 || !slices.Equal(ran, []string{"write"}) {
		t.Errorf("the child hid %q and ran %q", hidden, ran)
	}
}

func TestAChildAsksItsParentsApprover(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {{call("write", `{}`), spawn("kid")}}, "kid": {{call("write", `{"ok":false}`), call("write", `{"ok":true}`)}}}.model()
	h := startHost(t, m, "subagents: {kid: {}}", "policy: {rules: [{tool: write, action: ask}]}")
	var (
		ran    []string
		kid    agent.Child
		askers []agent.Child
	)
	openSession(t, h, agent.Options{
		Tools:        localTools(func(_, arguments string) { ran = append(ran, arguments) }),
		OnChildEvent: func(c agent.Child, _ host.LogEvent) { kid = c },
		Approve: func(ctx context.Context, a host.Approval) (bool, error) {
			asker, _ := agent.ChildOf(ctx)
			askers = append(askers, asker)
			return strings.Contains(string(a.Call.Arguments), "true"), nil
		},
	}).Ask("go", agent.Completed)
	if !slices.Equal(ran, []string{`{"ok":true}`}) {
		t.Errorf("%q ran", ran)
	}
	if want := []agent.Child{{}, kid, kid}; kid.Agent != "kid" || !slices.Equal(askers, want) {
		t.Errorf("%v asked, want %v", askers, want)
	}
}

func TestAChildsSessionRunsOnlyUnderItsParent(t *testing.T) {
	t.Parallel()
	h := startHost(t, callPlan{}.model(), "subagents: {kid: {}}", "")
	s := openSession(t, h, agent.Options{})
	out := s.Ends(agent.Completed)(s.Spawn(t.Context(), "kid", "go"))
	_, err := agent.Open(t.Context(), h.Host, &agent.Options{Session: out.SessionID})
	hosttest.Contains(t, fmt.Sprint(err), "runs only under its parent, "+s.ID())
}
