package host_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/manifest"
)

// A tape records each call of a trace's functions as one line.
type tape struct {
	t     *testing.T
	mu    sync.Mutex
	lines []string
	open  int
}

func (p *tape) add(open int, words ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open += open
	if words != nil {
		p.lines = append(p.lines, strings.Join(strings.Fields(fmt.Sprintln(words...)), " "))
	}
}

func (p *tape) trace() host.Trace {
	return host.Trace{
		CallStarted: func(host.CallInfo) { p.add(1) },
		CallDone: func(c host.CallInfo, o host.CallOutcome) {
			p.add(-1, map[bool]string{false: "call", true: "nested"}[c.Nested], c.Package+"/"+c.Tool, o.ErrorKind, o.DeniedBy)
		},
		HookFailed: func(id string, event manifest.Event) { p.add(0, "hook", id, event) },
		Restarted:  func(id string) { p.add(0, "restart", id) },
	}
}

// want checks the lines that have been recorded since want was last called.
func (p *tape) want(lines ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.lines, lines) || p.open != 0 {
		p.t.Errorf("traced %q with %d calls open, want %q", p.lines, p.open, lines)
	}
	p.lines = nil
}

func TestTrace(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, `
packages: [{source: ./a, grants: {tools: [read]}}, {source: ./policy}]
policy: {rules: [{tool: write, action: deny}, {tool: put, action: ask}]}`, hosttest.Package("policy", pre))
	s.Install("a", reader("a"))
	s.Declare("a", reader("a"), map[string]any{"permissions": []string{"tools"}})
	traced := &tape{t: t}
	s.Options.Trace = traced.trace()
	h := s.Start()
	run := h.Run(&host.RunOptions{Approve: func(context.Context, host.Approval) (bool, error) { return false, nil }})

	run.Call("read", `{"do": "relay", "text": "read", "then": {}}`).OK()
	traced.want("nested a/read", "call a/read")
	run.Call("no_such_tool", "")
	run.Call("read", "[]")
	traced.want("call / recoverable", "call a/read recoverable")

	h.Run(&host.RunOptions{Only: []string{"put"}}).Call("read", "")
	run.Call("write", "")
	run.Call("put", "")
	run.Call("read", args{Pre: steps{"policy": {Do: "deny"}}})
	traced.want("call a/read governance_denied admission", "call a/write governance_denied policy",
		"call a/put governance_denied user", "call a/read governance_denied hook")

	run.Call("read", args{Pre: steps{"policy": {Do: "exit"}}})
	traced.want("hook policy tools/pre-execute", "call a/read hook_failed")
	run.Call("read", step{Do: "exit"})
	traced.want("restart policy", "call a/read provider_failure")
	run.Call("read", "")
	traced.want("restart a", "call a/read")
}

func TestHealthFollowsTheComposition(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, reader("a"))
	s.Options.FallBack = true
	h := s.Start()
	generation := h.Run(nil).GenerationID()
	want := func(status host.Status, generation string) {
		t.Helper()
		if got, want := h.Health(), (host.Health{Status: status, GenerationID: generation}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	reload := func(yaml string) error {
		s.Compose(yaml)
		return h.Reload(t.Context())
	}
	want(host.StatusOK, generation)
	_ = reload("packages: [")
	want(host.StatusDegraded, generation)
	_ = reload("packages: [{source: ./a}, {source: ./gone, hooks: {onFailure: block}}]")
	want(host.StatusDown, "")
	check(t, reload(onlyA))
	want(host.StatusOK, generation)
	check(t, h.Close())
	want(host.StatusDown, "")
}

func TestDrainWaitsForRunsAndBeginsNone(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA, reader("a")).Start()
	run := h.Run(nil)
	call := run.Go(t.Context(), "write", step{Do: "wait"})

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if err := h.Drain(impatient); !errors.Is(err, context.Canceled) {
		t.Errorf("with a run open, Drain returned %v", err)
	}
	if _, err := h.Begin(t.Context(), nil); !errors.Is(err, host.ErrDraining) || h.Health().Status != host.StatusDraining {
		t.Errorf("Begin returned %v, and the health is %+v", err, h.Health())
	}
	drained := make(chan error)
	go func() { drained <- h.Drain(t.Context()) }()
	run.Call("read", step{Do: "release"}).OK()
	(<-call).Is("released")
	check(t, run.Close())
	check(t, <-drained)
	check(t, h.Drain(impatient))
}
