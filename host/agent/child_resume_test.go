package agent_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/sdk"
)

const oneKid = "subagents: {kid: {}}"

// parentAndKid is a run that spawns one sub-agent, which calls write and put. It costs 500 tokens in all.
var parentAndKid = callPlan{"": {{spawn("kid")}}, "kid": {{call("write", "")}, {call("put", "")}}}

func indexOfKind(events []journal.Event, kind journal.Kind) int {
	return slices.IndexFunc(events, func(e journal.Event) bool { return e.Kind == kind })
}

// plantWithChild stores the logs of a parent and its sub-agent under new ids, and returns the parent's id.
// oldID is the sub-agent's id in the parent's log.
func plantWithChild(t *testing.T, h *hosttest.Host, parent, child []journal.Event, oldID string) string {
	t.Helper()
	childID := rand.Text()
	parent = slices.Clone(parent)
	for i, e := range parent {
		parent[i].Data = bytes.ReplaceAll(e.Data, []byte(oldID), []byte(childID))
	}
	id := plantLog(t, h, parent)
	if len(child) > 0 {
		plantSession(t, h, childID, fmt.Sprintf(`"kind":"subagent","parent":%q`, id), child)
	}
	return id
}

func TestCutAtEveryBoundaryOfBothLogs(t *testing.T) {
	t.Parallel()
	for budget, want := range map[int]agent.Reason{500: agent.Completed, 300: agent.TokenBudget} {
		h := startHost(t, parentAndKid.model(), fmt.Sprintf("tokenBudget: %d, %s", budget, oneKid), "")
		whole := openSession(t, h, agent.Options{Tools: localTools(nil)})
		whole.Ask("go", want)
		parent := whole.Log()
		id := eventsOf[journal.AgentSpawned](parent)[0].SessionID
		child := logOf(t, h, id)

		for p := 1; p <= len(parent); p++ {
			from, to := 0, len(child)
			if indexOfKind(parent[:p], journal.KindAgentSpawned) < 0 {
				to = 0
			} else if indexOfKind(parent[:p], journal.KindAgentFinished) >= 0 {
				from = to
			}
			for c := from; c <= to; c++ {
				wrote := false
				s := openSession(t, h, agent.Options{
					Session: plantWithChild(t, h, parent[:p], child[:c], id),
					Tools:   localTools(func(tool, _ string) { wrote = wrote || tool == "write" }),
				})
				out := s.Finish(want)
				checkChildren(t, h, s, out, 1)
				begun := indexOfKind(child[:c], journal.KindToolStarted) >= 0
				if got := outcomeIn(t, s.Results()[0]); wrote == begun || out.TotalTokens != budget || got.Reason != want {
					t.Errorf("cut at %d and %d: wrote %v, %+v after the child's %+v", p, c, wrote, out, got)
				}
			}
		}
	}
}

func TestKilledInMidChild(t *testing.T) {
	t.Parallel()
	site := newSite(t, "packages: []\n"+agentYAML(oneKid)).WithModel(parentAndKid.model())
	ran, kill := startVictim(t, site, "put")
	kill()

	h := site.Open()
	s := openSession(t, h, agent.Options{Session: "s", Tools: localTools(func(tool, _ string) { ran = append(ran, tool) })})
	out := s.Finish(agent.Completed)
	if end := checkChildren(t, h, s, out, 1)[0]; end.Reason != "completed" || out.TotalTokens != 500 || !slices.Equal(ran, []string{"write", "put", "put"}) {
		t.Errorf("%q ran; the child ended with %+v and the run with %+v", ran, end, out)
	}
}

func TestAChildsFailingLogLeavesBothResumable(t *testing.T) {
	t.Parallel()
	m := parentAndKid.model()
	h := startHost(t, m, oneKid, "")
	db := storeOf(t, h)
	var owner string
	writes := 0
	s := openSession(t, h, agent.Options{
		OnChildEvent: func(c agent.Child, _ host.LogEvent) { owner = "owner/" + c.SessionID },
		Tools: localTools(func(tool, _ string) {
			if tool != "write" {
				return
			}
			writes++
			// Recording another process as the owner of the sub-agent's session makes the store refuse its further
			// events.
			if err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set(owner, []byte("another"))}}); err != nil {
				t.Error(err)
			}
		}),
	})
	_, err := s.Run(t.Context(), "go")
	hosttest.Contains(t, fmt.Sprint(err), "write the log of session")
	out := s.Finish(agent.Completed)
	checkChildren(t, h, s, out, 1)
	if writes != 1 || out.TotalTokens != 500 || s.Results()[0].IsError {
		t.Errorf("%d writes, %+v after %+v", writes, out, s.Results()[0])
	}
}

// cutOffAtStop starts a run, and closes its session when the tool "stop" is called. It returns the options
// with which to open the session again. The tool "delegate" spawns the sub-agent "kid".
func cutOffAtStop(t *testing.T, h *hosttest.Host) (resume agent.Options) {
	t.Helper()
	var s *testSession
	opts := agent.Options{Session: "s", Tools: []host.LocalTool{
		localTool("stop", func(context.Context, string) *sdk.Result { return &sdk.Result{Content: fmt.Sprint(s.Close())} }),
		localTool("delegate", func(ctx context.Context, _ string) *sdk.Result {
			return &sdk.Result{Content: fmt.Sprint(s.Spawn(ctx, "kid", "go"))}
		}),
	}}
	s = openSession(t, h, opts)
	if _, err := s.Run(t.Context(), "go"); !errors.Is(err, journal.ErrClosed) {
		t.Fatalf("Run: %v", err)
	}
	return opts
}

func TestAChildWhoseCallerIsGoneIsEndedAndCounted(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {{call("delegate", "")}}, "kid": {{spawn("grand")}}, "grand": {{call("stop", "")}}}.model()
	h := startHost(t, m, "subagents: {kid: {}, grand: {}}", "")
	s := openSession(t, h, cutOffAtStop(t, h))
	out := s.Finish(agent.Completed)
	if end := checkChildren(t, h, s, out, 1)[0]; end.Reason != "user_abort" || out.TotalTokens != 400 || len(m.Requests()) != 4 {
		t.Errorf("after %d requests, the child ended with %+v and the run with %+v", len(m.Requests()), end, out)
	}
}

func TestGCKeepsChildrenAsLongAsTheirParent(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {{spawn("early")}, {spawn("kid")}}, "early": {{spawn("grand")}}, "kid": {{call("stop", "")}}}.model()
	site := newSite(t, "packages: []\n"+agentYAML("subagents: {early: {}, kid: {}, grand: {}}")).WithModel(m)
	h := site.Start()
	state, err := host.OpenState(site.File, &site.Options)
	must(t, err)
	defer state.Close()
	collect := func(removed int, unfinished ...string) {
		t.Helper()
		report, err := state.GC(t.Context(), &host.GCOptions{OlderThan: time.Nanosecond})
		must(t, err)
		if len(report.Sessions) != removed || !slices.Equal(report.Unfinished, unfinished) {
			t.Fatalf("the report is %+v", report)
		}
	}
	opts := cutOffAtStop(t, h)
	collect(0, "s")
	s := openSession(t, h, opts)
	if end := checkChildren(t, h, s, s.Finish(agent.Completed), 2)[1]; end.Reason != "completed" {
		t.Errorf("the child ended with %+v", end)
	}
	collect(4)
}
