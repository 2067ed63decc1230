package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/sdk"
)

// An effect is one call of the tool "write", with the number of events that were on disk when it ran.
type effect struct {
	arguments string
	synced    int
}

func costing100(replies ...*model.Reply) *hosttest.Model {
	for _, r := range replies {
		r.Usage = model.Usage{Input: 90, Output: 10}
	}
	return hosttest.Replies(replies...)
}

// cutEverywhere runs prompts, and then resumes a copy of each prefix of the log and checks that no write is
// repeated. A loss of power can leave just that prefix at any time until later events are synced to disk, so every
// write that ran before that sync counts as done.
func cutEverywhere(t *testing.T, h *hosttest.Host, prompts []string, want agent.Reason, check func(cut, resumed []journal.Event)) {
	t.Helper()
	open := func(id string, effects *[]effect) (s *testSession) {
		s = openSession(t, h, agent.Options{
			Session: id,
			Approve: func(context.Context, host.Approval) (bool, error) { return true, nil },
			Tools: localTools(func(tool, arguments string) {
				if tool == "write" {
					*effects = append(*effects, effect{arguments, s.Synced()})
				}
			}),
		})
		return s
	}
	var effects []effect
	var outcomes []*agent.Outcome
	whole := open("", &effects)
	for _, prompt := range prompts {
		outcomes = append(outcomes, whole.Ask(prompt, want))
	}
	stored := whole.Log()
	if len(effects) == 0 || whole.Synced() != len(stored) {
		t.Fatalf("%d effects, and %d of %d events synced", len(effects), whole.Synced(), len(stored))
	}

	for n := 1; n <= len(stored); n++ {
		cut := stored[:n]
		done := slices.DeleteFunc(slices.Clone(effects), func(e effect) bool { return e.synced > n })
		s := open(plantLog(t, h, cut), &done)
		run := len(eventsOf[journal.RunStarted](cut)) - 1
		if cut[n-1].Kind != journal.KindRunTerminal {
			if _, err := s.Run(t.Context(), "another"); !errors.Is(err, agent.ErrUnfinished) {
				t.Fatalf("cut at %d: Run: %v", n, err)
			}
		}
		got, uncut := s.Finish(want), outcomes[run]
		if got.Steps != uncut.Steps || got.TotalTokens != uncut.TotalTokens || got.Text != uncut.Text {
			t.Errorf("cut at %d: %+v, want %+v", n, got, uncut)
		}
		for _, prompt := range prompts[run+1:] {
			s.Ask(prompt, want)
		}
		times := map[string]int{}
		for _, e := range done {
			times[e.arguments]++
			if times[e.arguments] > 1 {
				t.Errorf("cut at %d: write(%s) ran twice", n, e.arguments)
			}
		}
		if len(s.History()) != len(whole.History()) {
			t.Errorf("cut at %d: %d messages, want %d", n, len(s.History()), len(whole.History()))
		}
		resumed := s.Log()
		if check != nil {
			check(cut, resumed)
		} else if len(done) != len(effects) {
			t.Errorf("cut at %d: the effects are %v, want %v", n, done, effects)
		}
	}
}

func TestCutAtEveryBoundary(t *testing.T) {
	t.Parallel()
	m := costing100(
		hosttest.Use(call("read", `{"n":1}`), call("read", `{"n":2}`), call("write", `{"n":3}`), call("put", `{"n":4}`)),
		hosttest.Use(call("write", `{"n":5}`), call("read", `{"fail":"fatal"}`), call("write", `{"n":6}`)),
		hosttest.Say("première"),
		hosttest.Use(call("write", `{"n":7}`), call("nothing", ""), model.Call{Name: "write", CutOff: true}, call("write", `{"n":8}`)),
		hosttest.Say("second"),
	)
	h := startHost(t, m, "", "policy: {rules: [{tool: write, action: ask}]}")
	cutEverywhere(t, h, []string{"one", "two"}, agent.Completed, nil)
}

func TestStepsAndTokensCarryOn(t *testing.T) {
	t.Parallel()
	for members, want := range map[string]agent.Reason{"maxSteps: 2": agent.MaxSteps, "tokenBudget: 200": agent.TokenBudget} {
		var replies []*model.Reply
		for i := range 4 {
			replies = append(replies, hosttest.Use(call("write", fmt.Sprintf(`{"n":%d}`, i))))
		}
		cutEverywhere(t, startHost(t, costing100(replies...), members, ""), []string{"one", "two"}, want, nil)
	}
}

func TestTimeCarriesOn(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(hosttest.Use(call("write", "")), hosttest.Say("done"))
	h := startHost(t, m, "timeout: 1h", "")
	whole := openSession(t, h, agent.Options{})
	whole.Ask("go", agent.Completed)
	cut := whole.Log()[:3] // The first three events end with the model's first reply.
	for spent, want := range map[time.Duration]agent.Reason{59 * time.Minute: agent.Completed, time.Hour: agent.Timeout} {
		longAgo := time.Now().Add(-48 * time.Hour)
		cut[0].Time, cut[1].Time, cut[2].Time = longAgo, longAgo, longAgo.Add(spent)
		ran := false
		s := openSession(t, h, agent.Options{Session: plantLog(t, h, cut), Tools: localTools(func(string, string) { ran = true })})
		s.Finish(want)
		s.Log()
		if ran != (want == agent.Completed) {
			t.Errorf("after %v, the call ran: %v", spent, ran)
		}
	}
}

