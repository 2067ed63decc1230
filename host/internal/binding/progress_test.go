package binding_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

type report struct {
	Progress, Total float64
	Message         string
}

// A listener is a client that keeps the reports of progress that it is told.
type listener struct {
	host.Peer
	mu      sync.Mutex
	reports []report
}

func (l *listener) Tell(_ context.Context, m host.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var r report
	if m.Package == "a" && m.Method == "notifications/progress" && json.Unmarshal(m.Params, &r) == nil {
		l.reports = append(l.reports, r)
	}
}

func (l *listener) take() (reports []report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	reports, l.reports = l.reports, nil
	return reports
}

func TestProgressReachesTheClientBeforeTheResult(t *testing.T) {
	t.Parallel()
	var client listener
	s := hosttest.New(t, "packages: [{source: ./a, limits: {deadline: 1m}}]", hosttest.Package("a", "work", testplugin.Pre))
	run := s.Start().Run(&host.RunOptions{Client: &host.Client{Peer: &client}})

	run.Call("work", testplugin.Step{Do: "progress", N: 20, Text: "thé"}).OK()
	if got := client.take(); len(got) != 20 || got[0] != (report{1, 20, "thé"}) {
		t.Errorf("20 quick reports arrived as %v", got)
	}

	const flood = 3000
	run.Call("work", testplugin.Step{Do: "progress", N: flood}).OK()
	got := client.take()
	if len(got) == 0 || len(got) > flood/2 || got[len(got)-1].Progress != flood {
		t.Fatalf("%d reports arrived as %v, want far fewer, with the last", flood, got)
	}
	for i := range got[1:] {
		if got[i].Progress >= got[i+1].Progress {
			t.Fatalf("the reports are out of order: %v", got)
		}
	}

	run.Call("work", testplugin.Step{Do: "progress", N: 1, Text: strings.Repeat("é", 5000)}).OK()
	if got := client.take(); len(got) != 1 || got[0].Message != strings.Repeat("é", 2048) {
		t.Errorf("a long message arrived as %.100v", got)
	}

	run.Call("work", testplugin.Args{Pre: map[string]testplugin.Step{"a": {Do: "progress", N: 1}}}).OK()
	if got := client.take(); got != nil {
		t.Errorf("a hook's reports arrived: %v", got)
	}
}

func TestProgressRenewsTheDeadlineAndTheCPUShareUpToALimit(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, `packages:
  - {source: ./a, limits: {deadline: 1s, cpu: 400ms}}
  - {source: ./b, limits: {deadline: 1s, maxDeadline: 1500ms, deadlines: {quiet: 100ms}}}`,
		hosttest.Package("a", "work"), hosttest.Package("b", "endless", "quiet"))
	run := s.Start().Run(nil)
	run.Call("work", testplugin.Step{Do: "toil", N: 1500}).OK()
	run.Call("work", testplugin.Step{Do: "wait"}).Fails(sdk.KindOutcomeUnknown, "deadline of 1s", "raise limits.deadline of package a")
	run.Call("quiet", testplugin.Step{Do: "wait"}).Fails(sdk.KindOutcomeUnknown, "deadline of 100ms", "limits.deadlines.quiet")
	run.Call("endless", testplugin.Step{Do: "toil", N: 60_000}).Fails(sdk.KindOutcomeUnknown, "deadline of 1.5s", "limits.maxDeadline")
}
