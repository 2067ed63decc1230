//go:build linux && (amd64 || arm64)

package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
)

// hostVariable is an environment variable that names a plugin. If it is set, the test binary acts as a host of
// that plugin.
const hostVariable = "PROCESS_TEST_HOST"

// builtVariable is an environment variable that names a plugin which is already built, for tests that run again
// as another user.
const builtVariable = "PROCESS_TEST_PLUGIN"

// pluginPath is the built testdata/plugin. It is built as packages are: statically, and without the race
// detector.
var pluginPath string

func TestMain(m *testing.M) {
	if os.Getenv(wire.CookieKey) != "" {
		wire.Serve(func(context.Context, *wire.Request) (proto.Message, error) { return wrapperspb.String("builtin"), nil })
		return
	}
	pluginPath = os.Getenv(hostVariable)
	if pluginPath != "" {
		actAsHost()
	}
	pluginPath = os.Getenv(builtVariable)
	if pluginPath != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "process-test-")
	if err == nil {
		pluginPath = filepath.Join(dir, "plugin")
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", pluginPath, "./testdata/plugin")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	if err == nil {
		if m.Run() != 0 {
			err = errors.New("tests failed")
		} else {
			err = goleak.Find()
		}
	}
	err = errors.Join(err, os.RemoveAll(dir))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// actAsHost starts a plugin, has it run the action in os.Args, prints the plugin's process id and its answer,
// and waits to be killed.
func actAsHost() {
	program, err := os.Open(pluginPath)
	if err != nil {
		panic(err)
	}
	mode := map[string]sandbox.Mode{"confined": sandbox.Required, "unconfined": sandbox.Off}[os.Args[1]]
	p, err := Start(context.Background(), Spec{Name: "plugin", Program: program, Sandbox: mode})
	if err != nil {
		panic(err)
	}
	answer, err := call(context.Background(), p, os.Args[2], "")
	if err != nil {
		panic(err)
	}
	fmt.Printf("%d %q\n", p.PID(), answer)
	<-p.Done()
	os.Exit(1)
}

// newSpec returns the spec of the test plugin. The plugin is confined only where the system can do so, so that
// tests of other things run everywhere.
func newSpec(t testing.TB, args ...string) Spec {
	t.Helper()
	program, err := os.Open(pluginPath)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { program.Close() })
	return Spec{Name: "plugin", Program: program, Args: args, Sandbox: sandbox.BestEffort, Memory: 512 << 20, CPU: time.Minute}
}

func start(t testing.TB, spec Spec) *Process {
	t.Helper()
	p, err := Start(t.Context(), spec)
	if e, ok := errors.AsType[*StartError](err); ok {
		t.Fatalf("Start: %v\n%s", e, strings.Join(e.Diagnostics, "\n"))
	}
	t.Cleanup(p.Close)
	return p
}

func call(ctx context.Context, p *Process, action, arg string) (string, error) {
	var reply wrapperspb.StringValue
	p.GrantCPU()
	err := p.Conn().Call(ctx, action, wrapperspb.String(arg), &reply)
	return reply.GetValue(), err
}

func mustCall(t testing.TB, p *Process, action, arg string) string {
	t.Helper()
	answer, err := call(t.Context(), p, action, arg)
	if err != nil {
		t.Fatalf("%s: %v", action, err)
	}
	return answer
}

// patience bounds each wait for something that must happen, so that a failing test does not hang.
const patience = 30 * time.Second

func ended(t *testing.T, p *Process) error {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience):
		t.Fatal("the process is still running")
	}
	return p.Err()
}

// eventually polls until holds returns true, for a change that no event announces.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// state returns the letter that ps shows for a process, or "" if there is none.
func state(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	letter, _, _ := strings.Cut(rest, " ")
	return letter
}

func dead(pid int) bool { s := state(pid); return s == "" || s == "Z" }

func list(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// ownTemp gives the test a TMPDIR that must be empty when it ends.
func ownTemp(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if left := list(t, dir); len(left) > 0 {
			t.Errorf("left in TMPDIR: %q", left)
		}
	})
	return dir
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: &b.buf, Mutex: &b.mu, Level: hclog.Trace, DisableTime: true})
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func procPath(p *Process, name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID(), name) }