func TestNestedCallsAndHiddenToolsAcrossAResume(t *testing.T) {
	t.Parallel()
	spec := hosttest.Package("a", "outer", "agent/tool-exposure")
	site := newSite(t, agentYAML("")+
		`packages: [{source: ./a, grants: {tools: [write, put]}, config: {on: {"agent/tool-exposure": {do: hide, text: put}}}}]`, spec)
	site.Declare("a", spec, map[string]any{"permissions": []string{"tools"}})
	m := costing100(hosttest.Use(
		model.Call{ID: "outer", Name: "outer", Arguments: `{"do":"relay","text":"write","then":{"n":1}}`},
		model.Call{ID: "hidden", Name: "put"},
		model.Call{ID: "detour", Name: "outer", Arguments: `{"do":"relay","text":"put","then":{}}`},
	), hosttest.Say("done"))

	listed := false
	cutEverywhere(t, site.WithModel(m).Start(), []string{"go"}, agent.Completed, func(cut, resumed []journal.Event) {
		for _, e := range eventsOf[journal.ToolStarted](resumed) {
			if e.Idempotent {
				t.Errorf("cut at %d: the hidden tool started", len(cut))
			}
		}
		started, ended := len(eventsOf[journal.ToolStarted](cut)), len(eventsOf[journal.ToolCompleted](cut))
		for _, e := range eventsOf[journal.ToolCompleted](resumed) {
			if e.CallID == "outer" && started == 2 && ended < 2 {
				hosttest.Contains(t, e.Result.Content, "may have had effects", "a call to write")
				listed = true
			}
		}
	})
	if !listed {
		t.Error("no cut fell within the nested call")
	}
}

func TestAHooksCallThatWasCutOffGetsAResult(t *testing.T) {
	t.Parallel()
	h := startHost(t, hosttest.Replies(hosttest.Say("done")), "", "")
	s := openSession(t, h, agent.Options{Session: plantLog(t, h, writtenLog(
		`run_started {"runId":"r","prompt":"go"}`,
		`tool_requested {"callId":"c","by":"audit","tool":"write"}`, `tool_started {"callId":"c"}`,
	))})
	s.Finish(agent.Completed)
	if got := eventsOf[journal.ToolCompleted](s.Log()); len(got) != 1 || got[0].Result.ErrorKind != sdk.KindOutcomeUnknown {
		t.Errorf("the results are %+v", got)
	}
}

// A resumed call whose approval is refused must not be reported as denied. That would tell the model that
// nothing has happened, though the first try may have had its effect.
func TestARepeatThatIsRefusedHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	h := startHost(t, hosttest.Replies(hosttest.Use(call("put", "")), hosttest.Say("done")), "", "policy: {rules: [{tool: put, action: ask}]}")
	for again, want := range map[bool]sdk.ErrorKind{true: "", false: sdk.KindOutcomeUnknown} {
		var s *testSession
		ran := 0
		opts := agent.Options{
			Session: fmt.Sprint(again),
			Approve: func(context.Context, host.Approval) (bool, error) { return ran == 0 || again, nil },
			Tools: localTools(func(string, string) {
				ran++
				if ran == 1 {
					_ = s.Close() // Closing the session cuts the run off, as a crash would.
				}
			}),
		}
		s = openSession(t, h, opts)
		if _, err := s.Run(t.Context(), "go"); !errors.Is(err, journal.ErrClosed) {
			t.Fatalf("Run: %v", err)
		}
		s = openSession(t, h, opts)
		s.Finish(agent.Completed)
		if got := s.Results()[0]; got.ErrorKind != want || (ran == 2) != again {
			t.Errorf("approved again: %t; the call ran %d times, with the result %+v", again, ran, got)
		}
	}
}

func TestFailingLogStopsTheRunAndLeavesItResumable(t *testing.T) {
	t.Parallel()
	m := hosttest.Replies(hosttest.Use(call("read", ""), call("write", "")), hosttest.Say("done"))
	h := startHost(t, m, "", "")
	db := storeOf(t, h)
	apply := func(w store.Write) {
		if err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{w}}); err != nil {
			t.Error(err)
		}
	}
	s := openSession(t, h, agent.Options{Session: "s", Tools: localTools(func(tool, _ string) {
		if tool == "write" {
			t.Error("a call with effects ran with no intent on disk")
		}
		// Recording another process as the session's owner makes the store refuse this process's writes to its
		// log.
		apply(store.Set("owner/s", []byte("another")))
	})})
	_, err := s.Run(t.Context(), "go")
	hosttest.Contains(t, fmt.Sprint(err), "write the log of session s")
	if _, err := s.Resume(t.Context()); err == nil || len(m.Requests()) != 1 {
		t.Errorf("with no log, Resume gives %v after %d requests", err, len(m.Requests()))
	}
	apply(store.Delete("owner/s"))
	s.Finish(agent.Completed)
	hosttest.Contains(t, s.History()[1].Text, "could not be logged")
	s.Log()
}

func TestClosingASessionCutsItsRunOff(t *testing.T) {
	t.Parallel()
	h := startHost(t, hosttest.Replies(hosttest.Use(call("write", "")), hosttest.Say("done")), "", "")
	var s *testSession
	ran := 0
	opts := agent.Options{Session: "s", Tools: localTools(func(string, string) {
		ran++
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})}
	s = openSession(t, h, opts)
	if _, err := s.Run(t.Context(), "go"); !errors.Is(err, journal.ErrClosed) {
		t.Fatalf("Run: %v", err)
	}
	s = openSession(t, h, opts)
	s.Finish(agent.Completed)
	if got := s.Results()[0]; ran != 1 || got.ErrorKind != sdk.KindOutcomeUnknown {
		t.Errorf("the call ran %d times, with the result %+v", ran, got)
	}
}
