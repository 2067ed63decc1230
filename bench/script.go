package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// scriptLatency compares running a trivial script in builtin:code's running process with starting Node.js for
// it.
var scriptLatency = row{
	name: "scriptLatency", unit: "µs", target: atMost(0.05),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		node, err := exec.LookPath("node")
		if err != nil {
			return nil, nil, fmt.Errorf("%w: its peer is Node.js, and there is no node on the PATH", errSkipped)
		}
		ours, err := runCode(ctx, l)
		return latency(ours), latency(startNode(node)), err
	},
}

func runCode(ctx context.Context, l *lab) (operation, error) {
	r, err := l.begin(ctx, nil, "builtin:code")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		res, err := r.Call(ctx, "run_code", json.RawMessage(`{"code":"return 6 * 7"}`))
		if err == nil && !strings.Contains(res.Content, `"result":42`) {
			return fmt.Errorf("run_code answered %.200q", res.Content)
		}
		return err
	}, nil
}

// startNode returns an operation that runs a trivial script in a new Node.js process. The script prints
// nothing, because loading the console would slow Node.js down.
func startNode(node string) operation {
	return func(ctx context.Context) error {
		return exec.CommandContext(ctx, node, "-e", "if (6 * 7 !== 42) throw 0").Run()
	}
}
