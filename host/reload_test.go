package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

var (
	askPID    = step{Do: "pid"}
	relayToB  = `{"do": "relay", "text": "b", "then": {"do": "say", "text": "reached"}}`
	wantTools = map[string]any{"permissions": []string{"tools"}}
)

// lone returns a package with one tool, which is named after the package.
func lone(id string) testplugin.Spec { return hosttest.Package(id, id) }

func TestReloadsUnderLoadFailNoCallAndRestartOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	const file = "packages: [{source: ./a}, {source: ./b, config: {round: %d}}]"
	s := hosttest.New(t, fmt.Sprintf(file, 0), lone("a"), lone("b"))
	h := s.Start()
	first := h.Run(nil)
	pidA, firstB := first.Call("a", askPID).OK(), first.Call("b", askPID).OK()
	var changes atomic.Int64
	defer h.Subscribe(func(host.Notice) { changes.Add(1) })()

	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for _, tool := range []string{"a", "b", "b"} {
		callers.Go(func() {
			for ctx.Err() == nil {
				run, err := h.Begin(t.Context(), nil)
				if err != nil {
					t.Error(err)
					return
				}
				res, err := run.Call(t.Context(), tool, nil)
				err = errors.Join(err, run.Close())
				if err != nil || res.IsError {
					t.Errorf("a call gave %+v, %v", res, err)
					return
				}
			}
		})
	}
	pidsB := map[string]bool{firstB: true}
	for round := 1; round <= 20; round++ {
		s.Compose(fmt.Sprintf(file, round))
		check(t, h.Reload(t.Context()))
		check(t, h.Reload(t.Context())) // Nothing has changed, so this reload must restart nothing.
		run := h.Run(nil)
		run.Call("a", askPID).Is(pidA)
		pidsB[run.Call("b", askPID).OK()] = true
		check(t, run.Close())
	}
	if len(pidsB) != 21 || changes.Load() != 20 {
		t.Errorf("b had %d processes and there were %d notices, want 21 and 20", len(pidsB), changes.Load())
	}
	first.Call("b", askPID).Is(firstB)
}

func TestRevocationDoesNotWaitForAMount(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: ./a, grants: {tools: [b]}}, {source: ./b}]", lone("a"), lone("b"))
	s.Declare("a", lone("a"), wantTools)
	h := s.Start()
	old := h.Run(nil)
	old.Call("a", relayToB).Is("reached")

	s.Compose("packages: [{source: ./a}, {source: ./b, config: {start: {do: wait}}}]")
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		reloaded := make(chan error)
		go func() { reloaded <- h.Reload(ctx) }()
		hosttest.Eventually(t, "the grant is gone and the mount has begun", func() bool {
			return old.Call("a", relayToB).IsError && len(generationsOf(t, s)) == 2
		})
		cancel()
		if err := <-reloaded; !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled reload gave %v", err)
		}
	}
	old.Call("a", relayToB).Fails(sdk.KindRecoverable, "revoked")
	wantStatuses(t, s, host.GenerationActive, host.GenerationPending)
}

func TestOlderRunsGetNoMoreThanTheFileAllows(t *testing.T) {
	t.Parallel()
	const spy = "{source: ./spy, config: {post: {do: append, text: '!'}}"
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./b}, {source: ./c}, {source: ./d}, "+spy+", hooks: {onFailure: skip}}]",
		lone("a"), lone("b"), lone("c"), lone("d"), hosttest.Package("spy", post))
	h := s.Start()
	old := h.Run(nil)
	for _, tool := range []string{"a", "b", "c", "d"} {
		old.Call(tool, "{}").Is("{}!")
	}

	s.Compose("packages: [{source: ./a}, {source: ./c, prefix: x_}, {source: ./d}, " + spy + ", hooks: {onFailure: skip, tools: [d]}}]")
	check(t, h.Reload(t.Context()))
	old.Call("a", "{}").Is("{}")
	old.Call("b", "{}").Fails(sdk.KindDenied, "no longer lists package b")
	old.Call("c", "{}").Fails(sdk.KindDenied, "renamed to x_c")
	old.Call("d", "{}").Is("{}!")

	s.Compose("packages: [{source: ./a}, {source: ./d}]\npolicy: {rules: [{tool: a, action: deny}]}")
	check(t, h.Reload(t.Context()))
	old.Call("a", "{}").Fails(sdk.KindDenied, "rule")
	old.Call("d", "{}").Is("{}")
}

func TestMovedPackageKeepsItsGrants(t *testing.T) {
	t.Parallel()
	const file = "packages: [{source: ./%s, grants: {tools: [b]}}, {source: ./b}]"
	s := hosttest.New(t, fmt.Sprintf(file, "a"), lone("a"), lone("b"))
	s.Declare("a", lone("a"), wantTools)
	h := s.Start()
	check(t, os.Rename(s.Path("a"), s.Path("moved")))
	s.Compose(fmt.Sprintf(file, "moved"))
	s.Lock()
	check(t, h.Reload(t.Context()))
	h.Run(nil).Call("a", relayToB).Is("reached")
}

func TestNewOrChangedSafeguardEndsOlderRuns(t *testing.T) {
	t.Parallel()
	const file = "packages: [{source: ./a}, {source: ./guard, hooks: {%s}}]"
	s := hosttest.New(t, fmt.Sprintf(file, "onFailure: skip"), lone("a"), hosttest.Package("guard", pre))
	h := s.Start()
	for _, change := range []struct {
		hooks string
		want  error
	}{
		{"onFailure: skip, deadline: 9s", nil},
		{"", host.ErrSuperseded},
		{"onFailure: block, tools: [a]", host.ErrSuperseded},
		{"onFailure: skip", nil},
	} {
		old := h.Run(nil)
		s.Compose(fmt.Sprintf(file, change.hooks))
		check(t, h.Reload(t.Context()))
		if _, err := old.Run.Call(t.Context(), "a", nil); !errors.Is(err, change.want) {
			t.Errorf("after %q an older run gave %v, want %v", change.hooks, err, change.want)
		}
		h.Run(nil).Call("a", "{}").OK()
	}
}

