//go:build linux

package mcpclient_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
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

func TestAClientsProcessStopsWhenItLeaves(t *testing.T) {
	t.Parallel()
	mark := rand.Text()
	h := newSite(t, "packages: [{source: ./srv, args: ["+mark+"]}]").Start()
	each := processesWith(mark)
	whoServes(runOf(h, "a")).OK()
	equal(t, processesWith(mark), each)
	ofB := whoServes(runOf(h, "b")).OK()
	equal(t, processesWith(mark), 2*each)
	h.Dismiss("a")
	hosttest.Eventually(t, "one process is left", func() bool { return processesWith(mark) == each })
	whoServes(runOf(h, "b")).Is(ofB)
}

func TestAThousandAbandonedClientsLeaveABoundedNumberOfProcesses(t *testing.T) {
	t.Parallel()
	const clients, limit = 1000, 4
	mark := rand.Text()
	h := newSite(t, fmt.Sprintf("packages: [{source: ./srv, args: [%s], limits: {processes: %d, deadline: 2m}}]", mark, limit)).Start()
	each := processesWith(mark)
	var next atomic.Int64
	var seen sync.Map
	var wg sync.WaitGroup
	for range 2 * limit {
		wg.Go(func() {
			for n := next.Add(1); n <= clients; n = next.Add(1) {
				if _, shared := seen.LoadOrStore(whoServes(runOf(h, fmt.Sprint(n))).OK(), true); shared {
					t.Errorf("client %d got the process of another", n)
				}
			}
		})
	}
	wg.Wait()
	equal(t, processesWith(mark), limit*each)
	must(t, h.Close())
	equal(t, processesWith(mark), 0)
}
