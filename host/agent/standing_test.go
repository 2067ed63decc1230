package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// allowing returns options whose approver allows each tool for the session, and notes in asked who called which.
func allowing(asked *[]string) agent.Options {
	return agent.Options{Tools: localTools(nil), Approve: func(ctx context.Context, ask host.Approval) (bool, error) {
		child, _ := agent.ChildOf(ctx)
		*asked = append(*asked, strings.TrimSpace(child.Agent+" "+ask.Call.Name))
		ask.AllowTool()
		return true, nil
	}}
}

func TestAnAllowedToolStillMeetsThePolicyAndStaysAllowed(t *testing.T) {
	write := func(n int) *model.Reply { return hosttest.Use(call("write", fmt.Sprintf(`{"n":%d}`, n))) }
	both := hosttest.Use(call("write", "{}"), call("put", "{}"))
	done := hosttest.Say("done")
	h := startHost(t, hosttest.Replies(write(1), write(2), write(99), done, both, write(3), done), "", `
policy: {rules: [{tool: write, action: ask, rate: 3/1h, args: {properties: {n: {maximum: 9}}}}, {tool: put, action: ask}]}`)
	var asked []string
	s := openSession(t, h, allowing(&asked))
	s.Ask("Go", agent.Completed)
	must(t, s.Close())

	// The session is opened afresh, and with nobody to ask.
	s = openSession(t, h, agent.Options{Session: s.ID(), Tools: localTools(nil)})
	s.Ask("Go on", agent.Completed)
	for i, want := range []string{`{"n":1}`, `{"n":2}`, "do not meet the rule", "{}", "nobody to ask", "allows 3 calls"} {
		hosttest.Contains(t, s.Results()[i].Content, want)
	}
	var answers []string
	for _, e := range eventsOf[journal.PermissionResolved](s.Log()) {
		answers = append(answers, fmt.Sprint(e.Responder.Kind, " ", e.Approved))
	}
	if want := []string{"program true", "session true", "session true", "nobody false"}; !slices.Equal(answers, want) || len(asked) != 1 {
		t.Errorf("the answers are %q, after questions about %q", answers, asked)
	}
}

func TestAStandingAnswerReachesDownToSubagentsAndNeverUp(t *testing.T) {
	write, put := call("write", "{}"), call("put", "{}")
	plan := callPlan{"": {{write}, {spawn("helper")}, {put}}, "helper": {{write}, {put}, {put}}}
	var asked []string
	openSession(t, startHost(t, plan.model(), "subagents: {helper: {}}", "policy: {default: ask}"), allowing(&asked)).Ask("Go", agent.Completed)
	if want := []string{"write", "spawn_agent", "helper put", "put"}; !slices.Equal(asked, want) {
		t.Errorf("the questions were about %q", asked)
	}
}

func TestAStandingAnswerCoversScriptsButNotPluginsOrChangedPackages(t *testing.T) {
	const composed = `packages: [{source: "builtin:code", grants: {tools: ["*"]}}, {source: ./a, grants: {tools: [echo]}}, {source: ./b%s}]
policy: {rules: [{tool: echo, action: ask}]}`
	relaying := hosttest.Package("a", "relay")
	site := hosttest.New(t, fmt.Sprintf(composed, ""), relaying, hosttest.Package("b", "echo"))
	site.Declare("a", relaying, map[string]any{"permissions": []string{"tools"}})
	var asked []string
	asks := func(h *hosttest.Host, tool, arguments string) int {
		t.Helper()
		session, err := h.OpenSession(t.Context(), &host.SessionOptions{ID: "s"})
		must(t, err)
		defer session.Close()
		asked = nil
		h.Run(&host.RunOptions{Session: session, Approve: allowing(&asked).Approve}).Call(tool, arguments).OK()
		return len(asked)
	}
	const say = `{"do":"say","text":"hi"}`
	relayed := fmt.Sprintf(`{"do":"relay","text":"echo","then":%s}`, say)
	script := runCode(fmt.Sprintf("await tools.echo(%[1]s); await tools.echo(%[1]s)", say)).Arguments

	h := site.Start()
	got := []int{asks(h, "relay", relayed), asks(h, "run_code", script), asks(h, "echo", say), asks(h, "relay", relayed)}
	must(t, h.Close())
	got = append(got, asks(site.Open(), "echo", say))
	site.Compose(fmt.Sprintf(composed, ", config: {changed: true}"))
	got = append(got, asks(site.Start(), "echo", say))
	if want := []int{1, 1, 0, 1, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("the calls asked %v questions, want %v", got, want)
	}

	site.Compose(strings.Replace(fmt.Sprintf(composed, ""), "ask", "deny", 1))
	h = site.Start()
	session, err := h.OpenSession(t.Context(), &host.SessionOptions{ID: "s"})
	must(t, err)
	h.Run(&host.RunOptions{Session: session}).Call("echo", say).Fails(sdk.KindDenied, "denies it")
}

func TestAStandingAnswerDoesNotReachASubagentThatAPluginStarts(t *testing.T) {
	relaying := hosttest.Package("a", "relay")
	site := hosttest.New(t, `packages: [{source: ./a, grants: {tools: ["*"]}}]
policy: {rules: [{tool: write, action: ask}]}
`+agentYAML("subagents: {helper: {}}"), relaying)
	site.Declare("a", relaying, map[string]any{"permissions": []string{"tools"}})
	write := call("write", "{}")
	relayed := call("relay", fmt.Sprintf(`{"do":"relay","text":%q,"then":%s}`, agent.SpawnTool, spawn("helper").Arguments))
	plan := callPlan{"": {{write}, {spawn("helper")}, {relayed}}, "helper": {{write}}}
	var asked []string
	openSession(t, site.WithModel(plan.model()).Start(), allowing(&asked)).Ask("Go", agent.Completed)
	if want := []string{"write", "helper write"}; !slices.Equal(asked, want) {
		t.Errorf("the questions were about %q", asked)
	}
}
