package mcpserver_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

func TestReload(t *testing.T) {
	eachTransport(t, func(t *testing.T, via transport) {
		site := hosttest.New(t, onlyA, hosttest.Package("a", "echo"), hosttest.Package("b", "more"))
		h := site.Start().Host
		c := connect(t, via(t, h), nil)
		reload := func(yaml string) {
			site.Compose(yaml)
			site.Lock()
			check(t, h.Reload(t.Context()))
		}
		before := c.origin()

		reload("packages: [{source: ./a, limits: {deadline: 1m}}]")
		equal(t, names(c.tools()), "echo")
		if after := c.origin(); after.Generation == before.Generation || after.Session != before.Session {
			t.Errorf("want a new generation in the same session: %+v, then %+v", before, after)
		}

		waited := make(chan *mcp.CallToolResult, 1)
		go func() {
			res, _ := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: step{Do: "wait"}})
			waited <- res
		}()
		c.call("echo", step{Do: "waiting", N: 1}).ok()
		equal(t, len(c.changes), 0)

		reload("packages: [{source: ./b}, {source: ./a, limits: {deadline: 1m}}]")
		receive(t, c.changes)
		equal(t, names(c.tools()), "more echo")
		equal(t, c.call("more", nil).ok(), "{}")
		c.call("echo", step{Do: "release"}).ok()
		equal(t, result{receive(t, waited), t}.ok(), "released")
		equal(t, len(c.changes), 0)
	})
}

func TestProblemsReachEveryClient(t *testing.T) {
	eachTransport(t, func(t *testing.T, via transport) {
		site := hosttest.New(t, onlyA, hosttest.Package("a", "echo"))
		h := site.Start().Host
		early := connect(t, via(t, h), nil)
		equal(t, early.InitializeResult().Instructions, "")

		site.Compose("packages: [")
		if h.Reload(t.Context()) == nil {
			t.Fatal("a broken file was reloaded")
		}
		hosttest.Contains(t, receive(t, early.notices), "error frockhost:", "frockhost.yaml")

		late := connect(t, via(t, h), nil)
		hosttest.Contains(t, late.InitializeResult().Instructions, "frockhost verify")
		equal(t, names(late.tools()), "echo")
		hosttest.Contains(t, receive(t, late.notices), "error frockhost:", "frockhost.yaml")

		site.Compose(onlyA)
		check(t, h.Reload(t.Context()))
		late.call("echo", nil).ok()
		hosttest.Contains(t, receive(t, late.notices), "notice frockhost:", "again")
	})
}

func TestMessagesReachEveryClient(t *testing.T) {
	h := hosttest.New(t, `packages: [{source: "builtin:bell", grants: {notify: true}}]`).Start().Host
	url := serveHTTP(t, h, nil)
	caller, listener := connect(t, dial(url), nil), connect(t, dial(url), nil)
	caller.call("ring", step{Text: "one"}).ok()

	streamless := dial(url)
	streamless.DisableStandaloneSSE = true
	late := connect(t, streamless, nil)
	caller.call("ring", step{Text: "two"}).ok()
	late.tools()
	for _, c := range []*client{caller, listener, late} {
		equal(t, receive(t, c.notices), "notice frockhost/bell: one")
		equal(t, receive(t, c.notices), "notice frockhost/bell: two")
	}
}

func TestFallbackAndOutage(t *testing.T) {
	site := hosttest.New(t, onlyA, hosttest.Package("a", "echo"), hosttest.Package("g", testplugin.Pre))
	site.Options.FallBack = true
	h := site.Start().Host
	c := connect(t, overStdio(t, h), nil)
	// reloadBroken locks a composition, breaks the code of the package id, and checks that the reload fails.
	reloadBroken := func(yaml, id string) {
		site.Compose(yaml)
		site.Lock()
		program := site.Read(id + "/program")
		site.Write(id+"/program", []byte("broken"))
		check(t, filepath.WalkDir(site.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && strings.Contains(entry.Name(), fmt.Sprintf("%x", sha256.Sum256(program))) {
				return os.Remove(path)
			}
			return err
		}))
		if h.Reload(t.Context()) == nil {
			t.Fatalf("%s was mounted", id)
		}
	}

	site.Install("a", hosttest.Package("a", "echo", "added"))
	site.Declare("a", hosttest.Package("a", "echo", "added"), nil)
	reloadBroken(onlyA, "a")
	hosttest.Contains(t, receive(t, c.notices), "error frockhost:", "last good code")
	equal(t, names(c.tools()), "echo")
	equal(t, c.call("echo", nil).ok(), "{}")

	site.Install("a", hosttest.Package("a", "echo", "added"))
	reloadBroken("packages: [{source: ./a}, {source: ./g, hooks: {onFailure: block}}]", "g")
	receive(t, c.changes)
	equal(t, names(c.tools()), "")
	c.call("echo", nil).fails(sdk.KindProviderFailure, "could not serve")
}
