package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/host"
)

// viewLatency compares `go test` through the FUSE view of its folder with `go test` on the folder itself.
var viewLatency = row{
	name: "viewLatency", unit: "µs", target: atMost(1.3),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		for _, g := range host.ProbeSandbox(host.SandboxRequired).Guarantees {
			if g.Name == "views" && !g.Enforced {
				return nil, nil, fmt.Errorf("%w: %s", errSkipped, g.Detail)
			}
		}
		project := filepath.Join(l.scratch, "project")
		module := filepath.Join(project, "module")
		err := os.CopyFS(filepath.Join(module, "hostfs"), os.DirFS(filepath.Join(l.sources, "..", "internal", "hostfs")))
		if err == nil {
			err = os.WriteFile(filepath.Join(module, "go.mod"), []byte("module small\n\ngo 1.26\n"), 0o600)
		}
		if err != nil {
			return nil, nil, err
		}
		ours, err := goTest(ctx, l, project, false)
		if err != nil {
			return nil, nil, err
		}
		peer, err := goTest(ctx, l, project, true)
		return latency(ours), latency(peer), err
	},
}

// goTest opens a host, and returns an operation that tests the module in project. Both sides of the row are
// hosts of that one project, so they share the commands' home folder and its build cache.
func goTest(ctx context.Context, l *lab, project string, direct bool) (operation, error) {
	const text = `version: 1
packages:
  - source: builtin:command
    grants:
      workspace: [{path: ./module, access: write, direct: %t}]
      commands: {test: {argv: [go, test, -count=1, ./hostfs], deadline: 10m}}
      env: {CGO_ENABLED: "0"}
`
	r, err := l.openProject(ctx, project, fmt.Sprintf(text, direct))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		res, err := r.Call(ctx, "run_command", json.RawMessage(`{"name":"test"}`))
		if err == nil && !strings.HasPrefix(res.Content, "exit code 0\nok") {
			return errors.New("go test answered " + res.Content)
		}
		return err
	}, nil
}
