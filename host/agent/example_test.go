package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// parrot stands in for a provider such as anthropic.New. It calls a tool and repeats the result.
type parrot struct{}

func (parrot) Stream(_ context.Context, req *model.Request, _ func(model.Delta)) (*model.Reply, error) {
	if result := req.Messages[len(req.Messages)-1].Result; result != nil {
		return &model.Reply{Text: "It is " + result.Content + ".", Stop: model.StopEnd}, nil
	}
	return &model.Reply{Calls: []model.Call{{Name: "weather"}}, Stop: model.StopToolUse}, nil
}

var weather = host.LocalTool{
	Tool: sdk.Tool{Name: "weather", ReadOnly: true},
	Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
		return &sdk.Result{Content: "raining"}, nil
	},
}

func fatalIf(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openHost opens a host in a temporary folder, with the parrot as its model. more is added to the composition,
// and stop removes the folder.
func openHost(ctx context.Context, more string) (h *host.Host, stop func()) {
	dir, err := os.MkdirTemp("", "example-")
	fatalIf(err)
	file := filepath.Join(dir, "frockhost.yaml")
	fatalIf(os.WriteFile(file, []byte("version: 1\nagent:\n  model: {provider: parrot, name: polly}\n"+more), 0o644))
	h, err = host.Open(ctx, file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort, Providers: map[string]model.Factory{
		"parrot": func(model.Config) (model.Provider, error) { return parrot{}, nil },
	}})
	fatalIf(err)
	return h, func() {
		fatalIf(h.Close())
		fatalIf(os.RemoveAll(dir))
	}
}

func Example() {
	ctx := context.Background()
	h, stop := openHost(ctx, "")
	defer stop()

	session, err := agent.Open(ctx, h, &agent.Options{Tools: []host.LocalTool{weather}})
	fatalIf(err)
	defer session.Close()

	outcome, err := session.Run(ctx, "What is the weather like?")
	fatalIf(err)
	fmt.Printf("%s in %d steps: %s\n", outcome.Reason, outcome.Steps, outcome.Text)
	// Output: completed in 2 steps: It is raining.
}

func ExampleSession_Spawn() {
	ctx := context.Background()
	h, stop := openHost(ctx, `
  subagents:
    lookout: {role: explore, tools: [weather], isolation: read_only}
policy:
  rules: [{tool: weather, action: ask}]
`)
	defer stop()

	session, err := agent.Open(ctx, h, &agent.Options{
		Tools: []host.LocalTool{weather},
		Approve: func(ctx context.Context, ask host.Approval) (bool, error) {
			if child, ok := agent.ChildOf(ctx); ok {
				fmt.Println(child.Agent, "asks for", ask.Call.Name)
			}
			return true, nil
		},
	})
	fatalIf(err)
	defer session.Close()

	// Spawn works even while the session has no run.
	outcome, err := session.Spawn(ctx, "lookout", "Look out of the window.")
	fatalIf(err)
	fmt.Printf("%s: %s\n", outcome.Reason, outcome.Text)
	// Output:
	// lookout asks for weather
	// completed: It is raining.
}
