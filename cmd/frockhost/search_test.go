//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestSearchAmongRealServers measures the figures of docs/search.md. Run it with -v to see them.
func TestSearchAmongRealServers(t *testing.T) {
	installed := installedServers(t)
	t.Parallel()
	s := newServed(t, "packages: []\n")
	dir := filepath.Dir(s.file)
	writeFile(t, filepath.Join(dir, "notes", "a.txt"), "first note")
	const token = "never-sent-4f1c9a27" // wrap makes a secret of it, so serve needs the variable too.
	for _, server := range []struct{ id, name, entry, flags string }{
		{"memory", "@modelcontextprotocol/server-memory", "dist/index.js", ""},
		{"filesystem", "@modelcontextprotocol/server-filesystem", "dist/index.js", "--arg ./notes --read notes"},
		{"postgres", "@modelcontextprotocol/server-postgres", "dist/index.js", "--arg postgresql://localhost/unused"},
		{"gitlab", "@modelcontextprotocol/server-gitlab", "dist/index.js", "--env GITLAB_PERSONAL_ACCESS_TOKEN=" + token},
		{"playwright", "@playwright/mcp", "cli.js", ""},
	} {
		s.check(installServers(installed, filepath.Join(dir, server.id), server.name))
		wrap := s.command("frockhost", strings.Fields(fmt.Sprintf("wrap %s --id %[1]s --add %s -- node node_modules/%s/%s",
			server.id, server.flags, server.name, server.entry))...)
		wrap.Dir = dir
		s.run(wrap)
	}
	s.run(s.command("frockhost", "lock", "-f", s.file))

	changed := make(chan struct{}, 10)
	serve := s.command("frockhost", "serve", "-f", s.file)
	serve.Env = append(serve.Env, "GITLAB_PERSONAL_ACCESS_TOKEN="+token)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	}).Connect(s.ctx, &mcp.CommandTransport{Command: serve}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	s.check(err)
	defer session.Close()
	list := func() (tools, bytes int) {
		listed, err := session.ListTools(s.ctx, nil)
		s.check(err)
		encoded, err := json.Marshal(listed.Tools)
		s.check(err)
		return len(listed.Tools), len(encoded)
	}
	call := func(tool string, arguments any) string {
		res, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		s.check(err)
		return res.Content[0].(*mcp.TextContent).Text
	}

	allTools, full := list()
	writeFile(t, s.file, readFile(t, s.file)+"listing: {mode: search}\n")
	fewTools, short := allTools, full
	for fewTools == allTools {
		select {
		case <-changed:
			fewTools, short = list()
		case <-s.ctx.Done():
			t.Fatal("the client was not told that the list had changed")
		}
	}
	t.Logf("%d tools take %d bytes, and the %d that are listed %d", allTools, full, fewTools, short)
	if 100*short >= 5*full {
		t.Error("the list takes 5% of its full size, or more")
	}
	if got := call("call_tool", json.RawMessage(`{"name":"read_text_file","arguments":{"path":"a.txt"}}`)); !strings.Contains(got, "first note") {
		t.Errorf("call_tool gave %q", got)
	}

	// The floors are what the ranking reaches today, so that it cannot get worse unnoticed.
	for file, floor := range map[string]int{"requests.txt": 49, "held-out.txt": 24} {
		var requests, first, inFive, named int
		for line := range strings.Lines(readFile(t, "testdata/search/"+file)) {
			right, query, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if strings.HasPrefix(line, "#") {
				continue
			}
			var found struct {
				Tools []struct{ Name string }
				More  []string
			}
			s.check(json.Unmarshal([]byte(call("find_tools", map[string]string{"query": query})), &found))
			var names []string
			for _, tool := range found.Tools {
				names = append(names, tool.Name)
			}
			requests++
			switch rank := slices.IndexFunc(append(names, found.More...), func(name string) bool { return slices.Contains(strings.Split(right, "|"), name) }); {
			case rank == 0:
				first++
				fallthrough
			case rank > 0 && rank < 5:
				inFive++
				fallthrough
			case rank > 0:
				named++
			}
		}
		t.Logf("%s: of %d requests, the right tool is first for %d, in the first five for %d, and named for %d", file, requests, first, inFive, named)
		if inFive < floor {
			t.Errorf("%s: want the right tool in the first five at least %d times", file, floor)
		}
	}
}
