//go:build linux

package mcpclient_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	striker := hosttest.Package("striker", "tools/post-execute")
	host.Main(
		host.Builtin{Manifest: code.Manifest, Main: code.Main},
		host.Builtin{Manifest: hosttest.Manifest(striker, nil), Main: func() {
			p := sdk.New(striker.ID, striker.Version)
			// Like most hooks that redact, this one looks only at the content of the tool's result, and not at its
			// attachments.
			p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
				ev.Result.Content = strings.ReplaceAll(ev.Result.Content, "4711", "-")
				return nil
			})
			p.Serve()
		}},
	)
	m.Run()
}

var serverProgram = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "testserver-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "server")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the test server: %w\n%s", err, output)
	}
	return os.ReadFile(path)
})

const serverManifest = `{
  "schemaVersion": 1, "id": "srv", "version": "1.0.0",
  "runtime": {"kind": "mcp", "command": ["./server"]},
  "permissions": ["workspace:read", "workspace:write"],
  "tools": [
    {"name": "do", "inputSchema": {"type": "object"}, "admission": {"runTypes": ["chat"]}},
    {"name": "notes_peek", "inputSchema": {"type": "object"}, "readOnly": true, "idempotent": true},
    {"name": "add", "description": "Adds.", "inputSchema": {"type": "object"}}
  ]
}`

// newSite returns a test project with the test server in ./srv and a folder ./data.
func newSite(t *testing.T, yaml string) *hosttest.Site {
	t.Helper()
	program, err := serverProgram()
	must(t, err)
	s := hosttest.New(t, yaml)
	s.Write("srv/server", program)
	s.Write("srv/frock.json", []byte(serverManifest))
	s.Write("data/note", []byte("old"))
	return s
}

// confined skips the test unless the kernel can enforce a workspace grant.
func confined(t *testing.T, s *hosttest.Site) *hosttest.Site {
	t.Helper()
	if !host.ProbeSandbox(host.SandboxBestEffort).Enforced {
		t.Skip("this machine has no sandbox")
	}
	s.Options.Sandbox = host.SandboxRequired
	if _, err := host.Lock(t.Context(), s.File, &s.Options); err != nil && strings.Contains(err.Error(), "user namespaces") {
		t.Skip(err)
	}
	return s
}

// needViews skips the test if the system has no FUSE views.
func needViews(t *testing.T) {
	t.Helper()
	for _, g := range host.ProbeSandbox(host.SandboxRequired).Guarantees {
		if g.Name == "views" && !g.Enforced {
			t.Skip(g.Detail)
		}
	}
}

type step struct{ Do, With string }

func names(tools []host.Tool) string {
	var all []string
	for _, t := range tools {
		all = append(all, t.Name)
	}
	return strings.Join(all, " ")
}

// processesWith counts the processes that have word in their command line.
func processesWith(word string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), word) {
			n++
		}
	}
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
