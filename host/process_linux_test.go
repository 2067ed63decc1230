package host_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/sdk"
)

// stat returns the fields of /proc/PID/stat from the state on, or nil if the process has been reaped.
func stat(pid string) []string {
	data, _ := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
}

func exists(pid string) bool { return len(stat(pid)) > 0 }

// holdings lists this process's children, descriptors and temporary files.
func holdings(t *testing.T) (held []string) {
	t.Helper()
	glob := func(pattern string) []string {
		paths, err := filepath.Glob(pattern)
		check(t, err)
		return paths
	}
	for _, dir := range glob("/proc/[0-9]*") {
		if fields := stat(filepath.Base(dir)); len(fields) > 1 && fields[1] == strconv.Itoa(os.Getpid()) {
			held = append(held, dir)
		}
	}
	for _, fd := range glob("/proc/self/fd/*") {
		if target, err := os.Readlink(fd); err == nil {
			held = append(held, target)
		}
	}
	return append(held, glob(filepath.Join(os.TempDir(), "*"))...)
}

// This test is not parallel, because it counts the children and descriptors of the whole process.
func TestFiftyRoundsLeaveNothing(t *testing.T) {
	s := hosttest.New(t, onlyA, hosttest.Package("a", "echo", pre, post))
	s.Lock()
	round := func(i int) {
		h := s.Open()
		run := h.Run(nil)
		if i%10 == 0 {
			run.Call("echo", step{Do: "exit"}).Fails(sdk.KindOutcomeUnknown)
		}
		run.Call("echo", hello).Is("hello")
		check(t, h.Close())
	}
	round(0) // A first round is not counted, because the Go runtime opens some descriptors on first use.
	before, goroutines := holdings(t), goleak.IgnoreCurrent()
	for i := range 50 {
		round(i)
	}
	// A failed mount must leave nothing behind either, not even the healthy package beside the broken one.
	s.Compose("packages: [{source: ./a}, {source: ./unpinned}]")
	_, err := host.Open(t.Context(), s.File, &s.Options)
	mountFailures(t, err)

	goleak.VerifyNone(t, goroutines)
	if after := holdings(t); len(after) > len(before) {
		t.Errorf("left behind: %q", slices.DeleteFunc(after, func(s string) bool { return slices.Contains(before, s) }))
	}
}

func TestAStoppedPluginIsKilledOnClose(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t, onlyA, reader("a")).Start()
	id := h.Run(nil).Call("read", pid).OK()
	n, err := strconv.Atoi(id)
	check(t, err)
	check(t, syscall.Kill(n, syscall.SIGSTOP))
	hosttest.Eventually(t, "it has stopped", func() bool { return stat(id)[0] == "T" })
	check(t, h.Close())
	if exists(id) {
		t.Errorf("process %s outlived Close", id)
	}
}

func TestAPluginThatIgnoresCancellationIsRetired(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, "packages: [{source: ./a, limits: {deadline: 5m}}]", reader("a")).Start().Run(nil)
	type retiree struct {
		pid    string
		call   <-chan hosttest.Result // While this call is in flight, the retired process is not killed.
		cancel context.CancelFunc
	}
	retire := func() (r retiree) {
		var ctx context.Context
		ctx, r.cancel = context.WithCancel(t.Context())
		r.call = run.Go(ctx, "read", step{Do: "wait"})
		ctx, abandon := context.WithCancel(t.Context())
		hung := run.Go(ctx, "read", step{Do: "hang"})
		r.pid = run.Call("read", step{Do: "waiting", N: 2}).OK()
		abandon()
		(<-hung).Fails(sdk.KindInterrupt)
		hosttest.Eventually(t, "calls go to a fresh process", func() bool { return run.Call("read", pid).OK() != r.pid })
		return r
	}

	first, second := retire(), retire()
	if !exists(first.pid) || !exists(second.pid) {
		t.Error("a retired process was killed with a call in flight")
	}
	third := retire()
	(<-first.call).Fails(sdk.KindProviderFailure, "ignored a cancellation") // Only two retired processes are kept, so the third kills the first.
	first.cancel()
	for _, r := range []retiree{second, third} {
		r.cancel()
		(<-r.call).Fails(sdk.KindInterrupt)
		hosttest.Eventually(t, "it is killed after its last call", func() bool { return !exists(r.pid) })
	}
}

func TestLimitsAreNamed(t *testing.T) {
	t.Parallel()
	run := hosttest.New(t, `
packages:
  - {source: ./a, prefix: small_, limits: {memory: 128MiB, deadline: 1m}}
  - {source: ./b, prefix: brief_, limits: {cpu: 300ms, deadline: 1m}}`, reader("a"), reader("b")).Start().Run(nil)
	run.Call("small_read", step{Do: "allocate", N: 16}).Is("16")
	run.Call("small_read", step{Do: "allocate", N: 256}).Fails(sdk.KindProviderFailure, "limits.memory", "128MiB")
	run.Call("brief_write", step{Do: "spin"}).Fails(sdk.KindOutcomeUnknown, "limits.cpu", "300ms")
	run.Call("small_read", "").OK()
	run.Call("brief_read", "").OK()
}

// This test is not parallel, because it sets an environment variable. Package process tests each guarantee of the sandbox.
func TestTheSandboxIsOnByDefault(t *testing.T) {
	if support := host.ProbeSandbox(host.SandboxRequired); !support.Enforced {
		t.Skip("no sandbox here:", support.Reason)
	}
	t.Setenv("CANARY", "tweet")
	s := hosttest.New(t, onlyA, reader("a"))
	s.Write("canary", []byte("tweet"))
	read, getenv := step{Do: "read", Text: s.Path("canary")}, step{Do: "getenv", Text: "CANARY"}

	s.Options.Sandbox = host.Options{}.Sandbox
	run := s.Start().Run(nil)
	run.Call("read", read).Fails(sdk.KindRecoverable, "permission denied")
	run.Call("read", getenv).Is("")

	s.Options.Sandbox = host.SandboxOff
	run = s.Open().Run(nil)
	run.Call("read", read).Is("tweet")
	run.Call("read", getenv).Is("")
	report := s.Verify().Sandbox
	if report.Enforced || report.Mode != "off" || slices.ContainsFunc(report.Guarantees, func(g host.Guarantee) bool { return g.Enforced }) {
		t.Errorf("with the sandbox off, Verify reports %+v", report)
	}
}
