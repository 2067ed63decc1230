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

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "frockhost.yaml")
	check(os.WriteFile(file, []byte("version: 1\npackages: []\nagent: {model: {provider: parrot, name: polly}}"), 0o644))

	h, err := host.Open(ctx, file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort, Providers: map[string]model.Factory{
		"parrot": func(model.Config) (model.Provider, error) { return parrot{}, nil },
	}})
	check(err)
	defer h.Close()

	session, err := agent.Open(ctx, h, &agent.Options{Tools: []host.LocalTool{{
		Tool: sdk.Tool{Name: "weather", ReadOnly: true},
		Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
			return &sdk.Result{Content: "raining"}, nil
		},
	}}})
	check(err)
	defer session.Close()

	outcome, err := session.Run(ctx, "What is the weather like?")
	check(err)
	fmt.Printf("%s in %d steps: %s\n", outcome.Reason, outcome.Steps, outcome.Text)
	// Output: completed in 2 steps: It is raining.
}
