//go:build linux && (amd64 || arm64)

package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
)

func TestCallsGoBothWays(t *testing.T) {
	spec := newSpec(t)
	spec.Handler = func(_ context.Context, req *wire.Request) (proto.Message, error) {
		return wrapperspb.String("answer to " + req.Method), nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	p, err := Start(ctx, spec)
	// The context bounds only the start, so cancelling it must not stop the plugin.
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if got := mustCall(t, p, "ask", ""); got != "answer to question" {
		t.Errorf("got %q", got)
	}
	if large := strings.Repeat("x", wire.MaxMessage); mustCall(t, p, "echo", large) != large {
		t.Error("the largest message came back changed")
	}
	if err := p.Err(); err != nil {
		t.Errorf("Err of a running process = %v", err)
	}
}

// Builtin packages run as the host's own binary, started again. Under the race detector that binary is also
// dynamically linked.
func TestHostsOwnBinaryAsPlugin(t *testing.T) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	spec := newSpec(t)
	spec.Program = self
	if got := mustCall(t, start(t, spec), "echo", ""); got != "builtin" {
		t.Errorf("got %q", got)
	}
}

func TestEnvironmentIsOnlyTheHandshake(t *testing.T) {
	t.Setenv("CANARY", "secret")
	for _, mode := range []sandbox.Mode{sandbox.BestEffort, sandbox.Off} {
		spec := newSpec(t)
		spec.Sandbox = mode
		var names []string
		for line := range strings.Lines(mustCall(t, start(t, spec), "env", "")) {
			name, _, _ := strings.Cut(line, "=")
			names = append(names, name)
		}
		slices.Sort(names)
		want := []string{"FROCKHOST_PLUGIN", "PLUGIN_MAX_PORT", "PLUGIN_MIN_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_UNIX_SOCKET_DIR", "TMPDIR"}
		if !slices.Equal(names, want) {
			t.Errorf("mode %d: environment has %q, want %q", mode, names, want)
		}
	}
}

func TestLongTempDirIsPrivateAndRemoved(t *testing.T) {
	temp := filepath.Join(t.TempDir(), "é "+strings.Repeat("d", 200))
	if err := os.Mkdir(temp, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", temp)
	spec := newSpec(t)
	// The memory limit is off, since the monitor would kill a plugin that makes a folder unreadable.
	spec.Memory = 0
	p := start(t, spec)
	note, dir, _ := strings.Cut(mustCall(t, p, "scratch", "hello"), " in ")
	if note != "hello" || !strings.Contains(dir, filepath.Base(temp)) {
		t.Errorf("the plugin read %q in %s", note, dir)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("its folder: %v, %v", info, err)
	}
	mustCall(t, p, "hide", "")
	p.Close()
	if left := list(t, temp); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestEnd(t *testing.T) {
	reason := errors.New("retired")
	ask := func(action, arg string) func(*Process) {
		// The plugin dies instead of answering, so the call's error is expected.
		return func(p *Process) { _, _ = call(context.Background(), p, action, arg) }
	}
	for _, tc := range []struct {
		name, mode string
		end        func(*Process)
		want       string
	}{
		{"exit", "", ask("exit", "7"), "the plugin exited (exit status 7)"},
		{"clean exit", "", ask("exit", "0"), "the plugin exited (exit status 0)"},
		{"panic", "", ask("panic", "boom"), "the plugin crashed (exit status 2): panic: boom"},
		{"signal", "", func(p *Process) { _ = syscall.Kill(p.PID(), syscall.SIGKILL) }, "signal: killed"},
		{"kill", "", func(p *Process) { p.Kill(reason); p.Kill(errors.New("later")) }, "retired"},
		{"host ends the stream", "linger", func(p *Process) { p.Conn().Close(reason) }, "retired"},
		{"plugin ends the stream", "linger", ask("hang up", ""), "closed"},
		{"close", "", (*Process).Close, ErrClosed.Error()},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ownTemp(t)
			p := start(t, newSpec(t, tc.mode))
			mustCall(t, p, "echo", "")
			tc.end(p)
			wantText(t, ended(t, p).Error(), tc.want)
			if p.Conn().Err() == nil || state(p.PID()) != "" {
				t.Errorf("stream: %v, process state: %q", p.Conn().Err(), state(p.PID()))
			}
		})
	}
}

func TestCloseLetsThePluginFinish(t *testing.T) {
	p := start(t, newSpec(t))
	var closers sync.WaitGroup
	for range 4 {
		closers.Go(p.Close)
	}
	closers.Wait()
	if tail := p.Tail(); !slices.Equal(tail, []string{"served"}) {
		t.Errorf("Tail = %q", tail)
	}
}

func TestCloseKillsAPluginThatStays(t *testing.T) {
	for _, mode := range []string{"stopped", "linger"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := start(t, newSpec(t, mode))
			if mode == "stopped" {
				stop(t, p.PID())
			}
			go p.Close()
			if err := ended(t, p); !errors.Is(err, ErrClosed) || state(p.PID()) != "" {
				t.Errorf("Err = %v, process state %q", err, state(p.PID()))
			}
		})
	}
}

