package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func spawns(n int, name string) []model.Call { return slices.Repeat([]model.Call{spawn(name)}, n) }

// Eight sub-agents must all be running before any of them goes on. Each then spawns a sub-agent of its own
// while it holds one of its parent's slots.
func TestChildrenRunSideBySideWithinBounds(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {spawns(10, "kid")}, "kid": {{call("meet", ""), spawn("grand")}}}.model()
	h := startHost(t, m, "subagents: {kid: {}, grand: {}}", "")
	var arrived atomic.Int32
	met := make(chan struct{})
	running, most := 0, 0
	s := openSession(t, h, agent.Options{
		Tools: []host.LocalTool{localTool("meet", func(context.Context, string) *sdk.Result {
			if arrived.Add(1) == 8 {
				close(met)
			}
			<-met
			return nil
		})},
		OnEvent: func(e host.LogEvent) {
			running += map[journal.Kind]int{journal.KindAgentSpawned: 1, journal.KindAgentFinished: -1}[journal.Kind(e.Kind)]
			most = max(most, running)
		},
	})
	out := s.Ask("go", agent.Completed)
	checkChildren(t, h, s, out, 10)
	if most != 8 || out.TotalTokens != 3200 {
		t.Errorf("%d ran at once, for %d tokens", most, out.TotalTokens)
	}
}

func TestDepthAndNumberAreBounded(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {{spawn("self")}, spawns(64, "leaf")}, "self": {{spawn("self")}}}.model()
	h := startHost(t, m, "subagents: {self: {}, leaf: {}}", "")
	s := openSession(t, h, agent.Options{})
	checkChildren(t, h, s, s.Ask("go", agent.Completed), 64)
	requests := requestsOf(m, "self")
	refused := slices.DeleteFunc(s.Results(), func(r *sdk.Result) bool { return !r.IsError })
	if len(requests) != 6 || len(refused) != 1 {
		t.Fatalf("%d requests and %d refusals", len(requests), len(refused))
	}
	hosttest.Contains(t, requests[3].Messages[2].Result.Content, "nested 3 deep")
	hosttest.Contains(t, refused[0].Content, "has started 64 sub-agents")
}

func TestAFailedChildIsAnErrorResult(t *testing.T) {
	t.Parallel()
	m := hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		switch {
		case req.Agent == "broken":
			return nil, &model.Error{Kind: model.Permanent, Message: "no such model"}
		case req.Agent == "slow":
			return hosttest.Use(call("read", "")), nil
		case req.Agent == "" && req.Turn == 0:
			return hosttest.Use(spawn("broken"), spawn("slow"), spawn("fine")), nil
		}
		return hosttest.Say("<done>"), nil
	})
	h := startHost(t, m, "subagents: {broken: {}, slow: {maxSteps: 2}, fine: {}}", "")
	s := openSession(t, h, agent.Options{Tools: localTools(nil)})
	checkChildren(t, h, s, s.Ask("go", agent.Completed), 3)
	for i, want := range [][]string{{`"reason":"error"`, "no such model"}, {`"reason":"max_steps"`, "agent.subagents.slow.maxSteps is 2"}, {`"text":"<done>"`}} {
		res := s.Results()[i]
		hosttest.Contains(t, res.Content, want...)
		if res.IsError != (i < 2) {
			t.Errorf("the result is %+v", res)
		}
	}
}

func TestCancellationReachesEveryChild(t *testing.T) {
	t.Parallel()
	m := callPlan{"": {spawns(2, "kid")}, "kid": {{spawn("grand")}}, "grand": {{call("read", "")}}}.model()
	h := startHost(t, m, "subagents: {kid: {}, grand: {}}", "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var waiting atomic.Int32
	var ended sync.Map
	s := openSession(t, h, agent.Options{
		Tools: []host.LocalTool{localTool("read", func(ctx context.Context, _ string) *sdk.Result {
			if waiting.Add(1) == 2 {
				cancel()
			}
			<-ctx.Done()
			return nil
		})},
		OnChildEvent: func(c agent.Child, e host.LogEvent) {
			if e.Kind == string(journal.KindRunTerminal) {
				ended.Store(c.Agent, string(e.Data))
			}
		},
	})
	checkChildren(t, h, s, s.Ends(agent.UserAbort)(s.Run(ctx, "go")), 2)
	for _, name := range []string{"kid", "grand"} {
		end, _ := ended.Load(name)
		hosttest.Contains(t, fmt.Sprint(end), `"reason":"user_abort"`)
	}
}

func TestSpawnWithARunGoing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool           string
		within         bool
		tokens, writes int
	}{{"put", true, 600, 2}, {"read", true, 600, 0}, {"put", false, 200, 2}} {
		m := callPlan{"": {{call(c.tool, "")}}, "kid": {{call("write", "")}}}.model()
		var s *testSession
		writes, children := 0, map[string]bool{}
		s = openSession(t, startHost(t, m, "subagents: {kid: {}}", ""), agent.Options{Tools: []host.LocalTool{
			localTool("write", func(context.Context, string) *sdk.Result { writes++; return nil }),
			localTool(c.tool, func(ctx context.Context, _ string) *sdk.Result {
				if !c.within {
					ctx = t.Context()
				}
				for range 2 {
					if out, err := s.Spawn(ctx, "kid", "go"); err == nil && out.Reason == agent.Completed {
						children[out.SessionID] = true
					}
				}
				return nil
			}),
		}})
		if out := s.Ask("go", agent.Completed); len(children) != 2 || out.TotalTokens != c.tokens || writes != c.writes {
			t.Errorf("%+v: %d children, %d tokens, %d writes", c, len(children), out.TotalTokens, writes)
		}
	}
}

func TestSpawnWithNoRun(t *testing.T) {
	t.Parallel()
	m := callPlan{}.model()
	s := openSession(t, startHost(t, m, "subagents: {kid: {inherit: full}}", ""), agent.Options{})
	_, err := s.Spawn(t.Context(), "kit", "go")
	hosttest.Contains(t, fmt.Sprint(err), `has no "kit"`, `"kid"`)
	_, err = s.Spawn(t.Context(), "kid", " ")
	hosttest.Contains(t, fmt.Sprint(err), "empty")

	s.Ends(agent.Completed)(s.Spawn(t.Context(), "kid", "before"))
	if _, err := s.Resume(t.Context()); !errors.Is(err, agent.ErrNoRun) {
		t.Errorf("Resume: %v", err)
	}
	s.Ask("go", agent.Completed)
	s.Ends(agent.Completed)(s.Spawn(t.Context(), "kid", "after"))
	if got := requestsOf(m, "kid"); len(got[0].Messages) != 1 || len(got[1].Messages) != 3 || len(s.History()) != 2 {
		t.Errorf("the children were sent %+v", got)
	}
	if links := eventsOf[journal.AgentFinished](s.Log()); len(links) != 2 {
		t.Errorf("the log has %+v", links)
	}
}