func TestUnreadableFileKeepsTheLastValidOne(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	var problems []host.Notice
	defer h.Subscribe(func(n host.Notice) { problems = append(problems, n) })()
	s.Compose("packages: [")
	for range 2 {
		if _, ok := errors.AsType[*composition.Error](h.Reload(t.Context())); !ok {
			t.Error("a broken file gave no *composition.Error")
		}
	}
	hosttest.Contains(t, h.Problem(), "last valid one", "frockhost.yaml:")
	h.Run(nil).Call("a", "{}").OK()

	s.Compose(onlyA)
	check(t, h.Reload(t.Context()))
	if h.Problem() != "" || len(problems) != 1 || problems[0].Kind != host.NoticeProblem {
		t.Errorf("the problem is %q, after the notices %v", h.Problem(), problems)
	}
}

func TestCloseEndsAReload(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	s.Compose("packages: [{source: ./a, config: {start: {do: wait}}}]")
	ended := make(chan error)
	go func() { ended <- h.Reload(t.Context()) }()
	go func() { ended <- h.Watch(t.Context(), nil) }()
	hosttest.Eventually(t, "the mount has begun", func() bool { return len(generationsOf(t, s)) == 2 })
	check(t, h.Close())
	for _, err := range []error{<-ended, <-ended, h.Reload(t.Context())} {
		if !errors.Is(err, host.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}

// watched watches h until the test ends, and returns a function that waits for the next notice.
func watched(t *testing.T, h *hosttest.Host, lock bool) (next func(host.NoticeKind) string) {
	t.Helper()
	notices := make(chan host.Notice, 64)
	t.Cleanup(h.Subscribe(func(n host.Notice) { notices <- n }))
	ended := make(chan error)
	go func() { ended <- h.Watch(t.Context(), &host.WatchOptions{Lock: lock, Interval: 10 * time.Millisecond}) }()
	t.Cleanup(func() { check(t, <-ended) })
	return func(kind host.NoticeKind) string {
		t.Helper()
		for {
			select {
			case n := <-notices:
				if n.Kind == kind {
					return n.Text
				}
			case <-time.After(time.Minute):
				t.Fatalf("no notice of kind %s came", kind)
			}
		}
	}
}

func TestWatchFollowsTheFileAndTheLock(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	s.Write("draft", []byte("version: 1\npackages: [{source: ./a, prefix: x_}]"))
	check(t, os.Rename(s.Path("draft"), s.File))
	next := watched(t, h, false)
	next(host.NoticeChanged)
	h.Run(nil).Call("x_a", "{}").OK()

	// A mount that hangs must not delay a later change to the file.
	s.Compose("packages: [{source: ./a, config: {start: {do: wait}}}]")
	hosttest.Eventually(t, "the mount has begun", func() bool { return len(generationsOf(t, s)) == 3 })
	s.Compose(onlyA)
	next(host.NoticeChanged)
	wantStatuses(t, s, host.GenerationActive, host.GenerationSuperseded, host.GenerationPending)

	upgrade(s, lone("a"), "2.0.0", nil)
	s.Lock()
	next(host.NoticeChanged)
	wantServed(t, h, "a 2.0.0")
}

func TestWatchLocksChangedSources(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	pid := h.Run(nil).Call("a", askPID).OK()
	s.Write("a/frock.json", []byte("{"))
	next := watched(t, h, true)
	hosttest.Contains(t, next(host.NoticeProblem), "cannot be locked", "frock.json")
	h.Run(nil).Call("a", askPID).Is(pid)

	upgrade(s, lone("a"), "2.0.0", nil)
	next(host.NoticeChanged)
	wantServed(t, h, "a 2.0.0")
	if problem := h.Problem(); problem != "" {
		t.Errorf("the problem stays: %s", problem)
	}
}

func TestPolicyIsCheckedAgainAfterAsking(t *testing.T) {
	t.Parallel()
	const file = "packages: [{source: ./a}]\npolicy: {default: %s}"
	s := hosttest.New(t, fmt.Sprintf(file, "ask"), hosttest.Package("a", "echo"))
	h, meanwhile := s.Start(), "ask"
	run := h.Run(&host.RunOptions{Approve: func(ctx context.Context, _ host.Approval) (bool, error) {
		s.Compose(fmt.Sprintf(file, meanwhile))
		return true, h.Reload(ctx)
	}})
	run.Call("echo", hello).Is("hello")
	meanwhile = "deny"
	run.Call("echo", hello).Fails(sdk.KindDenied, "default is to deny")
}

func TestTheMachinesFailuresQuarantineNothing(t *testing.T) {
	s := hosttest.New(t, "packages: [{source: ./a}]", hosttest.Package("a", "echo"))
	s.Lock()
	usable := t.TempDir()
	t.Setenv("TMPDIR", s.Path("missing"))
	for range 3 {
		if _, err := host.Open(t.Context(), s.File, &s.Options); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
			t.Fatalf("Open gave %v", err)
		}
	}
	t.Setenv("TMPDIR", usable)
	s.Open().Run(nil).Call("echo", hello).Is("hello")
}
