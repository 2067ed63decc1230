package commands_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/plugins/command"
	"github.com/frockhost/frockhost/plugins/js"
)

// hostFile is an environment variable that names a composition. If it is set, the test binary acts as a host of
// that composition and runs its command "daemon".
const hostFile = "COMMANDS_TEST_HOST"

func TestMain(m *testing.M) {
	host.Main(host.Builtin{Manifest: command.Manifest, Main: command.Main}, host.Builtin{Runtime: "js", Main: js.Main})
	if file := os.Getenv(hostFile); file != "" {
		fmt.Println(runDaemon(context.Background(), file))
		return
	}
	m.Run()
}

func runDaemon(ctx context.Context, file string) error {
	h, err := host.Open(ctx, file, nil)
	if err != nil {
		return err
	}
	run, err := h.Begin(ctx, nil)
	if err != nil {
		return err
	}
	res, err := run.Call(ctx, "run_command", []byte(`{"name":"daemon"}`))
	return errors.Join(err, fmt.Errorf("the command ended: %+v", res))
}

// compose returns a composition that grants its own folder for writing, a command "sh" that takes a script, and
// the given commands.
func compose(commands, rest string) string {
	return "packages:\n- source: builtin:command\n  grants:\n    workspace: [{path: ., access: write}]\n" +
		"    commands: {sh: {argv: [sh, -c], args: true}, " + commands + "}\n" + rest
}

// composeDirect is like compose, but grants only the folder "pipes", and directly, so that a FIFO in it
// connects a command to the test.
func composeDirect(commands string) string {
	return strings.Replace(compose(commands, ""), "path: .,", "path: pipes, direct: true,", 1)
}

func newSite(t *testing.T, yaml string) *hosttest.Site {
	t.Helper()
	dir := t.TempDir()
	probe := sandbox.Program{Argv: []string{"/bin/sh"}, Dir: dir, Roots: []sandbox.Root{{Path: dir, Write: true}}, Protected: []sandbox.Protected{{Path: dir + "/x", Hidden: true}}}
	if err := probe.Check(); err != nil {
		t.Skipf("commands cannot be confined here: %v", err)
	}
	return hosttest.New(t, yaml)
}

// needViews skips the test if the system has no FUSE views, without which a command cannot make files beside
// the composition.
func needViews(t *testing.T) {
	t.Helper()
	if err := sandbox.Views(); err != nil {
		t.Skip("there is no FUSE:", err)
	}
}

type input struct {
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`
}

func sh(script ...string) input { return input{"sh", script} }

// daemon returns the grant of a command that starts a grandchild in a session of its own, and then runs the shell
// script in the parameter then. The grandchild ignores the signals that ask it to exit and holds the FIFO "alive"
// open.
func daemon(then, more string) string {
	return `daemon: {argv: [sh, -c, 'trap "" TERM HUP; echo begun; ` +
		`(setsid sh -c "echo; : >detached; exec sleep 600" >alive &); until [ -e detached ]; do sleep 0.01; done; ` + then + `']` + more + "}"
}

// watch makes the FIFO that the daemon holds open. The channel that it returns gets a value once the daemon
// runs, and is closed when the daemon has died.
func watch(t *testing.T, s *hosttest.Site) <-chan struct{} {
	t.Helper()
	must(t, os.Mkdir(s.Path("pipes"), 0o755))
	must(t, syscall.Mkfifo(s.Path("pipes/alive"), 0o600))
	events := make(chan struct{}, 1)
	go func() {
		defer close(events)
		if f, err := os.Open(s.Path("pipes/alive")); err == nil {
			defer f.Close()
			if n, _ := f.Read(make([]byte, 1)); n > 0 {
				events <- struct{}{}
			}
			_, _ = io.Copy(io.Discard, f)
		}
	}()
	return events
}

func expect(t *testing.T, events <-chan struct{}, alive bool) {
	t.Helper()
	select {
	case _, got := <-events:
		if got != alive {
			t.Fatalf("the daemon is alive: %t, want %t", got, alive)
		}
	case <-time.After(time.Minute):
		t.Fatalf("gave up waiting until the daemon is alive: %t", alive)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
