package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

const operatedYAML = `
packages:
- {source: ./a, grants: {tools: [risky], schedule: true}, limits: {deadline: 10m}}
- {source: ./guard, hooks: {onFailure: skip}}
policy: {rules: [{tool: risky, action: ask}, {tool: banned, action: deny}]}
`

func newOperated(t *testing.T) served {
	t.Helper()
	a := testplugin.Spec{ID: "a", Tools: anyObjectTools("look", "act", "risky", "banned")}
	a.Tools[0].ReadOnly = true
	s := newServed(t, operatedYAML, a, testplugin.Spec{ID: "guard", Hooks: []string{testplugin.Pre}})
	manifest := filepath.Join(filepath.Dir(s.file), "a", "frock.json")
	writeFile(t, manifest, `{"permissions": ["tools", "schedule"],`+readFile(t, manifest)[1:])
	s.run(s.command("frockhost", "lock", "-f", s.file))
	return s
}

// A daemon is a `serve --http` process in a process group of its own, with one MCP client connected to it.
type daemon struct {
	served
	cmd     *exec.Cmd
	stderr  *bufio.Reader
	root    string
	plugins []string
	client  *mcp.ClientSession
	// asked receives a channel for each approval request. Closing that channel approves the call.
	asked chan chan struct{}
}

func (s served) daemon(args ...string) *daemon {
	s.t.Helper()
	d := &daemon{served: s, asked: make(chan chan struct{})}
	d.cmd = s.command("frockhost", append([]string{"serve", "-f", s.file, "--http", "127.0.0.1:0"}, args...)...)
	d.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr, err := d.cmd.StderrPipe()
	s.check(err)
	s.check(d.cmd.Start())
	d.stderr = bufio.NewReader(stderr)
	readUntil(s.t, d.stderr, "serving MCP at ")
	url := strings.TrimSpace(readUntil(s.t, d.stderr, "\n"))
	d.root, d.plugins = strings.TrimSuffix(url, mcpserver.Path), children(d.cmd.Process.Pid)
	d.client, err = d.connect()
	s.check(err)
	s.t.Cleanup(func() { _ = d.client.Close() }) // Close may fail, since the server has already exited.
	return d
}

func (d *daemon) connect() (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			approved := make(chan struct{})
			d.asked <- approved
			select {
			case <-approved:
			case <-d.ctx.Done():
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}, ctx.Err()
		},
	}).Connect(d.ctx, &mcp.StreamableClientTransport{Endpoint: d.root + mcpserver.Path}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
}

// call returns the result as "KIND: TEXT", where a success has the kind "ok".
func (d *daemon) call(tool string, args any) string {
	res, err := d.client.CallTool(d.ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return "no answer: " + err.Error()
	}
	kind, failed := res.Meta[mcpserver.MetaErrorKind].(string)
	if !failed {
		kind = "ok"
	}
	return kind + ": " + res.Content[0].(*mcp.TextContent).Text
}

func (d *daemon) start(tool string, args any) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- d.call(tool, args) }()
	return answer
}

// hold starts a call whose plugin calls the tool "risky" with args. That nested call needs approval, so the
// outer call stays in flight until finish gives it.
func (d *daemon) hold(args any) (finish func() string) {
	d.t.Helper()
	answer := d.start("act", map[string]any{"do": "relay", "text": "risky", "then": args})
	select {
	case approved := <-d.asked:
		return func() string {
			close(approved)
			return <-answer
		}
	case early := <-answer:
		d.t.Fatalf("the call was not held: %s", early)
		return nil
	}
}

// get returns the response's status and body.
func (d *daemon) get(path string) string {
	d.t.Helper()
	resp, err := http.Get(d.root + path)
	d.check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	d.check(err)
	return resp.Status + "\n" + string(body)
}

func (d *daemon) await(path, want string) {
	d.t.Helper()
	for got := d.get(path); !strings.Contains(got, want); got = d.get(path) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-d.ctx.Done():
			d.t.Fatalf("%s never said %q:\n%s", path, want, got)
		}
	}
}

