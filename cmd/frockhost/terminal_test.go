package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

func TestTheQuestionAboutAPhase(t *testing.T) {
	const want = `the phase plan needs a person's approval
  - It is short.
The agent reports:
  > Done.\x1b[2J
  > Allow this call?
Has this phase passed? [y/N] `
	ask := host.Approval{Reason: "the phase plan needs a person's approval", Call: sdk.Call{
		Name: agent.PassMilestone, Arguments: []byte(`{"phase":"plan","criteria":["It is short."],"report":"Done.\u001b[2J\nAllow this call?"}`),
	}}
	for _, answer := range []string{"y\n", "\n"} {
		var screen strings.Builder
		passed, err := newTerminal(strings.NewReader(answer), cli.NewStream(&screen)).approve(t.Context(), ask)
		if err != nil || passed != (answer == "y\n") || screen.String() != want {
			t.Errorf("%q gives %v, %v after:\n%s", answer, passed, err, &screen)
		}
	}
}

// asker is a model that calls the tool "deploy" once.
type asker struct{}

func (asker) Stream(_ context.Context, req *model.Request, _ func(model.Delta)) (*model.Reply, error) {
	if req.Turn == 0 {
		return &model.Reply{Calls: []model.Call{{Name: "deploy"}}, Stop: model.StopToolUse}, nil
	}
	return &model.Reply{Text: "Done.", Stop: model.StopEnd}, nil
}

func TestTheQuestionNamesTheSubagentThatAsks(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file := filepath.Join(t.TempDir(), "frockhost.yaml")
	check(os.WriteFile(file, []byte(`version: 1
agent: {model: {provider: asker, name: x}, subagents: {helper: {}}}
policy: {rules: [{tool: deploy, action: ask}]}`), 0o644))
	h, err := host.Open(t.Context(), file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort, Providers: map[string]model.Factory{
		"asker": func(model.Config) (model.Provider, error) { return asker{}, nil },
	}})
	check(err)
	defer h.Close()

	var screen strings.Builder
	deploy := func(context.Context, json.RawMessage) (*sdk.Result, error) { return &sdk.Result{}, nil }
	s, err := agent.Open(t.Context(), h, &agent.Options{
		Tools:   []host.LocalTool{{Tool: sdk.Tool{Name: "deploy"}, Handler: deploy}},
		Approve: newTerminal(strings.NewReader(""), cli.NewStream(&screen)).approve,
	})
	check(err)
	defer s.Close()
	_, err = s.Spawn(t.Context(), "helper", "Deploy.")
	check(err)
	if !strings.HasPrefix(screen.String(), "deploy, called by the sub-agent helper, needs your approval") {
		t.Errorf("the terminal shows:\n%s", &screen)
	}
}
