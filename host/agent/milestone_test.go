package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/manifest"
)

func milestones(policy, phases string) string {
	return "milestones: {policy: " + policy + ", phases: [" + phases + "]}"
}

// turns returns a model's reply for each word. "." claims that the work is done. Any other word calls the tool
// of that name, and a "!" after it makes the call fail.
func turns(words string) (replies []*model.Reply) {
	for i, word := range strings.Fields(words) {
		switch tool, fails := strings.CutSuffix(word, "!"); {
		case word == ".":
			replies = append(replies, hosttest.Say("All done: I called every tool."))
		case fails:
			replies = append(replies, hosttest.Use(call(tool, `{"fail":"recoverable"}`)))
		default:
			replies = append(replies, hosttest.Use(call(tool, fmt.Sprintf(`{"n":%d}`, i))))
		}
	}
	return replies
}

// phaseChecks sums up the milestone checks in a log: "a-" means that the phase a failed, and "a+tool" that a
// tool passed it.
func phaseChecks(log []journal.Event) string {
	var all []string
	for i := range log {
		for _, e := range eventsOf[journal.MilestoneBlocked](log[i : i+1]) {
			all = append(all, e.Phase+"-")
		}
		for _, e := range eventsOf[journal.MilestoneAdvanced](log[i : i+1]) {
			all = append(all, e.Phase+"+"+e.By)
		}
	}
	return strings.Join(all, " ")
}

func wantChecks(t *testing.T, log []journal.Event, want string) {
	t.Helper()
	if got := phaseChecks(log); got != want {
		t.Errorf("the checks are %q, want %q", got, want)
	}
}

func TestPoliciesAndEvidence(t *testing.T) {
	t.Parallel()
	const (
		evidence = "{id: a, requiredEvidence: [wr*], verifier: {tool: read}, maxAttempts: 2}"
		failing  = "{id: a, verifier: {tool: read, args: {fail: recoverable}}}"
		exceeded = agent.MilestoneExceeded
	)
	for name, c := range map[string]struct {
		policy, phases, turns, checks string
		reason                        agent.Reason
		detail                        string
	}{
		"evidence comes late":    {"require_verifier", evidence, ". write .", "a- a+tool", agent.Completed, ""},
		"a failed call":          {"require_verifier", evidence, "write! . .", "a- a-", exceeded, "has succeeded in this phase: wr*"},
		"terminate, no evidence": {"terminate", evidence, ".", "a-", exceeded, "the policy is terminate"},
		"terminate, passing":     {"terminate", evidence, "write .", "a+tool", agent.Completed, ""},
		"terminate, failing":     {"terminate", failing, ".", "a-", exceeded, "failed as told"},
		"auto_pass, no evidence": {"auto_pass", evidence, ". .", "a- a-", exceeded, "maxAttempts is 2"},
		"auto_pass asks nobody":  {"auto_pass", failing, ".", "a+auto_pass", agent.Completed, ""},
		"three attempts":         {"require_verifier", failing, ". . .", "a- a- a-", exceeded, "data and no instruction"},
		"nobody to ask":          {"terminate", "{id: a, verifier: {human: true}}", ".", "a-", exceeded, "nobody to ask"},
		"a locked verifier":      {"terminate", "{id: a, verifier: {tool: read}, unlocks: [read]}", ".", "a-", exceeded, "locked"},
		"each phase has its own evidence and attempts": {
			"require_verifier", evidence + ", {id: b, requiredEvidence: [write, put], maxAttempts: 2}",
			". put write . write . put .", "a- a+tool b- b+evidence", agent.Completed, "",
		},
		"a verifier's call is no evidence": {
			"terminate", "{id: a, verifier: {tool: read}}, {id: b, requiredEvidence: [read]}", ". .", "a+tool b-", exceeded, "phase: read",
		},
	} {
		t.Run(name, func(t *testing.T) {
			replies := turns(c.turns)
			h := startHost(t, hosttest.Replies(replies...), milestones(c.policy, c.phases), "")
			s := openSession(t, h, agent.Options{Tools: localTools(nil)})
			out := s.Ask("go", c.reason)
			hosttest.Contains(t, out.Error, c.detail)
			wantChecks(t, s.Log(), c.checks)
			if out.Steps != len(replies) {
				t.Errorf("%d steps, want %d", out.Steps, len(replies))
			}
		})
	}
}

