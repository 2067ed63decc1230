package schedule_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

type step = testplugin.Step

const (
	memberA = "{source: ./a, grants: {schedule: true, store: true, tools: [other]}}"
	both    = "packages: [" + memberA + ", {source: ./b}]"
)

var soon = sdk.When{After: time.Millisecond}

type site struct {
	*hosttest.Site
	t     *testing.T
	state *host.State
}

func newSite(t *testing.T, yaml string) *site {
	a := hosttest.Package("a", "plan", "job", "peek", "chat", "strict")
	a.Tools[2].ReadOnly = true
	a.Tools[3].Admission = &sdk.Admission{RunTypes: []string{"chat"}}
	a.Tools[4].InputSchema = []byte(`{"type":"object","required":["name"]}`)
	s := &site{Site: hosttest.New(t, yaml, a, hosttest.Package("b", "other", testplugin.Pre)), t: t}
	s.Declare("a", a, map[string]any{"permissions": []string{"schedule", "store", "tools"}})
	var err error
	s.state, err = host.OpenState(s.File, &s.Options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.state.Close() })
	return s
}

func later(tool string, args any, when sdk.When) testplugin.Later {
	return testplugin.Later{Step: step{Do: "schedule"}, Tool: tool, Args: args, When: when}
}

// serve runs h's schedules until the test ends.
func (s *site) serve(h *hosttest.Host) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan error)
	go func() { done <- h.RunSchedules(ctx) }()
	s.t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			s.t.Error(err)
		}
	})
}

func (s *site) pending() []host.Schedule {
	s.t.Helper()
	all, err := s.state.Schedules(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return all
}

// firings waits for the scheduled calls that have begun to end, and returns their logs.
func (s *site) firings() (logs []string) {
	s.t.Helper()
	for session, err := range s.state.Sessions(s.t.Context()) {
		if err != nil {
			s.t.Fatal(err)
		}
		if session.Kind != "schedule" {
			continue
		}
		var log strings.Builder
		for e, err := range s.state.Log(s.t.Context(), session.ID, &host.LogOptions{Follow: true}) {
			if err != nil {
				s.t.Fatal(err)
			}
			log.WriteString(e.Kind + " " + string(e.Data) + "\n")
		}
		logs = append(logs, log.String())
	}
	return logs
}

// firing waits for a schedule to fire, and returns that session's log.
func (s *site) firing(id string) (found string) {
	s.t.Helper()
	hosttest.Eventually(s.t, id+" fires", func() bool {
		for _, log := range s.firings() {
			if strings.HasPrefix(log, `schedule_fired {"scheduleId":"`+id) {
				found = log
			}
		}
		return found != ""
	})
	return found
}

func TestOnceAfterARestartWithTwoHosts(t *testing.T) {
	s := newSite(t, both)
	first := s.Start()
	var ids []string
	for range 10 {
		ids = append(ids, first.Run(nil).Call("plan", later("job", step{Do: "store-increment", Text: "n"}, soon)).OK())
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if err := first.RunSchedules(t.Context()); !errors.Is(err, host.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}

	one, two := s.Open(), s.Open()
	s.serve(one)
	s.serve(two)
	for _, id := range ids {
		s.firing(id)
	}
	one.Run(nil).Call("peek", step{Do: "store-get", Text: "n"}).Is("10")
	if fired, left := len(s.firings()), s.pending(); fired != 10 || len(left) != 0 {
		t.Errorf("%d fired and %v are left", fired, left)
	}
}

func TestAFiringHasItsCreatorsLimits(t *testing.T) {
	s := newSite(t, both+"\npolicy: {rules: [{tool: peek, action: ask}]}")
	h := s.Start()
	wide := h.Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) { return true, nil }})
	narrow := h.Run(&host.RunOptions{Only: []string{"plan", "job"}})
	relay := map[string]any{"do": "relay", "text": "other", "then": step{Do: "say", Text: "ab", N: 2}}
	guarded := testplugin.Args{Pre: map[string]step{"b": {Do: "deny", Text: "no"}}}
	want := map[string]string{
		wide.Call("plan", later("job", relay, soon)).OK():   `"content":"abab"`,
		narrow.Call("plan", later("job", relay, soon)).OK(): "not among this run's tools",
		wide.Call("plan", later("peek", nil, soon)).OK():    "nobody to ask",
		wide.Call("plan", later("job", guarded, soon)).OK(): "denied by b",

		wide.Call("plan", later("job", later("job", nil, soon), soon)).OK(): `"operation":"schedule.add"`,
	}
	began := time.Now()
	s.serve(h)
	for id, part := range want {
		hosttest.Contains(t, s.firing(id), part)
	}
	if left := s.pending(); len(left) != 1 || left[0].Next.Before(began.Add(time.Minute)) {
		t.Errorf("got %+v, want the call that a firing scheduled, a minute later", left)
	}
	narrow.Call("plan", later("peek", nil, soon)).Fails(sdk.KindRecoverable, "may not call it")
}

