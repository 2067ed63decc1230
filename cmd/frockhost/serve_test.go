package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

// envMCPClient names the folder in which npm has installed @modelcontextprotocol/sdk.
const envMCPClient = "FROCKHOST_TEST_MCP_CLIENT"

var buildTestPlugin = sync.OnceValues(func() ([]byte, error) {
	program := filepath.Join(scratch, "testplugin.exe")
	if err := goBuild(program, repository+"/internal/testplugin/program"); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
})

// A served is a composition of test plugins to serve. Its commands start in another folder, as they do when an
// editor starts them.
type served struct {
	t    *testing.T
	ctx  context.Context
	file string
}

func newServed(t *testing.T, yaml string, packages ...testplugin.Spec) served {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := served{t, ctx, filepath.Join(t.TempDir(), "my café", "frockhost.yaml")}
	writeFile(t, s.file, "version: 1\n"+yaml)
	for _, spec := range packages {
		s.install(spec)
	}
	return s
}

func (s served) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s served) install(spec testplugin.Spec) {
	s.t.Helper()
	spec.Version = "1.0.0"
	program, err := buildTestPlugin()
	s.check(err)
	trailer, err := spec.Trailer()
	s.check(err)
	manifest, err := json.Marshal(map[string]any{
		"schemaVersion": 1, "id": spec.ID, "version": spec.Version, "runtime": map[string]string{"kind": "exec", "entry": "program.exe"},
		"tools": append([]sdk.Tool{}, spec.Tools...), "hooks": append([]string{}, spec.Hooks...),
	})
	s.check(err)
	dir := filepath.Join(filepath.Dir(s.file), spec.ID)
	writeFile(s.t, filepath.Join(dir, "frock.json"), string(manifest))
	writeFile(s.t, filepath.Join(dir, "program.exe"), string(program)+string(trailer))
}

func (s served) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.t.TempDir(), environment(s.t), time.Second
	return cmd
}

func (s served) run(cmd *exec.Cmd) string {
	s.t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// listen serves HTTP until the test ends, and then expects a signal to stop it cleanly.
func (s served) listen(args ...string) (url string) {
	s.t.Helper()
	cmd := s.command("frockhost", append([]string{"serve", "-f", s.file, "--http", "127.0.0.1:0"}, args...)...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 20*time.Second
	stderr, err := cmd.StderrPipe()
	s.check(err)
	s.check(cmd.Start())
	s.t.Cleanup(func() {
		if err := cmd.Wait(); !cmd.ProcessState.Success() && runtime.GOOS != "windows" {
			s.t.Errorf("serve did not stop cleanly: %v", err)
		}
	})
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said = append(said, lines.Text()) {
		if url, ok := strings.CutPrefix(lines.Text(), "serving MCP at "); ok {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // The copy ends when the process does.
			return url
		}
	}
	s.t.Fatalf("serve printed no address:\n%s", strings.Join(said, "\n"))
	return ""
}

func anyObjectTools(names ...string) (tools []sdk.Tool) {
	for _, name := range names {
		tools = append(tools, sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"anything":true}}`)})
	}
	return tools
}

func TestTypeScriptClient(t *testing.T) {
	modules := os.Getenv(envMCPClient)
	if modules == "" {
		t.Skipf("set %s to a folder in which npm has installed @modelcontextprotocol/sdk: see .ci/setup/mcp-client.sh", envMCPClient)
	}
	script, err := filepath.Abs("testdata/mcpclient.cjs")
	if err != nil {
		t.Fatal(err)
	}
	shapes := testplugin.Spec{ID: "shapes", Mode: testplugin.Raw, Tools: anyObjectTools("typed", "list", "odd")}
	shapes.Tools[0].OutputSchema = json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"},"anything":true}}`)
	shapes.Tools[1].OutputSchema = json.RawMessage(`{"type":"array"}`)
	shapes.Tools[2].OutputSchema = json.RawMessage(`{"type":"object","properties":{"s":{"type":"string","pattern":"^\\@"}}}`)
	const yaml = "policy: {rules: [{tool: risky, action: ask}]}\npackages:\n- source: ./a\n- source: ./shapes\n- source: ./guard\n"

	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			s := newServed(t, yaml, shapes,
				testplugin.Spec{ID: "a", Tools: anyObjectTools("echo", "risky")},
				testplugin.Spec{ID: "guard", Hooks: []string{testplugin.Pre}})
			s.run(s.command("frockhost", "lock", "-f", s.file))
			node := s.command("node", script, s.file)
			node.Env = append(node.Env, "NODE_PATH="+filepath.Join(modules, "node_modules"))
			if transport == "http" {
				tokenFile := filepath.Join(t.TempDir(), "token")
				writeFile(t, tokenFile, "\uFEFFsesame\r\n")
				node.Args = append(node.Args, s.listen("--token-file", tokenFile), "sesame")
			}
			if out := s.run(node); !strings.Contains(out, "every check passed") {
				t.Errorf("the client stopped early:\n%s", out)
			}
		})
	}
}

func TestDevFollowsTheSources(t *testing.T) {
	s := newServed(t, "packages: [{source: ./a}]", testplugin.Spec{
		ID: "a", Tools: anyObjectTools("echo"), Hooks: []string{testplugin.Pre, testplugin.PreStep, testplugin.Exposure},
	})
	var stderr bytes.Buffer
	dev := s.command("frockhost", "dev", "-f", s.file)
	dev.Stderr = &stderr
	changed := make(chan struct{}, 10)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	}).Connect(s.ctx, &mcp.CommandTransport{Command: dev, TerminateDuration: time.Minute}, nil)
	s.check(err)

	s.install(testplugin.Spec{ID: "a", Tools: anyObjectTools("echo", "added")})
	select {
	case <-changed:
	case <-s.ctx.Done():
		t.Fatal("the list of tools never changed")
	}
	result, err := client.CallTool(s.ctx, &mcp.CallToolParams{Name: "added"})
	s.check(err)
	s.check(client.Close()) // Close closes the server's standard input, and reports its exit status.
	if result.IsError || !strings.Contains(stderr.String(), "frockhost.lock") {
		t.Errorf("got %+v, and on stderr:\n%s", result.Content[0], &stderr)
	}
	if said := stderr.String(); strings.Count(said, "hook is idle") != 1 || !strings.Contains(said, "a: its agent/pre-step hook is idle") {
		t.Errorf("want agent/pre-step alone named as idle:\n%s", said)
	}
	s.run(s.command("frockhost", "verify", "-f", s.file))
	if sessions := s.run(s.command("frockhost", "sessions", "-f", s.file, "--json")); strings.Count(sessions, `"mcp"`) != 1 {
		t.Errorf("want one session of kind mcp:\n%s", sessions)
	}
}
