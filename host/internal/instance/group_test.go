package instance

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A pipeStarter starts a server's processes as goroutines, so that minutes can pass on a fake clock. Real processes
// are tested in package mcpclient.
type pipeStarter struct{ started, running, most atomic.Int64 }

func (*pipeStarter) Opaque() bool                                 { return true }
func (*pipeStarter) Recheck(*Spec, *manifest.Report) failure.List { return nil }
func (*pipeStarter) Restarting()                                  {}
func (*pipeStarter) RestartFailed(failure.List)                   {}
func (*pipeStarter) MountedLate(failure.List)                     {}

func (s *pipeStarter) Start(_ context.Context, _ *Spec, callers *Callers) (Process, failure.List) {
	s.started.Add(1)
	if n := s.running.Add(1); n > s.most.Load() {
		s.most.Store(n)
	}
	conn, _ := wire.Pipe(nil, func(_ context.Context, req *wire.Request) (proto.Message, error) {
		if req.Method == wire.MethodDescribe {
			return &wire.Description{Report: []byte(`{"id":"srv","version":"1.0.0"}`)}, nil
		}
		return &wire.Empty{}, nil
	})
	return &pipeProcess{conn: conn, callers: callers, exit: sync.OnceFunc(func() { s.running.Add(-1) })}, nil
}

// A pipeProcess suits only the clients of the revision "usual". The client "subscriber" has a subscription there.
type pipeProcess struct {
	callers *Callers
	conn    *wire.Conn
	exit    func()
}

func (p *pipeProcess) Conn() *wire.Conn          { return p.conn }
func (p *pipeProcess) Done() <-chan struct{}     { return p.conn.Done() }
func (p *pipeProcess) Err() error                { return p.conn.Err() }
func (p *pipeProcess) Kill(reason error)         { p.conn.Close(reason) }
func (*pipeProcess) GrantCPU()                   {}
func (*pipeProcess) Tail() []string              { return nil }
func (*pipeProcess) Suits(c *caller.Client) bool { return c.Protocol == "usual" }

func (p *pipeProcess) Subscribed() bool { return p.callers.Client().ID == "subscriber" }

func (p *pipeProcess) Close() {
	p.Kill(failure.ErrStopped)
	time.Sleep(time.Second) // A real server takes a while to exit, and still counts meanwhile.
	p.exit()
}

type testGroup struct {
	*Group
	*pipeStarter
	t *testing.T
}

func withGroup(t *testing.T, member composition.Member, test func(testGroup)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		starter := &pipeStarter{}
		g, failures := StartGroup(t.Context(), &Spec{
			Package: composition.Package{Member: member, Manifest: &manifest.Manifest{ID: "srv", Version: "1.0.0"}},
			Starter: starter, Observer: starter, Logger: hclog.NewNullLogger(), Mask: strings.Clone,
		})
		if failures != nil {
			t.Fatal(failures)
		}
		defer g.Close()
		test(testGroup{g, starter, t})
	})
}

// callAs makes a call for a client, which may be nil, and returns the notes of its result.
func (g testGroup) callAs(client *caller.Client) string {
	g.t.Helper()
	c := &binding.Call{Caller: caller.Caller{Client: client}}
	req := Request{Limit: time.Hour, Method: wire.MethodTool, Message: &wire.ToolCall{}, Reply: &wire.ToolResult{}, TakesNotes: true}
	if err := g.Call(binding.WithCall(g.t.Context(), c), req); err != nil {
		g.t.Error(err)
	}
	return strings.Join(c.Notes(), "\n")
}

// expect lets some time pass, and then checks how many processes have been started and how many are running.
func (g testGroup) expect(after time.Duration, started, running int64) {
	g.t.Helper()
	time.Sleep(after + 2*time.Second)
	if s, r := g.started.Load(), g.running.Load(); s != started || r != running {
		g.t.Errorf("%d processes were started and %d are running, want %d and %d", s, r, started, running)
	}
}

func TestTheMountedProcessGoesToAClientThatItSuits(t *testing.T) {
	withGroup(t, composition.Member{}, func(g testGroup) {
		g.callAs(&caller.Client{ID: "a", Protocol: "usual"})
		g.expect(24*time.Hour, 1, 1)
	})
	withGroup(t, composition.Member{}, func(g testGroup) {
		g.callAs(&caller.Client{ID: "a", Protocol: "other"})
		g.expect(0, 2, 1)
		if g.most.Load() != 1 {
			t.Error("a lone client's process ran beside the mounted one")
		}
	})
}

func TestAnUnusedProcessStopsUnlessAllClientsShareIt(t *testing.T) {
	withGroup(t, composition.Member{}, func(g testGroup) {
		g.expect(maxIdle, 1, 0)
		if note := g.callAs(nil); note != "" {
			t.Errorf("the first call has the note %q", note)
		}
		g.expect(24*time.Hour, 2, 1)
	})
	withGroup(t, composition.Member{Scope: composition.ScopeHost}, func(g testGroup) { g.expect(24*time.Hour, 1, 1) })
}

func TestAnIdleClientsProcessStopsAndItsNextResultSaysSo(t *testing.T) {
	withGroup(t, composition.Member{}, func(g testGroup) {
		a, b := &caller.Client{ID: "a", Protocol: "usual"}, &caller.Client{ID: "b"}
		g.callAs(a)
		g.expect(time.Minute, 1, 1)
		g.callAs(b)
		g.expect(maxClientIdle-2*time.Minute, 2, 2)
		g.expect(time.Hour, 2, 1)
		if note := g.callAs(b); note != "" {
			t.Errorf("the client that kept its process got the note %q", note)
		}
		if note := g.callAs(a); !strings.Contains(note, "restarted, because it had no call for 15 minutes") {
			t.Errorf("got the note %q", note)
		}
	})
}

func TestASubscriberKeepsItsProcessUntilItLeaves(t *testing.T) {
	withGroup(t, composition.Member{}, func(g testGroup) {
		g.callAs(&caller.Client{ID: "subscriber", Protocol: "usual"})
		g.expect(time.Minute, 1, 1)
		g.callAs(&caller.Client{ID: "other"})
		g.expect(time.Hour, 2, 1)
		g.Dismiss("subscriber")
		g.expect(0, 2, 0)
	})
}

func TestProcessesThatAreStoppingCountTowardTheBound(t *testing.T) {
	withGroup(t, composition.Member{Limits: composition.Limits{Processes: 3}}, func(g testGroup) {
		var wg sync.WaitGroup
		for i := range 200 {
			wg.Go(func() { g.callAs(&caller.Client{ID: strings.Repeat("c", i+1)}) })
		}
		wg.Wait()
		if most := g.most.Load(); most > 3 {
			t.Errorf("%d processes ran at once", most)
		}
		g.expect(0, 201, 3)
	})
}