func TestRefusalsListAndCancel(t *testing.T) {
	s := newSite(t, "packages: ["+memberA+", {source: ./b}, {source: ./c, grants: {schedule: true}}]")
	c := hosttest.Package("c", "stranger")
	s.Declare("c", c, map[string]any{"permissions": []string{"schedule"}})
	s.Install("c", c)
	run := s.Start().Run(nil)
	run.Call("plan", later("other", nil, soon)).Fails(sdk.KindRecoverable, "only its own tools")
	run.Call("plan", later("chat", nil, soon)).Fails(sdk.KindRecoverable, "does not admit automation")
	run.Call("plan", later("strict", nil, soon)).Fails(sdk.KindRecoverable, "invalid arguments for strict", "name")
	run.Call("plan", later("job", step{Text: strings.Repeat("x", 16<<10)}, soon)).Fails(sdk.KindRecoverable, "16 KiB")
	run.Call("plan", later("job", nil, sdk.When{Every: time.Second})).Fails(sdk.KindRecoverable, "minimum")
	run.Call("peek", later("job", nil, soon)).Fails(sdk.KindRecoverable, "read-only")

	second := run.Call("plan", later("strict", map[string]int{"name": 1}, sdk.When{Cron: "@yearly"})).OK()
	first := run.Call("plan", later("job", nil, sdk.When{At: time.Now().Add(-time.Second), Every: time.Hour})).OK()
	list, cancel := step{Do: "schedule-ids"}, step{Do: "schedule-cancel", Text: first}
	run.Call("stranger", list).Is("")
	run.Call("stranger", cancel).Fails(sdk.KindRecoverable, "no such schedule")
	run.Call("peek", cancel).Fails(sdk.KindRecoverable, "read-only")
	run.Call("peek", list).Is(first + " " + second)
	run.Call("plan", cancel).OK()
	run.Call("peek", list).Is(second)
}

func TestAFiringFollowsTheComposition(t *testing.T) {
	for name, tc := range map[string]struct{ yaml, tool string }{
		"grant dropped":   {yaml: "packages: [{source: ./a}]"},
		"package dropped": {yaml: "packages: [{source: ./b}]"},
		"prefix added":    {"packages: [{source: ./a, prefix: x_, grants: {schedule: true}}]", "x_job"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, both)
			h := s.Start()
			id := h.Run(nil).Call("plan", later("job", nil, sdk.When{After: 1, Every: time.Hour})).OK()
			s.Compose(tc.yaml)
			s.Lock()
			if err := h.Reload(t.Context()); err != nil {
				t.Fatal(err)
			}
			s.serve(h)
			if tc.tool != "" {
				hosttest.Contains(t, s.firing(id), `"tool":"`+tc.tool, "tool_started")
				return
			}
			hosttest.Eventually(t, "it waits", func() bool { return strings.Contains(s.Log(), "a schedule waits") })
			if fired, left := s.firings(), s.pending(); len(fired) > 0 || len(left) != 1 {
				t.Errorf("%v fired and %v are left", fired, left)
			}
			s.Compose(both)
			s.Lock()
			if err := h.Reload(t.Context()); err != nil {
				t.Fatal(err)
			}
			hosttest.Contains(t, s.firing(id), "tool_started")
		})
	}
}

func TestAnotherCompositionLeavesItAlone(t *testing.T) {
	s := newSite(t, both)
	theirs := s.Start().Run(nil).Call("plan", later("job", nil, soon)).OK()
	s.Write("other.yaml", s.Read("frockhost.yaml"))
	s.File = s.Path("other.yaml")
	h := s.Start()
	own := h.Run(nil).Call("plan", later("job", nil, soon)).OK()
	s.serve(h)
	s.firing(own)
	if left := s.pending(); len(left) != 1 || left[0].ID != theirs {
		t.Errorf("%v are left, want %s", left, theirs)
	}
}
