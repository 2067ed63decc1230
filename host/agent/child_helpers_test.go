package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

func spawn(name string) model.Call {
	return call(agent.SpawnTool, fmt.Sprintf(`{"agent":%q,"goal":"the goal"}`, name))
}

func runCode(source string) model.Call { return call("run_code", fmt.Sprintf(`{"code":%q}`, source)) }

// A callPlan maps each agent's name to the tool calls of each of its steps. The top-level agent's name is "".
// After its planned steps, an agent says "done". Every reply costs 100 tokens.
type callPlan map[string][][]model.Call

func (c callPlan) model() *hosttest.Model {
	return hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		reply := hosttest.Say("done")
		if steps := c[req.Agent]; req.Turn < len(steps) {
			reply = hosttest.Use(steps[req.Turn]...)
		}
		reply.Usage = model.Usage{Input: 90, Output: 10}
		return reply, nil
	})
}

func requestsOf(m *hosttest.Model, name string) (requests []model.Request) {
	for _, req := range m.Requests() {
		if req.Agent == name {
			requests = append(requests, req)
		}
	}
	return requests
}

func outcomeIn(t *testing.T, res *sdk.Result) (out agent.Outcome) {
	t.Helper()
	if err := json.Unmarshal([]byte(res.Content), &out); err != nil {
		t.Fatalf("%v: %s", err, res.Content)
	}
	return out
}

// checkChildren checks that the session has had the given number of sub-agents, that each has ended in its own
// log and in the parent's, and that the run's tokens are those of all the logged replies. It returns the
// events that record how the sub-agents ended.
func checkChildren(t *testing.T, h *hosttest.Host, s *testSession, out *agent.Outcome, children int) []journal.AgentFinished {
	t.Helper()
	log := s.Log()
	spawned, finished := eventsOf[journal.AgentSpawned](log), eventsOf[journal.AgentFinished](log)
	if len(spawned) != children || len(finished) != children {
		t.Fatalf("%d children began and %d ended, want %d", len(spawned), len(finished), children)
	}
	if want := tokensIn(t, h, log); out.TotalTokens != want {
		t.Errorf("the run counts %d tokens, and the logs hold %d", out.TotalTokens, want)
	}
	return finished
}

func tokensIn(t *testing.T, h *hosttest.Host, log []journal.Event) (tokens int) {
	t.Helper()
	if n := len(eventsOf[journal.RunTerminal](log)); n != 1 {
		t.Errorf("a log has %d ends", n)
	}
	for _, reply := range eventsOf[journal.LLMCompleted](log) {
		tokens += reply.Usage.Total()
	}
	for _, child := range eventsOf[journal.AgentSpawned](log) {
		tokens += tokensIn(t, h, logOf(t, h, child.SessionID))
	}
	return tokens
}