func TestModelVerifier(t *testing.T) {
	t.Parallel()
	var answer string
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		reply := hosttest.Say("done")
		if req.Purpose == "verifier" {
			hosttest.Contains(t, req.Messages[len(req.Messages)-1].Text, "It rhymes.")
			reply.Text = answer
		}
		reply.Usage = model.Usage{Input: 9, Output: 1}
		return reply, nil
	})
	h := startHost(t, m, milestones("terminate", "{id: a, criteria: [It rhymes.], verifier: {model: true}}"), "")
	for want, answers := range map[agent.Reason][]string{
		agent.Completed:         {"PASS", "\n**PASS**: it does", "Pass.\r\nIt does."},
		agent.MilestoneExceeded: {"FAIL: no PASS", "Pass criteria are not met", "PASSABLE", "PASS/FAIL: FAIL"},
	} {
		for _, answer = range answers {
			out := openSession(t, h, agent.Options{}).Ask("go", want)
			if out.TotalTokens != 20 || want != agent.Completed && !strings.HasSuffix(out.Error, answer) {
				t.Errorf("%q gives %+v", answer, out)
			}
		}
	}
}

func TestHumanVerifier(t *testing.T) {
	t.Parallel()
	if manifest.ValidToolName(agent.PassMilestone) {
		t.Error("a tool could pose as a phase")
	}
	m := hosttest.Replies(turns(". . . .")...)
	h := startHost(t, m, milestones("require_verifier", "{id: a, criteria: [Short.], verifier: {human: true}}"), "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	asked := 0
	s := openSession(t, h, agent.Options{Approve: func(_ context.Context, ask host.Approval) (bool, error) {
		hosttest.Contains(t, ask.Call.Name+string(ask.Call.Arguments), agent.PassMilestone+`{"phase":"a","criteria":["Short."],"report":"All done`)
		asked++
		switch asked {
		case 1:
			interrupt()
		case 2:
			return false, nil
		case 3:
			return true, errors.New("no terminal")
		}
		return true, nil
	}})
	s.Ends(agent.UserAbort)(s.Run(ctx, "go"))
	s.Ask("again", agent.Completed)
	hosttest.Contains(t, fmt.Sprint(s.History()), "declined", "no terminal")
	wantChecks(t, s.Log(), "a- a- a+human")
}

func TestProgressOutlastsAPromptAndAttemptsDoNot(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(turns("read . read . .  . write .  write .")...)
	h := startHost(t, m, milestones("require_verifier",
		"{id: a, requiredEvidence: [read], unlocks: [write]}, {id: b, criteria: [Written.], requiredEvidence: [read, write], maxAttempts: 2}"), "")
	var s *testSession
	for _, want := range []agent.Reason{agent.MilestoneExceeded, agent.Completed, agent.Completed} {
		s = openSession(t, h, agent.Options{Session: "s", Tools: localTools(nil)})
		s.Ask("go", want)
		must(t, s.Close())
	}
	wantChecks(t, s.Log(), "a+evidence b- b- b- b+evidence")
	requests := m.Requests()
	hosttest.Contains(t, requests[5].System, `phase "b"`, "Written.")
	if last := requests[len(requests)-1]; last.System != "" || len(last.Tools) != 3 {
		t.Errorf("after the last phase, the system prompt is %q and there are %d tools", last.System, len(last.Tools))
	}
}

func TestMilestonesCutAtEveryBoundary(t *testing.T) {
	t.Parallel()
	// The tool put is locked until the phase a passes. That phase's verifier has effects, so a log that is cut
	// within the verifier's call must fail the check.
	m := costing100(turns("put . read . put .")...)
	h := startHost(t, m, milestones("require_verifier",
		"{id: a, requiredEvidence: [read], verifier: {tool: write}, maxAttempts: 2, unlocks: [put]}, {id: b, requiredEvidence: [put], verifier: {human: true}}"), "")
	var ran []string
	open := func(id string) *testSession {
		ran = nil
		return openSession(t, h, agent.Options{
			Session: id, Tools: localTools(func(tool, arguments string) { ran = append(ran, tool+arguments) }),
			Approve: func(context.Context, host.Approval) (bool, error) { return true, nil },
		})
	}
	whole := open("")
	whole.Ask("go", agent.Completed)
	stored := whole.Log()
	started := slices.IndexFunc(stored, func(e journal.Event) bool {
		return e.Kind == journal.KindToolStarted && strings.Contains(string(e.Data), `"verifier.`)
	}) + 1
	if started == 0 {
		t.Fatal("the verifier never started")
	}

	for n := 1; n <= len(stored); n++ {
		s := open(plantLog(t, h, stored[:n]))
		reason, want, unlocks := agent.Completed, "a- a+tool b+human", 1
		if n == started {
			reason, want, unlocks = agent.MilestoneExceeded, "a- a-", 0
		}
		s.Finish(reason)
		log := s.Log()
		if got := phaseChecks(log); got != want || len(eventsOf[journal.CapabilityChanged](log)) != unlocks {
			t.Errorf("cut at %d: the checks are %q, and the unlocks %v", n, got, eventsOf[journal.CapabilityChanged](log))
		}
		if slices.Contains(ran, "write{}") != (n < started) || slices.Contains(ran, `put{"n":0}`) {
			t.Errorf("cut at %d, where the verifier starts at %d: ran %v", n, started, ran)
		}
	}
}

// This test's milestone verifier is read-only, so it is safe to repeat. Wherever the log is cut, the resumed run
// must therefore have the same outcome.
func TestRunningOutOfAttemptsCutAtEveryBoundary(t *testing.T) {
	t.Parallel()
	h := startHost(t, costing100(turns("write . . . .")...),
		milestones("require_verifier", "{id: a, verifier: {tool: read, args: {fail: recoverable}}, maxAttempts: 2}"), "")
	cutEverywhere(t, h, []string{"one", "two"}, agent.MilestoneExceeded, func(_, resumed []journal.Event) {
		wantChecks(t, resumed, "a- a- a- a-")
	})
}

func TestASubagentsOwnMilestones(t *testing.T) {
	t.Parallel()
	replies := map[string][]*model.Reply{
		"": append([]*model.Reply{hosttest.Use(
			call(agent.SpawnTool, `{"agent":"keen","goal":"go"}`), call(agent.SpawnTool, `{"agent":"idle","goal":"go"}`),
		)}, turns(".")...),
		"keen": turns("write read . write put ."),
		"idle": turns("."),
	}
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		return replies[req.Agent][req.Turn], nil
	})
	own := "{" + milestones("terminate", "{id: c, requiredEvidence: [read], unlocks: [write, put]}") + "}"
	h := startHost(t, m, "subagents: {keen: "+own+", idle: "+own+"}, "+milestones("terminate", "{id: a, requiredEvidence: [read], unlocks: [put]}"), "")
	var ran []string
	s := openSession(t, h, agent.Options{Tools: localTools(func(tool, _ string) { ran = append(ran, tool) })})
	// The parent's milestone phase requires a call to the tool "read". It fails, because only a sub-agent made
	// one.
	s.Ask("go", agent.MilestoneExceeded)
	hosttest.Contains(t, s.Results()[0].Content, `"completed"`)
	hosttest.Contains(t, s.Results()[1].Content, `"milestone_exceeded"`)
	wantChecks(t, s.Log(), "a-")
	if !slices.Equal(ran, []string{"read", "write"}) {
		t.Errorf("ran %v: a child's phase opens its own locks, and not its parent's", ran)
	}
}