func stop(t *testing.T, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	eventually(t, "it stops", func() bool { return state(pid) == "T" })
}

func TestChildrenOfAnUnconfinedPlugin(t *testing.T) {
	t.Parallel()
	spec := newSpec(t)
	spec.Sandbox = sandbox.Off
	p := start(t, spec)
	child, _ := strconv.Atoi(mustCall(t, p, "child", ""))
	daemon, _ := strconv.Atoi(mustCall(t, p, "child", "daemon"))
	defer func() { _ = syscall.Kill(daemon, syscall.SIGKILL) }()

	go p.Close()
	// The plugin must count as ended although its daemon still holds the output pipes open.
	_ = ended(t, p)
	eventually(t, "its process group is dead", func() bool { return dead(child) })
}

func TestPluginOutlivesTheThreadThatStartedIt(t *testing.T) {
	spec := newSpec(t)
	var p *Process
	var err error
	thread := make(chan int)
	var run func()
	run = func() {
		// The thread is never unlocked, so it ends with its goroutine.
		runtime.LockOSThread()
		if syscall.Gettid() == os.Getpid() {
			// Go never ends a process's first thread, so this goroutine keeps that thread busy while another
			// goroutine gets a different one.
			defer runtime.UnlockOSThread()
			var other sync.WaitGroup
			other.Go(run)
			other.Wait()
			return
		}
		p, err = Start(context.Background(), spec)
		thread <- syscall.Gettid()
	}
	go run()
	tid := <-thread
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	eventually(t, "the thread ends", func() bool { return state(tid) == "" })
	mustCall(t, p, "echo", "")
}

func TestKilledHost(t *testing.T) {
	for _, mode := range []string{"confined", "unconfined"} {
		t.Run(mode, func(t *testing.T) {
			if support := sandbox.Probe(); mode == "confined" && !support.Available {
				t.Skip(support.Reason)
			}
			temp := ownTemp(t)
			host, pid, input := startHost(t, mode)
			if input != "" {
				t.Errorf("the plugin read the host's stdin: %q", input)
			}
			live := start(t, newSpec(t))
			if err := sweep(temp); err != nil || len(list(t, temp)) != 2 {
				t.Fatalf("a sweep while both hosts live: %v, left %q", err, list(t, temp))
			}

			// The plugin is stopped so that it cannot exit by itself, and only the kernel can end it.
			stop(t, pid)
			_ = host.Process.Kill()
			_ = host.Wait()
			eventually(t, "the plugin is dead", func() bool { return dead(pid) })

			// Resetting swept makes the next plugin start remove the temporary folders of killed hosts, as the
			// first start in a new host would.
			swept.Store(false)
			start(t, newSpec(t)).Close()
			if left := list(t, temp); !slices.Equal(left, []string{filepath.Base(live.folder.path)}) {
				t.Errorf("after the next start, TMPDIR has %q", left)
			}
		})
	}
}

// startHost starts a host process that has text on its stdin. It returns the host, its plugin's process id, and
// what the plugin could read of that text.
func startHost(t *testing.T, mode string) (host *exec.Cmd, pid int, input string) {
	t.Helper()
	host = exec.CommandContext(t.Context(), "/proc/self/exe", mode, "stdin")
	host.Env = append(os.Environ(), hostVariable+"="+pluginPath)
	host.Stdin, host.Stderr = strings.NewReader("the MCP stream"), os.Stderr
	stdout, err := host.StdoutPipe()
	if err == nil {
		err = host.Start()
	}
	if err == nil {
		_, err = fmt.Fscanf(bufio.NewReader(stdout), "%d %q", &pid, &input)
	}
	if err != nil {
		t.Fatal(err)
	}
	return host, pid, input
}

func TestFiftyRoundsLeaveNothing(t *testing.T) {
	ownTemp(t)
	spec := newSpec(t)
	// A first round opens the descriptors that Go's runtime keeps for good, so that they do not count as leaks.
	start(t, spec).Close()
	before := list(t, "/proc/self/fd")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	for round := range 50 {
		p := start(t, spec)
		mustCall(t, p, "echo", "hello")
		switch round % 3 {
		case 1:
			p.Kill(nil)
		case 2:
			_, _ = call(t.Context(), p, "exit", "1")
		}
		p.Close()
		if s := state(p.PID()); s != "" {
			t.Fatalf("round %d left a process in state %s", round, s)
		}
	}
	eventually(t, "the descriptors are closed", func() bool { return len(list(t, "/proc/self/fd")) <= len(before) })
}

func BenchmarkStartToFirstCall(b *testing.B) {
	spec := newSpec(b)
	for b.Loop() {
		p := start(b, spec)
		mustCall(b, p, "echo", "")
		b.StopTimer()
		p.Close()
		b.StartTimer()
	}
}
