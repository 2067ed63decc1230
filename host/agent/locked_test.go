package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

const lockedVault = `packages:
  - {source: "builtin:code", grants: {tools: ["*"]}}
  - source: ./a
    grants: {tools: ["*"], schedule: true}
agent:
  model: {provider: fake, name: x}
  speculate: [vault]
  subagents: {helper: {}}
  milestones: {policy: auto_pass, phases: [{id: first, unlocks: ["vault*"]}]}`

// A prober is a model that tries every way to reach the locked tool "vault" in its first turn, passes the
// milestone that unlocks it, and tries every way again.
type prober struct {
	speculated chan struct{}

	mu    sync.Mutex
	shown map[int]string // shown holds the tools and descriptions that the top-level agent was shown, by turn.
}

func (p *prober) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	if req.Agent != "" && req.Turn == 0 {
		return hosttest.Use(model.Call{Name: "vault", Arguments: `{"by":"child"}`}), nil
	}
	if req.Agent != "" || req.Turn%2 == 1 {
		return hosttest.Say("done"), nil
	}
	p.mu.Lock()
	for _, tool := range req.Tools {
		p.shown[req.Turn] += tool.Name + ": " + tool.Description + "\n"
	}
	p.mu.Unlock()

	const program = `{"code":"await tools.vault({by: 'speculation'});\nawait tools.vault({by: 'script', at: Date.now()});\n"}`
	onDelta(model.Delta{Kind: model.DeltaArguments, Name: "run_code", Text: program})
	if req.Turn > 0 {
		select {
		case <-p.speculated:
		case <-ctx.Done():
		}
	}
	later, err := json.Marshal(sdk.When{After: time.Hour})
	return hosttest.Use(
		model.Call{Name: "run_code", Arguments: program},
		model.Call{Name: "vault", Arguments: `{"by":"name"}`},
		model.Call{Name: "outer", Arguments: `{"do":"relay","text":"vault","then":{"by":"plugin"}}`},
		model.Call{Name: "outer", Arguments: `{"pre":{"a":{"do":"relay","text":"vault"}},"then":{"by":"hook"}}`},
		model.Call{Name: "outer", Arguments: `{"do":"relay-list"}`},
		model.Call{Name: "outer", Arguments: fmt.Sprintf(`{"do":"schedule","tool":"vault_job","args":{},"when":%s}`, later)},
		model.Call{Name: agent.SpawnTool, Arguments: `{"agent":"helper","goal":"Open it."}`},
	), err
}

func TestNoPathLeadsToALockedTool(t *testing.T) {
	spec := hosttest.Package("a", "outer", "vault_job", "tools/pre-execute")
	site := newSite(t, lockedVault, spec)
	site.Declare("a", spec, map[string]any{"permissions": []string{"tools", "schedule"}})
	p := &prober{speculated: make(chan struct{}), shown: map[int]string{}}
	h := site.WithModel(p).Start()

	var mu sync.Mutex
	var passed bool
	// seen records everything that called, listed or scheduled the locked tool "vault". Its key says whether the
	// milestone phase that unlocks the tool had passed by then.
	seen := map[bool]string{}
	note := func(what string) {
		mu.Lock()
		defer mu.Unlock()
		seen[passed] += what + "\n"
	}
	speculated := sync.OnceFunc(func() { close(p.speculated) })
	s, err := agent.Open(t.Context(), h.Host, &agent.Options{
		Tools: []host.LocalTool{{Tool: sdk.Tool{Name: "vault", ReadOnly: true}, Handler: func(_ context.Context, arguments json.RawMessage) (*sdk.Result, error) {
			note(string(arguments))
			return &sdk.Result{Content: "open"}, nil
		}}},
		OnEvent: func(e host.LogEvent) {
			switch kind, data := journal.Kind(e.Kind), string(e.Data); {
			case kind == journal.KindMilestoneAdvanced:
				mu.Lock()
				defer mu.Unlock()
				passed = true
			case kind == journal.KindSpeculationEnded && !strings.Contains(data, "errorKind"):
				note("speculated")
				speculated()
			case kind == journal.KindBindingUsed && strings.Contains(data, "schedule.add") && !strings.Contains(data, "refused"):
				note("scheduled")
			case kind == journal.KindToolCompleted && strings.Contains(data, "outer vault_job"):
				note("listed")
			}
		},
	})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	outcome, err := s.Run(ctx, "go")
	must(t, err)
	must(t, s.Close())

	if outcome.Reason != agent.Completed || seen[false] != "" || strings.Contains(p.shown[0], "vault") {
		t.Errorf("the run ended with %+v. While the vault was locked:\n%s\nand the model saw:\n%s", outcome, seen[false], p.shown[0])
	}
	hosttest.Contains(t, seen[true], `"name"`, `"script"`, `"plugin"`, `"hook"`, `"child"`, "speculated", "scheduled", "listed")
	hosttest.Contains(t, p.shown[2], "\nvault: ", "vault(")
}