func (d *daemon) want(got string, parts ...string) {
	d.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			d.t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

// signal sends a signal to the daemon's whole process group, as a shell or a supervisor does.
func (d *daemon) signal(signal syscall.Signal) {
	d.t.Helper()
	d.check(syscall.Kill(-d.cmd.Process.Pid, signal))
}

// exits checks that the daemon ends by itself, with code 0 and no plugin left. It returns the rest of stderr.
func (d *daemon) exits() string {
	d.t.Helper()
	said, err := io.ReadAll(d.stderr)
	d.check(err)
	if err := d.cmd.Wait(); err != nil || strings.Contains(string(said), "cut off") {
		d.t.Errorf("serve ended with %v:\n%s", err, said)
	}
	for _, dir := range d.plugins {
		if _, err := os.Stat(dir); err == nil {
			d.t.Errorf("%s outlived the host", dir)
		}
	}
	return string(said)
}

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	d := newOperated(t).daemon()
	d.want(d.get("/healthz"), "200 OK", `{"status":"ok","generationId":"sha256:`)
	d.want(d.get("/metrics"), `frockhost_restarts_total{package="a"} 0`)

	finish := d.hold(testplugin.Step{})
	d.want(d.get("/metrics"), "frockhost_calls_in_flight 2\n")
	d.want(finish(), "ok: ")
	d.call("banned", nil)
	d.call("made_up_1", nil)
	d.call("made_up_2", nil)
	d.call("look", testplugin.Args{Pre: map[string]testplugin.Step{"guard": {Do: "fail", Text: "no"}}})
	d.call("look", testplugin.Step{Do: "exit"})
	d.call("look", nil)
	writeFile(t, d.file, "version: 1\npackages: [{source: ./guard}]")
	d.await("/metrics", "frockhost_reloads_total 1\n")
	writeFile(t, d.file, "packages: [")
	d.await("/healthz", "200 OK\n"+`{"status":"degraded"`)

	metrics := d.get("/metrics")
	d.want(metrics,
		`frockhost_calls_total{outcome="ok",package="a",tool="look"} 2`,
		`frockhost_calls_total{outcome="ok",package="a",tool="risky"} 1`,
		`frockhost_calls_total{outcome="provider_failure",package="a",tool="look"} 1`,
		`frockhost_calls_total{outcome="recoverable",package="",tool=""} 2`,
		`frockhost_call_duration_seconds_count{package="a",tool="look"} 3`,
		`frockhost_denials_total{package="a",stage="policy",tool="banned"} 1`,
		`frockhost_hook_failures_total{event="tools/pre-execute",package="guard"} 1`,
		`frockhost_restarts_total{package="a"} 1`,
		`frockhost_status{status="degraded"} 1`, `frockhost_status{status="ok"} 0`,
		"frockhost_calls_in_flight 0\n", "frockhost_sessions 1\n",
		"\ngo_goroutines ", "\ngo_memstats_heap_inuse_bytes ", "\nprocess_open_fds ", "\nprocess_resident_memory_bytes ")
	if strings.Contains(metrics, "made_up") {
		t.Errorf("a client's text became a label:\n%s", metrics)
	}
	page := readFile(t, "../../docs/operation.md")
	for _, family := range regexp.MustCompile(`# TYPE (frockhost_\w+) (\w+)`).FindAllStringSubmatch(metrics, -1) {
		if row := "| `" + family[1] + "` | " + family[2] + " |"; !strings.Contains(page, row) {
			t.Errorf("docs/operation.md has no row %s", row)
		}
	}

	d.check(d.client.Close())
	d.await("/metrics", "frockhost_sessions 0\n")
	writeFile(t, d.file, "version: 1\npackages: [{source: ./gone, hooks: {onFailure: block}}]")
	d.await("/healthz", "503 Service Unavailable\n"+`{"status":"down"}`)
	d.signal(syscall.SIGTERM)
	d.exits()
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	s := newOperated(t)
	d := s.daemon("--drain", "10m")
	pid := d.call("act", testplugin.Step{Do: "pid"})
	plan := d.hold(testplugin.Later{
		Step: testplugin.Step{Do: "schedule"}, Tool: "risky", Args: testplugin.Step{}, When: sdk.When{At: time.Now()},
	})
	last := d.hold(testplugin.Step{Do: "pid"})

	d.signal(syscall.SIGTERM)
	d.await("/healthz", "503 Service Unavailable\n"+`{"status":"draining"`)
	d.want(d.call("act", nil), "user_interrupt: act did not run", "shutting down")
	if _, err := d.connect(); err == nil || !strings.Contains(err.Error(), "Service Unavailable") {
		t.Errorf("a new session got %v", err)
	}
	if list, err := d.client.ListTools(d.ctx, nil); err != nil || len(list.Tools) != 4 {
		t.Errorf("the tools are %+v, %v", list, err)
	}
	schedule, ok := strings.CutPrefix(plan(), "ok: ")
	if !ok {
		t.Fatalf("scheduling failed: %s", schedule)
	}
	readUntil(t, d.stderr, "a scheduled call is delayed")
	if got := last(); got != pid {
		t.Errorf("the last call got %q, and one before the signal %q", got, pid)
	}
	d.exits()

	d.want(s.run(s.command("frockhost", "schedules", "-f", s.file)), schedule)
	// Decoding fails unless exactly one session is listed. The client's session must be the only one, since a
	// scheduled call would have begun another and none should have been made.
	var session struct{ ID string }
	s.check(json.Unmarshal([]byte(s.run(s.command("frockhost", "sessions", "-f", s.file, "--json"))), &session))
	if log := s.run(s.command("frockhost", "log", "-f", s.file, "--json", session.ID)); strings.Count(log, `"tool_completed"`) != 5 {
		t.Errorf("want five results in the log:\n%s", log)
	}
}

func TestDrainFlagIsChecked(t *testing.T) {
	t.Parallel()
	s := newServed(t, "packages: []")
	for args, want := range map[string]string{
		"--drain 1s":                     "--drain needs --http",
		"--drain -1s --http 127.0.0.1:0": "--drain -1s is negative",
	} {
		out, err := s.command("frockhost", strings.Fields("serve "+args)...).CombinedOutput()
		if exitCode(err) != exitInvalid || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
	}
}

func TestCancelledCallsAreAnswered(t *testing.T) {
	t.Parallel()
	s := newOperated(t)
	for _, tt := range []struct {
		name, drain string
		signals     []syscall.Signal
	}{
		{"the time is up", "10ms", []syscall.Signal{syscall.SIGTERM}},
		{"a second signal", "10m", []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM}},
		{"Ctrl-C", "10m", []syscall.Signal{syscall.SIGINT}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d := served{t, s.ctx, s.file}.daemon("--drain", tt.drain)
			look, act := d.start("look", testplugin.Step{Do: "wait"}), d.start("act", testplugin.Step{Do: "hang"})
			d.want(d.call("look", testplugin.Step{Do: "waiting", N: 2}), "ok: ")
			for i, signal := range tt.signals {
				if i > 0 {
					readUntil(t, d.stderr, "draining")
				}
				d.signal(signal)
			}
			d.want(<-look, "user_interrupt: look did not finish")
			d.want(<-act, "outcome_unknown: act started")
			d.exits()
		})
	}
}
