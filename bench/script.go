package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// These are the names under which a lab mounts builtin:code, with its default settings and with Python too.
const (
	plainCode  = "builtin:code"
	pythonCode = "builtin:code with Python"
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
		ours, err := runCode(ctx, l, plainCode, `{"code":"return 6 * 7"}`)
		// The script prints nothing, because loading the console would slow Node.js down.
		return latency(ours), latency(runProgram(node, "-e", "if (6 * 7 !== 42) throw 0")), err
	},
}

// pythonLatency compares running a trivial Python cell in a warm builtin:code with starting Python for it.
var pythonLatency = row{
	name: "pythonLatency", unit: "µs", target: atMost(0.25),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		python, err := findPython(ctx)
		if err != nil {
			return nil, nil, err
		}
		ours, err := runCode(ctx, l, pythonCode, `{"language":"py","code":"6 * 7"}`)
		return latency(ours), latency(runProgram(python, "-c", "assert 6 * 7 == 42")), err
	},
}

// findPython returns the interpreter that python3 runs. The command itself may be a version manager's shell script, whose
// slow start would flatter frockhost.
func findPython(ctx context.Context) (string, error) {
	path, err := exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		return "", fmt.Errorf("%w: it needs a python3 that runs: %w", errSkipped, err)
	}
	return strings.TrimSpace(string(path)), nil
}

// runCode returns an operation that calls run_code with arguments, whose script must give 42.
func runCode(ctx context.Context, l *lab, plugin, arguments string) (operation, error) {
	r, err := l.begin(ctx, nil, plugin)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		res, err := r.Call(ctx, "run_code", json.RawMessage(arguments))
		if err == nil && !strings.Contains(res.Content, `"result":42`) {
			return fmt.Errorf("run_code answered %.200q", res.Content)
		}
		return err
	}, nil
}

func runProgram(path string, args ...string) operation {
	return func(ctx context.Context) error { return exec.CommandContext(ctx, path, args...).Run() }
}
