// Package childtest tests sub-agents on a real host.
package childtest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/agent/internal/agenttest"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	host.Main(host.Builtin{Manifest: code.Manifest, Main: code.Main})
	if file := os.Getenv(victimVariable); file != "" {
		beVictim(file)
	}
	m.Run()
}

var (
	call = agenttest.Call
	use  = hosttest.Use
	say  = hosttest.Say
)

func spawn(name string) model.Call {
	return call(agent.SpawnTool, fmt.Sprintf(`{"agent":%q,"goal":"the goal"}`, name))
}

func script(source string) model.Call { return call("run_code", fmt.Sprintf(`{"code":%q}`, source)) }

// A cast holds the calls of each agent's steps, with "" for the first run. After those, each says
// "done". A reply costs 100 tokens.
type cast map[string][][]model.Call

func (c cast) model() *hosttest.Model {
	return hosttest.ModelFunc(func(_ context.Context, req *model.Request) (*model.Reply, error) {
		reply := say("done")
		if steps := c[req.Agent]; req.Turn < len(steps) {
			reply = use(steps[req.Turn]...)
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

func logOf(t *testing.T, h *hosttest.Host, id string) (log []journal.Event) {
	t.Helper()
	for e, err := range journal.Read(t.Context(), agenttest.Store(t, h), id, 0) {
		agenttest.Must(t, err)
		log = append(log, e)
	}
	return log
}

// settled checks that s has had so many children, that each has ended in both logs, and that the run's
// tokens are those of all the logged replies. It returns how the children ended.
func settled(t *testing.T, h *hosttest.Host, s *agenttest.Session, out *agent.Outcome, children int) []journal.AgentFinished {
	t.Helper()
	log := s.Log()
	spawned, finished := agenttest.All[journal.AgentSpawned](log), agenttest.All[journal.AgentFinished](log)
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
	if n := len(agenttest.All[journal.RunTerminal](log)); n != 1 {
		t.Errorf("a log has %d ends", n)
	}
	for _, reply := range agenttest.All[journal.LLMCompleted](log) {
		tokens += reply.Usage.Total()
	}
	for _, child := range agenttest.All[journal.AgentSpawned](log) {
		tokens += tokensIn(t, h, logOf(t, h, child.SessionID))
	}
	return tokens
}
