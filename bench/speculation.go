package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/script"
	"github.com/frockhost/frockhost/sdk"
)

// speculation compares the time from a streamed script's last token to its result, with speculation and
// without.
var speculation = row{name: "speculation", unit: "µs", target: atMost(0.2), waits: true, setup: javaScriptChain.setup}

// pythonSpeculation is speculation for a Python cell.
var pythonSpeculation = row{
	name: "pythonSpeculation", unit: "µs", target: atMost(0.2), waits: true,
	setup: func(ctx context.Context, l *lab) (ours, peer sampler, err error) {
		if _, err := findPython(ctx); err != nil {
			return nil, nil, err
		}
		return pythonChain.setup(ctx, l)
	},
}

// A chain is the parts of run_code's arguments, as JSON text, for a script that calls follow five times at its start.
type chain struct {
	plugin                         string
	opening, read, filler, closing string
}

var (
	javaScriptChain = chain{
		plugin: plainCode, opening: `{"code":"let at = 'start', sum = 0;\n`, read: `at = await tools.follow({after: at});\n`,
		filler: `sum += at.length;\n`, closing: `return at"}`,
	}
	pythonChain = chain{
		plugin: pythonCode, opening: `{"language":"py","code":"at, total = 'start', 0\n`, read: `at = tools.follow(after=at)\n`,
		filler: `total += len(at)\n`, closing: `\nat"}`,
	}
)

func (c chain) setup(ctx context.Context, l *lab) (ours, peer sampler, err error) {
	ours, err = c.stream(ctx, l, "[follow]")
	if err == nil {
		peer, err = c.stream(ctx, l, "[]")
	}
	return ours, peer, err
}

const (
	readTime      = 300 * time.Millisecond
	streamSeconds = 3
	streamPace    = 100 // streamPace is the scripted model's speed, in four-byte tokens a second.
)

// follow is a tool that stands for a slow read. Each call needs the answer of the one before, so the calls
// cannot overlap.
var follow = host.LocalTool{
	Tool: sdk.Tool{Name: "follow", ReadOnly: true},
	Handler: func(ctx context.Context, arguments json.RawMessage) (*sdk.Result, error) {
		var in struct{ After string }
		err := json.Unmarshal(arguments, &in)
		select {
		case <-time.After(readTime):
			return &sdk.Result{Content: in.After + "x"}, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	},
}

// arguments returns arguments for run_code that the scripted model takes streamSeconds to stream.
func (c chain) arguments() string {
	opening := c.opening + strings.Repeat(c.read, 5)
	room := streamSeconds*streamPace*4 - len(opening) - len(c.closing)
	return opening + strings.Repeat(c.filler, room/len(c.filler)) + strings.Repeat(" ", room%len(c.filler)) + c.closing
}

func (c chain) stream(ctx context.Context, l *lab, speculate string) (sampler, error) {
	file, err := l.lock(ctx, "agent: {model: {provider: script, script: replies.yaml}, speculate: "+speculate+"}", c.plugin)
	if err != nil {
		return nil, err
	}
	replies := fmt.Appendf(nil, "replies: [{pace: %d, calls: [{tool: run_code, args: %q}]}, Done.]\n", streamPace, c.arguments())
	if err := os.WriteFile(filepath.Join(filepath.Dir(file), "replies.yaml"), replies, 0o600); err != nil {
		return nil, err
	}
	h, err := host.Open(ctx, file, &host.Options{Providers: map[string]model.Factory{"script": script.New}})
	if err != nil {
		return nil, err
	}
	l.onClose(h.Close)
	return func(ctx context.Context, _ time.Duration) (float64, error) { return timeToResult(ctx, h) }, nil
}

func timeToResult(ctx context.Context, h *host.Host) (micros float64, err error) {
	var lastToken, lastResult time.Time
	s, err := agent.Open(ctx, h, &agent.Options{
		Tools: []host.LocalTool{follow},
		OnDelta: func(d model.Delta) {
			if d.Kind == model.DeltaArguments {
				lastToken = time.Now()
			}
		},
		OnEvent: func(e host.LogEvent) {
			// The script ends after the calls that it makes, so the last such event is the script's result.
			if e.Kind == "tool_completed" {
				lastResult = time.Now()
			}
		},
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	outcome, err := s.Run(ctx, "Follow the chain.")
	if err != nil {
		return 0, err
	} else if outcome.Reason != agent.Completed {
		return 0, fmt.Errorf("the run ended as %s: %s", outcome.Reason, outcome.Error)
	}
	if res := s.History()[2].Result; !strings.Contains(res.Content, `"result":"startxxxxx"`) {
		return 0, fmt.Errorf("run_code answered %.200q", res.Content)
	}
	return float64(lastResult.Sub(lastToken).Microseconds()), nil
}
