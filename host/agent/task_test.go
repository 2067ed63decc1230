package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
)

const taskSecret = "sk-4f9a8b7c6d5e4f3a2b1c"

func TestCriteriaHoldForTheirRunAlsoAfterResume(t *testing.T) {
	m := hosttest.Replies(hosttest.Use(call("read", "{}")), hosttest.Say("done"), hosttest.Say("next"))
	h := startHost(t, m, "", "")
	h.MaskSecret("KEY", taskSecret)
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ends(agent.Completed)(s.RunTask(t.Context(), agent.Task{Prompt: "Go", Criteria: []string{"Two\nlines", "Omit " + taskSecret}}))
	log := s.Log()

	cut := slices.IndexFunc(log, func(e journal.Event) bool { return e.Kind == journal.KindToolCompleted })
	resumed := openSession(t, h, agent.Options{Session: plantLog(t, h, log[:cut+1]), Tools: localTools(nil)})
	resumed.Finish(agent.Completed)
	resumed.Ask("Something else", agent.Completed)

	requests := m.Requests()
	for _, req := range requests[:3] {
		hosttest.Contains(t, req.System, "\n- Two\n  lines\n- Omit [secret:KEY]")
	}
	if len(requests) != 4 || requests[3].System != "" {
		t.Errorf("the next prompt's request is %+v", requests[3:])
	}
}

func TestEachKindOfVerifierIsToldTheCriteria(t *testing.T) {
	m := hosttest.ModelFunc(func(context.Context, *model.Request) (*model.Reply, error) { return hosttest.Say("PASS"), nil })
	h := startHost(t, m, `milestones: {phases: [
		{id: a, criteria: [Own], verifier: {model: true}},
		{id: b, verifier: {tool: read, args: {n: 9007199254740993, wanted: "${criteria}"}}},
		{id: c, verifier: {human: true}},
		{id: d, criteria: [Own], verifier: {model: true}}]}`, "")
	var told []string
	s := openSession(t, h, agent.Options{
		Tools: localTools(func(_, arguments string) { told = append(told, arguments) }),
		Approve: func(_ context.Context, ask host.Approval) (bool, error) {
			told = append(told, string(ask.Call.Arguments))
			return !ask.CanAllowTool(), nil
		},
	})
	s.Ends(agent.Completed)(s.RunTask(t.Context(), agent.Task{Prompt: "Go", Criteria: []string{"Short"}}))
	for _, req := range m.Requests() {
		if req.Purpose == "verifier" {
			told = append(told, req.Messages[len(req.Messages)-1].Text)
		}
	}
	hosttest.Contains(t, told[0], `{"n":9007199254740993,"wanted":["Short"]}`)
	hosttest.Contains(t, told[1], `"taskCriteria":["Short"]`)
	hosttest.Contains(t, told[2], "- Own", "Later phases may yet meet them", "- Short")
	hosttest.Contains(t, told[3], "- Own", "must also meet", "- Short")
}

func TestAChildSeesItsCriteriaAndTheLogItsToolsAndMetadata(t *testing.T) {
	m := callPlan{"": {{call(agent.SpawnTool, `{"agent":"reader","goal":"Look","criteria":["Cite lines"],"metadata":{"ticket":"T-71"}}`)}}}.model()
	h := startHost(t, m, `subagents: {reader: {inherit: full, isolation: read_only}, idle: {tools: []}}`, "")
	h.MaskSecret("KEY", taskSecret)
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	s.Ends(agent.Completed)(s.RunTask(t.Context(), agent.Task{Prompt: "Go", Criteria: []string{"The parent's own"}}))
	s.Ends(agent.Completed)(s.SpawnTask(t.Context(), "idle", agent.Task{Prompt: "Rest", Metadata: json.RawMessage("{\n\"key\": \"" + taskSecret + "\"}")}))

	sent := fmt.Sprint(requestsOf(m, "reader")[0])
	if !strings.Contains(sent, "- Cite lines") || strings.Contains(sent, "T-71") || strings.Contains(sent, "parent's own") {
		t.Errorf("the child's request is %s", sent)
	}
	var got []string
	for _, e := range eventsOf[journal.AgentSpawned](s.Log()) {
		own := eventsOf[journal.RunStarted](logOf(t, h, e.SessionID))[0]
		got = append(got, fmt.Sprintf("%#v %s %s", e.Tools, e.Metadata, own.Metadata))
	}
	want := []string{
		`[]string{"read", "spawn_agent"} {"ticket":"T-71"} {"ticket":"T-71"}`,
		`[]string{} {"key":"[secret:KEY]"} {"key":"[secret:KEY]"}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("the logs hold %q", got)
	}
}

func TestABadTaskIsRefusedBeforeAnythingIsLogged(t *testing.T) {
	s := openSession(t, startHost(t, hosttest.Replies(), "subagents: {helper: {}}", ""), agent.Options{})
	for want, task := range map[string]agent.Task{
		"criterion 2 is empty":    {Criteria: []string{"a", " \n"}},
		"the limit is 16 KiB":     {Criteria: slices.Repeat([]string{strings.Repeat("x", 1<<10)}, 17)},
		"the limit is 8 KiB":      {Metadata: fmt.Appendf(nil, `{"a":%q}`, strings.Repeat("x", 8<<10))},
		"not a valid JSON object": {Metadata: []byte(`{"a":1,"a":2}`)},
		"the metadata is not":     {Metadata: []byte(`[]`)},
	} {
		task.Prompt = "Go"
		_, ran := s.RunTask(t.Context(), task)
		_, spawned := s.SpawnTask(t.Context(), "helper", task)
		hosttest.Contains(t, fmt.Sprint(ran), want)
		hosttest.Contains(t, fmt.Sprint(spawned), want)
	}
	if log := s.Log(); len(log) > 0 {
		t.Errorf("the log has %d events", len(log))
	}
}
