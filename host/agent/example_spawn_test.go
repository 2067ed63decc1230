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

func ExampleSession_Spawn() {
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
	check(os.WriteFile(file, []byte(`
version: 1
agent:
  model: {provider: parrot, name: polly}
  subagents:
    lookout: {role: explore, tools: [weather], isolation: read_only}
`), 0o644))

	h, err := host.Open(ctx, file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort, Providers: map[string]model.Factory{
		"parrot": func(model.Config) (model.Provider, error) { return parrot{}, nil },
	}})
	check(err)
	defer h.Close()

	session, err := agent.Open(ctx, h, &agent.Options{Tools: []host.LocalTool{{
		Tool: sdk.Tool{Name: "weather", ReadOnly: true},
		Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
			return &sdk.Result{Content: "snowing"}, nil
		},
	}}})
	check(err)
	defer session.Close()

	// No run need be going.
	outcome, err := session.Spawn(ctx, "lookout", "Look out of the window.")
	check(err)
	fmt.Printf("%s: %s\n", outcome.Reason, outcome.Text)
	// Output: completed: It is snowing.
}
