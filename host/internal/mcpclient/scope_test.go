//go:build linux

package mcpclient_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

func runOf(h *hosttest.Host, client string) *hosttest.Run {
	return h.Run(&host.RunOptions{Client: &host.Client{ID: client, Protocol: "2025-11-25", Capabilities: json.RawMessage(`{}`)}})
}

// whoServes returns a value that only the server's process holds, in its memory.
func whoServes(r *hosttest.Run) hosttest.Result { return r.Call("do", step{Do: "self"}) }

func notesOf(res hosttest.Result) (notes string) {
	for _, a := range res.Attachments {
		notes += string(a.Data)
	}
	return notes
}

func TestClientsShareAServersMemoryOnlyUnderAWiderScope(t *testing.T) {
	t.Parallel()
	for setting, processes := range map[string]int{"": 3, "scope: session": 3, "scope: principal": 1, "scope: host": 1} {
		h := newSite(t, "packages: [{source: ./srv, "+setting+"}]").Start()
		seen := map[string]bool{}
		for _, run := range []*hosttest.Run{runOf(h, "a"), runOf(h, "b"), h.Run(nil), runOf(h, "a"), runOf(h, ""), runOf(h, "b")} {
			seen[whoServes(run).OK()] = true
		}
		if len(seen) != processes {
			t.Errorf("with %q, two clients and the runs without one had %d processes, want %d", setting, len(seen), processes)
		}
	}
}

func TestTheProcessesOfAllClientsHaveOneHome(t *testing.T) {
	t.Parallel()
	h := newSite(t, "packages: [{source: ./srv}]").Start()
	path := runOf(h, "a").Call("do", step{"env", "HOME"}).OK() + "/kept"
	runOf(h, "b").Call("do", step{"read", path}).Is("false")
	runOf(h, "a").Call("do", step{"write", path}).Is("true")
	runOf(h, "b").Call("do", step{"read", path}).Is("true")
}

func TestTheIdlestProcessMakesWayAndItsClientIsToldOnce(t *testing.T) {
	t.Parallel()
	h := newSite(t, "packages: [{source: ./srv, limits: {processes: 2}}, {source: builtin:code, grants: {tools: [do]}}]").Start()
	a, b, c := runOf(h, "a"), runOf(h, "b"), runOf(h, "c")
	ofA, ofB := whoServes(a).OK(), whoServes(b).OK()
	whoServes(a).Is(ofA)
	equal(t, notesOf(whoServes(c)), "")
	whoServes(a).Is(ofA)

	again := whoServes(b)
	if again.OK() == ofB || strings.Contains(again.Content, "restarted") {
		t.Errorf("after its process made way, the client got %q", again.Content)
	}
	hosttest.Contains(t, notesOf(again), "server srv was restarted", "limits.processes is 2")
	equal(t, notesOf(whoServes(b)), "")

	// A script gets the bare value, and the note goes to whoever ran the script.
	script := c.Call("run_code", map[string]string{"code": `return await tools.do({})`})
	if strings.Contains(script.OK(), "restarted") || !strings.Contains(script.Content, `"do"`) {
		t.Errorf("the script gave %s", script.Content)
	}
	hosttest.Contains(t, notesOf(script), "server srv was restarted")
}

func TestOnlyTheClientWhoseServerCrashedIsToldAndOnlyOnce(t *testing.T) {
	t.Parallel()
	h := newSite(t, "packages: [{source: ./srv}]").Start()
	a, b := runOf(h, "a"), runOf(h, "b")
	ofA, ofB := whoServes(a).OK(), whoServes(b).OK()
	equal(t, a.Call("do", step{Do: "crash"}).IsError, true)
	other := whoServes(b)
	equal(t, other.OK()+notesOf(other), ofB)

	again := whoServes(a)
	equal(t, again.OK() == ofA, false)
	hosttest.Contains(t, notesOf(again), "server srv was restarted", "ended unexpectedly")
	equal(t, notesOf(whoServes(a)), "")
}

