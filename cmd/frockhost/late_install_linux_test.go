package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/internal/install/installtest"
)

// An editor is a client of frockhost serve.
type editor struct {
	*mcp.ClientSession
	u *remoteUser
}

// openEditor starts frockhost serve, and checks that it lists the tool hello.
func (u *remoteUser) openEditor() editor {
	u.t.Helper()
	cmd := u.command("frockhost", "serve", "-f", u.file)
	cmd.Env = append(cmd.Env, u.env...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.ctx, &mcp.CommandTransport{Command: cmd}, nil)
	u.check(err)
	u.t.Cleanup(func() { _ = session.Close() })
	list, err := session.ListTools(u.ctx, nil)
	u.check(err)
	if len(list.Tools) != 1 || list.Tools[0].Name != "hello" {
		u.t.Fatalf("the tools are %v", list.Tools)
	}
	return editor{session, u}
}

// hello calls that tool until its server is no longer being installed, or just once if that is what is wanted.
func (e editor) hello(want string) {
	e.u.t.Helper()
	for {
		result, err := e.CallTool(e.u.ctx, &mcp.CallToolParams{Name: "hello"})
		e.u.check(err)
		switch got := result.Content[0].(*mcp.TextContent).Text; {
		case strings.Contains(got, want):
			return
		case !strings.Contains(got, "still being installed"):
			e.u.t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// holdTarballs keeps a registry's tarballs back until release is closed. asked receives when one is requested, and
// dropped when its requester has gone.
func holdTarballs(r *installtest.Registry) (asked, dropped, release chan struct{}) {
	asked, dropped, release = make(chan struct{}, 16), make(chan struct{}, 16), make(chan struct{})
	r.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, ".tgz") {
			return false
		}
		asked <- struct{}{}
		select {
		case <-release:
			return false
		case <-req.Context().Done():
			dropped <- struct{}{}
			return true
		}
	})
	return asked, dropped, release
}

func TestServeListsTheToolsOfAServerThatIsStillBeingInstalled(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "npm")
	r.Publish(installtest.NodeServer("slow", "1.0.0", "hello"))
	u := newcomer(t, r.Env()...)
	u.do(0, "add npm:slow")
	u.edit("frockhost.yaml", "source: ./servers/slow", "source: ./servers/slow\n    limits: {deadline: 4s}")
	other := u.colleague(r.Env()...)

	asked, dropped, release := holdTarballs(r)
	e := other.openEditor()
	e.hello("slow is still being installed")
	<-asked
	other.check(e.Close())
	<-dropped
	for _, pattern := range []string{"node_modules", ".frockhost-*"} {
		if left, _ := filepath.Glob(other.path("servers/slow/" + pattern)); len(left) > 0 {
			t.Errorf("the stopped install left %q", left)
		}
	}

	e = other.openEditor()
	close(release)
	e.hello("hello of slow 1.0.0")
	other.check(e.Close())

	// Files that differ from the pin are found out only after the tools have been listed, and never run.
	other.check(os.RemoveAll(other.path(".frockhost")))
	other.check(os.RemoveAll(other.path("servers/slow/node_modules")))
	writeFile(t, other.path("servers/slow/extra.js"), "")
	_, _, release = holdTarballs(r)
	e = other.openEditor()
	close(release)
	for listed := true; listed; {
		if result, err := e.CallTool(other.ctx, &mcp.CallToolParams{Name: "hello"}); err == nil && !result.IsError {
			t.Fatal("a server ran that differs from its pin")
		}
		list, err := e.ListTools(other.ctx, nil)
		other.check(err)
		listed = len(list.Tools) > 0
	}
	other.check(e.Close())
	other.do(0, "failures", "slow", "resolve", "lock")
}

func TestAServerThatNeedsItsInstallScriptSaysSo(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "npm")
	for name, program := range map[string]string{
		"native":  `throw new Error("Could not locate the bindings file. Tried:" + "\n a place".repeat(40))`,
		"keyless": `console.error("Set API_KEY"); process.exit(1)`,
	} {
		server := installtest.NodeServer(name, "1.0.0")
		server.Fields["scripts"], server.Files["index.js"] = map[string]string{"install": "true"}, "#!/usr/bin/env node\n"+program
		r.Publish(server)
	}
	u := newcomer(t, r.Env()...)
	said := u.do(1, "add npm:native", "does not start without the install scripts of native", "output: Error: Could not locate", "frockhost wrap")
	if strings.Contains(said, "--env") || strings.Contains(said, "its grants") {
		t.Errorf("advice that cannot help:\n%s", said)
	}
	u.do(1, "add npm:keyless", "may also need the install scripts of keyless", "--env")
}
