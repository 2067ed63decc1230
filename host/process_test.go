package host_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

var pid = step{Do: "pid"}

func TestKindsOfACallWithNoAnswer(t *testing.T) {
	t.Parallel()
	a := reader("a")
	a.Tools = append(a.Tools, hosttest.Tool("door"))
	s := hosttest.New(t, "packages: [{source: ./a, limits: {deadline: 200ms, deadlines: {door: 1m}}}]", a)
	h := s.Start()
	kinds := func(tool string, safe sdk.ErrorKind) sdk.ErrorKind {
		if tool == "write" {
			return sdk.KindOutcomeUnknown
		}
		return safe
	}
	run := h.Run(nil)
	for _, tool := range []string{"read", "put", "write"} {
		run.Call("door", step{Do: "waiting"}).OK()
		run.Call(tool, step{Do: "wait"}).Fails(kinds(tool, sdk.KindTimeout), "deadline of 200ms")
	}
	run.Call("door", step{Do: "waiting"}).OK() // The plugin saw each of its overrun calls cancelled.

	s.Compose(onlyA)
	run = s.Open().Run(nil)
	for _, tool := range []string{"read", "put", "write"} {
		ctx, cancel := context.WithCancel(t.Context())
		call := run.Go(ctx, tool, step{Do: "wait"})
		run.Call("door", step{Do: "waiting", N: 1}).OK()
		cancel()
		(<-call).Fails(kinds(tool, sdk.KindInterrupt))
		run.CallContext(ctx, tool, "").Fails(sdk.KindInterrupt) // The call never started, so its outcome is not unknown.
		run.Call(tool, step{Do: "exit"}).Fails(kinds(tool, sdk.KindProviderFailure), "exit status 7")
	}
}

func TestACrashCostsOneRestart(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./b, prefix: b_}]", reader("a"), reader("b"))
	run := s.Start().Run(nil)
	bystander := run.Go(t.Context(), "b_read", step{Do: "wait"})
	first := run.Call("read", pid).OK()
	run.Call("read", step{Do: "exit"}).Fails(sdk.KindProviderFailure)

	pids := make([]string, 100)
	var wg sync.WaitGroup
	for i := range pids {
		wg.Go(func() { pids[i] = run.Call("write", pid).OK() })
	}
	wg.Wait()
	for _, got := range pids {
		if got == first || got != pids[0] {
			t.Errorf("after process %s crashed, calls went to %s and %s", first, pids[0], got)
			break
		}
	}
	run.Call("b_read", step{Do: "release"}).OK()
	(<-bystander).Is("released")
}

func TestRestartsBackOff(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, onlyA, reader("a")).Start().Run(nil)
	for crashes := 0; ; crashes++ {
		res := run.Call("write", step{Do: "exit"})
		if res.ErrorKind != sdk.KindOutcomeUnknown {
			res.Fails(sdk.KindProviderFailure, strconv.Itoa(crashes)+" times in a row", "exit status 7")
			break
		}
		if crashes == 20 {
			t.Fatal("it is restarted at once, however often it crashes")
		}
	}
	hosttest.Eventually(t, "it is restarted", func() bool { return !run.Call("read", "").IsError })
	run.Call("read", step{Do: "exit"}).Fails(sdk.KindProviderFailure)
	run.Call("read", "").OK() // An answered call has reset the count of crashes, so there is no back-off.
}

func TestASlowHandlerDelaysNoOtherCall(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, onlyA, reader("a")).Start().Run(nil)
	var slow []<-chan hosttest.Result
	for range 50 {
		slow = append(slow, run.Go(t.Context(), "read", step{Do: "hang"}))
	}
	run.Call("read", step{Do: "waiting", N: len(slow)}).OK()
	run.Call("read", step{Do: "release"}).OK()
	for _, call := range slow {
		(<-call).Is("released")
	}
}

func TestMessageSizes(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	run := hosttest.New(t, "packages: [{source: ./a, limits: {deadline: 2m, cpu: 2m}}]", reader("a")).Start().Run(nil)
	padded := func(size int) string {
		const head, tail = `{"do":"size","pad":"`, `"}`
		return head + strings.Repeat("x", size-len(head)-len(tail)) + tail
	}
	bystander := run.Go(t.Context(), "read", step{Do: "wait"})

	run.Call("write", padded(limit)).Is(strconv.Itoa(limit))
	if got := run.Call("write", step{Do: "say", Text: "x", N: limit}).OK(); len(got) != limit {
		t.Errorf("got %d bytes, want %d", len(got), limit)
	}
	run.Call("write", padded(limit+1)).Fails(sdk.KindRecoverable, "16 MiB")
	run.Call("write", step{Do: "say", Text: "x", N: limit + 1<<20}).Fails(sdk.KindRecoverable, "ran, but", "16 MiB")

	run.Call("read", step{Do: "release"}).OK()
	(<-bystander).Is("released")
}

func TestClose(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA, reader("a")).Start()
	closed, open := h.Run(nil), h.Run(nil)
	first, second := closed.Go(t.Context(), "read", step{Do: "wait"}), open.Go(t.Context(), "write", step{Do: "hang"})
	open.Call("read", step{Do: "waiting", N: 2}).OK()

	check(t, closed.Close())
	(<-first).Fails(sdk.KindInterrupt)
	if _, err := closed.Run.Call(t.Context(), "read", nil); !errors.Is(err, host.ErrClosed) {
		t.Errorf("a call on a closed run gave %v", err)
	}
	open.Call("read", "").OK()

	check(t, h.Close())
	(<-second).Fails(sdk.KindOutcomeUnknown)
	_, called := open.Run.Call(t.Context(), "read", nil)
	_, began := h.Begin(t.Context(), nil)
	if !errors.Is(called, host.ErrClosed) || !errors.Is(began, host.ErrClosed) {
		t.Errorf("on a closed host, Call gave %v and Begin gave %v", called, began)
	}
}
