package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/model"
)

const (
	agentReport = "agentSteps"
	timedSteps  = 100
	mebibyte    = 1 << 20
)

// windows are the sizes of the model's context window at which the agent is measured. The first fills up within
// the timed steps, so its times include compaction of the history. The second is the default size.
var windows = []int{8000, 128_000}

// An agentRun is one line of the benchmark's report on the agent: a number of steps and a size of context window,
// with the time and memory that each round of sampling measured for them.
type agentRun struct {
	file          string
	window, steps int

	stepMicros, heapMiB, logMiB, resumeMillis []float64
}

func measureAgent(ctx context.Context, l *lab, lengths []int, rounds int) ([]*agentRun, error) {
	if len(lengths) == 0 {
		return nil, nil
	}
	var runs []*agentRun
	for _, window := range windows {
		const settings = "agent: {model: {provider: instant, name: x, contextWindow: %d}, maxSteps: 1000000, tokenBudget: 1000000000}"
		file, err := l.lock(ctx, fmt.Sprintf(settings, window), "echo")
		if err != nil {
			return nil, err
		}
		for _, steps := range lengths {
			runs = append(runs, &agentRun{file: file, window: window, steps: steps})
		}
	}
	fmt.Fprintln(l.progress, "measuring agent runs")
	for range rounds {
		for _, r := range runs {
			if err := r.sample(ctx); err != nil {
				return nil, fmt.Errorf("%d steps in a window of %d: %w", r.steps, r.window, err)
			}
		}
	}
	return runs, nil
}

// sample takes one round's figures. It runs the agent in one host, and then times opening the same session in
// another.
func (r *agentRun) sample(ctx context.Context) error {
	if err := emptyStore(r.file); err != nil {
		return err
	}
	logged, messages := 0, 0
	session := &agent.Options{Session: "bench", OnEvent: func(e host.LogEvent) { logged += len(e.Data) }}
	err := r.withSession(ctx, session, func(s *agent.Session, _ time.Duration) error {
		outcome, err := s.Run(ctx, "Echo until told to stop.")
		if err == nil && (outcome.Reason != agent.Completed || outcome.Steps != r.steps+1) {
			return fmt.Errorf("the run ended in step %d as %s: %s", outcome.Steps, outcome.Reason, outcome.Error)
		}
		r.logMiB, messages = append(r.logMiB, float64(logged)/mebibyte), len(s.History())
		return err
	})
	if err != nil {
		return err
	}
	return r.withSession(ctx, session, func(s *agent.Session, opening time.Duration) error {
		if got := len(s.History()); got != messages {
			return fmt.Errorf("the log replays to %d messages, and the run had %d", got, messages)
		}
		r.resumeMillis = append(r.resumeMillis, float64(opening)/float64(time.Millisecond))
		return nil
	})
}

func (r *agentRun) withSession(ctx context.Context, opts *agent.Options, use func(s *agent.Session, opening time.Duration) error) error {
	instant := func(model.Config) (model.Provider, error) { return &instantModel{run: r}, nil }
	h, err := host.Open(ctx, r.file, &host.Options{Providers: map[string]model.Factory{"instant": instant}})
	if err != nil {
		return err
	}
	began := time.Now()
	s, err := agent.Open(ctx, h, opts)
	if err == nil {
		err = errors.Join(use(s, time.Since(began)), s.Close())
	}
	return errors.Join(err, h.Close())
}

// An instantModel is a model that answers at once, with a call to echo in each step, and records the run's
// figures at the end. All the time between two of its replies is thus spent by the host and the plugin. It
// serves one session.
type instantModel struct {
	run   *agentRun
	began time.Time
}

var (
	stepText      = strings.Repeat("some text ", 20)
	stepArguments = `{"text":"` + stepText + `"}`
)

func (m *instantModel) Stream(_ context.Context, req *model.Request, _ func(model.Delta)) (*model.Reply, error) {
	if req.Purpose != "" {
		return &model.Reply{Text: "Echoed.", Stop: model.StopEnd}, nil
	}
	if last := req.Messages[len(req.Messages)-1].Result; req.Turn > 0 && (last == nil || last.Content != stepText) {
		return nil, fmt.Errorf("the plugin answered %+v", last)
	}
	timed := min(timedSteps, m.run.steps)
	switch req.Turn {
	case m.run.steps - timed:
		m.began = time.Now()
	case m.run.steps:
		m.run.stepMicros = append(m.run.stepMicros, float64(time.Since(m.began).Microseconds())/float64(timed))
		m.run.heapMiB = append(m.run.heapMiB, liveHeap()/mebibyte)
		return &model.Reply{Text: "Done.", Stop: model.StopEnd}, nil
	}
	call := model.Call{ID: fmt.Sprint("call_", req.Turn), Name: "echo", Arguments: stepArguments}
	return &model.Reply{Calls: []model.Call{call}, Stop: model.StopToolUse}, nil
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second collection frees what sync.Pools kept through the first.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func writeAgentTable(w io.Writer, runs []*agentRun) error {
	if len(runs) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s\n\nwindow\tsteps\tper step\theap\tlog\tresume\tper MiB of log\n", agentReport)
	for _, r := range runs {
		log, resume := median(r.logMiB), median(r.resumeMillis)
		fmt.Fprintf(table, "%d\t%d\t%.0f µs\t%.1f MiB\t%.2f MiB\t%.1f ms\t%.1f ms\n",
			r.window, r.steps, median(r.stepMicros), median(r.heapMiB), log, resume, resume/log)
	}
	fmt.Fprintln(table)
	return table.Flush()
}
