package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// hookLatency compares the time of a frockhost pre-execute hook with that of starting a shell command as a hook.
// For frockhost it times a whole call to a tool that runs in the host's own process, so the hook is the only round
// trip to another process.
var hookLatency = row{
	name: "hookLatency", unit: "µs", target: atMost(0.1),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		sh, err := exec.LookPath("sh")
		if err != nil {
			return nil, nil, fmt.Errorf("%w: its peer is a shell, and there is no sh on the PATH", errSkipped)
		}
		ours, err := hookedCall(ctx, l)
		return latency(ours), latency(commandHook(sh)), err
	},
}

func hookedCall(ctx context.Context, l *lab) (operation, error) {
	tool := func(name string) host.LocalTool {
		const schema = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"],"additionalProperties":false}`
		return host.LocalTool{
			Tool: sdk.Tool{Name: name, ReadOnly: true, InputSchema: json.RawMessage(schema)},
			Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
				return &sdk.Result{Content: small.text}, nil
			},
		}
	}
	r, err := l.begin(ctx, &host.RunOptions{Tools: []host.LocalTool{tool("allowed"), tool("forbidden")}}, "hook")
	if err != nil {
		return nil, err
	}
	if res, err := r.Call(ctx, "forbidden", small.arguments); err != nil || res.ErrorKind != sdk.KindDenied {
		return nil, fmt.Errorf("the hook is not being asked: got %+v, %w", res, err)
	}
	return small.through(toolEcho(r, "allowed")), nil
}

func commandHook(sh string) operation {
	event := fmt.Appendf(nil, `{"name":"allowed","arguments":%s}`, small.arguments)
	return func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, sh, "-c", "cat")
		cmd.Stdin = bytes.NewReader(event)
		reply, err := cmd.Output()
		if err == nil && !bytes.Equal(reply, event) {
			return fmt.Errorf("the command answered %.200q", reply)
		}
		return err
	}
}