func TestACallWaitsWhileEveryProcessIsBusy(t *testing.T) {
	t.Parallel()
	s := newSite(t, "packages: [{source: ./srv, limits: {processes: 1, deadline: 1m, deadlines: {add: 200ms}}}]")
	h := s.Start()
	a, b := runOf(h, "a"), runOf(h, "b")
	whoServes(a).OK()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	busy := a.Go(ctx, "do", step{Do: "ignore"})
	hosttest.Eventually(t, "a call finds the only process busy", func() bool {
		res := b.Call("add", "{}")
		return res.ErrorKind == sdk.KindTimeout && strings.Contains(res.Content, "limits.processes is 1")
	})
	waiting := b.Go(t.Context(), "do", "{}")
	cancel()
	<-busy
	(<-waiting).Is("do")
}

// serveHTTP serves a host over HTTP until the test ends, and returns the URL.
func serveHTTP(t *testing.T, h *hosttest.Host) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { _ = mcpserver.ServeHTTP(t.Context(), h.Host, l, &mcpserver.HTTPOptions{}) })
	t.Cleanup(wg.Wait)
	return "http://" + l.Addr().String() + mcpserver.Path
}

// An httpSession is an MCP session that keeps no stream open, and so can be abandoned.
type httpSession struct {
	t       *testing.T
	url, id string
}

func openSession(t *testing.T, url string) *httpSession {
	s := &httpSession{t: t, url: url}
	s.send(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"initialize",
		"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	s.send(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func (s *httpSession) send(method, body string) []byte {
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.url, strings.NewReader(body))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if s.id != "" {
		req.Header.Set("Mcp-Session-Id", s.id)
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Error(err)
		return nil
	}
	defer res.Body.Close()
	s.id = cmp.Or(s.id, res.Header.Get("Mcp-Session-Id"))
	answer, _ := io.ReadAll(res.Body)
	return answer
}

// whoServes is like the function of that name, and also returns the text of any further blocks.
func (s *httpSession) whoServes() (process, more string) {
	stream := s.send(http.MethodPost, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"do","arguments":{"Do":"self"}}}`)
	var answer struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	_, data, _ := bytes.Cut(stream, []byte("data: "))
	if json.Unmarshal(data, &answer) != nil || answer.Result.IsError || len(answer.Result.Content) == 0 {
		s.t.Errorf("the call gave %s", stream)
		return "", ""
	}
	for _, block := range answer.Result.Content[1:] {
		more += block.Text
	}
	return answer.Result.Content[0].Text, more
}

func TestAnMCPSessionHasAProcessUntilItEnds(t *testing.T) {
	t.Parallel()
	mark := rand.Text()
	h := newSite(t, "packages: [{source: ./srv, args: ["+mark+"], limits: {processes: 2}}]").Start()
	url, each := serveHTTP(t, h), processesWith(mark)
	a, b, c := openSession(t, url), openSession(t, url), openSession(t, url)
	ofA, _ := a.whoServes()
	equal(t, processesWith(mark), each)
	ofB, _ := b.whoServes()
	equal(t, ofA == ofB, false)
	c.whoServes()
	again, note := a.whoServes()
	equal(t, again == ofA, false)
	hosttest.Contains(t, note, "server srv was restarted")

	equal(t, processesWith(mark), 2*each)
	c.send(http.MethodDelete, "")
	hosttest.Eventually(t, "one process is left", func() bool { return processesWith(mark) == each })
	same, note := a.whoServes()
	equal(t, same+note, again)
}

func TestAThousandAbandonedSessionsLeaveABoundedNumberOfProcesses(t *testing.T) {
	t.Parallel()
	const sessions, limit = 1000, 4
	mark := rand.Text()
	s := newSite(t, fmt.Sprintf("packages: [{source: ./srv, args: [%s], limits: {processes: %d, deadline: 2m}}]", mark, limit))
	s.Options.Sandbox = host.SandboxOff // Confining a thousand processes would only make the test slower.
	h := s.Start()
	url, each := serveHTTP(t, h), processesWith(mark)
	var opened atomic.Int64
	var seen sync.Map
	var wg sync.WaitGroup
	for range 2 * limit {
		wg.Go(func() {
			for opened.Add(1) <= sessions {
				process, _ := openSession(t, url).whoServes()
				if _, shared := seen.LoadOrStore(process, true); shared {
					t.Error("a session got the process of another")
				}
			}
		})
	}
	wg.Wait()
	equal(t, processesWith(mark), limit*each)
}
