package instance

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

const (
	workerArg      = "pool-worker"
	workerManifest = `{"schemaVersion":1,"id":"worker","version":"1.0.0","runtime":{"kind":"exec","entry":"worker"},
		"tools":[{"name":"work","description":"Works.","inputSchema":{"type":"object"}}]}`
)

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != workerArg {
		os.Exit(m.Run())
	}
	p := sdk.New("worker", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "work", Description: "Works.", InputSchema: []byte(`{"type":"object"}`)}, work)
	p.Serve()
}

// work tells the host its process id, waits for the answer, and then does as it is told.
func work(ctx context.Context, in struct{ Then string }) (string, error) {
	err := sdk.Notify(ctx, strconv.Itoa(os.Getpid()))
	switch in.Then {
	case "exit":
		os.Exit(7)
	case "wait":
		<-ctx.Done()
	case "hang":
		time.Sleep(time.Hour)
	}
	return "", err
}

type testPool struct {
	*Pool
	t      *testing.T
	broken atomic.Bool // Makes every start of a process fail.
}

func (*testPool) Restarting()                {}
func (*testPool) RestartFailed(failure.List) {}
func (*testPool) MountedLate(failure.List)   {}

// A job is one call. during runs in the host while the call's process waits.
type job struct {
	key, then string
	shadow    bool
	limit     time.Duration
	during    func(ctx context.Context)
}

type arrivalKey struct{}

func newTestPool(t *testing.T) *testPool {
	t.Helper()
	t.Parallel()
	declared, err := manifest.Parse("worker", []byte(workerManifest))
	if err != nil {
		t.Fatal(err)
	}
	p := &testPool{t: t}
	plugin := &Plugin{
		Args: []string{workerArg}, Sandbox: sandbox.BestEffort,
		Open: func() (*os.File, error) {
			path, err := os.Executable()
			if err != nil || p.broken.Load() {
				return nil, errors.Join(err, os.ErrNotExist)
			}
			return os.Open(path)
		},
		Handler: func(ctx context.Context, req *wire.Request) (proto.Message, error) {
			var n wire.Notification
			err := req.Decode(&n)
			if arrived, ok := ctx.Value(arrivalKey{}).(func(context.Context, string)); ok {
				arrived(ctx, string(n.GetText()))
			}
			return &wire.Empty{}, err
		},
	}
	pool, failures := StartPool(t.Context(), &Spec{
		Package: composition.Package{Manifest: declared}, Starter: plugin, Logger: hclog.NewNullLogger(), Mask: strings.Clone, Observer: p,
	})
	if failures != nil {
		t.Fatal(failures)
	}
	p.Pool = pool
	t.Cleanup(p.Close)
	return p
}

// do returns the id of the process that took the job, if any did.
func (p *testPool) do(ctx context.Context, j job) (string, error) {
	var pid atomic.Value
	pid.Store("")
	ctx = context.WithValue(ctx, arrivalKey{}, func(ctx context.Context, from string) {
		pid.Store(from)
		if j.during != nil {
			j.during(ctx)
		}
	})
	if j.limit == 0 {
		j.limit = time.Minute
	}
	call := &wire.ToolCall{Name: "work", Arguments: []byte(`{"Then":"` + j.then + `"}`), Origin: &wire.Origin{Speculative: j.shadow}}
	err := p.Call(ctx, Request{IsolationKey: j.key, Limit: j.limit, Method: wire.MethodTool, Message: call, Reply: &wire.ToolResult{}})
	return pid.Load().(string), err
}

func (p *testPool) ok(ctx context.Context, j job) string {
	p.t.Helper()
	pid, err := p.do(ctx, j)
	if err != nil {
		p.t.Errorf("the call failed: %v", err)
	}
	return pid
}

func (p *testPool) fails(ctx context.Context, j job, want failure.Reason) string {
	p.t.Helper()
	pid, err := p.do(ctx, j)
	if got, ok := errors.AsType[*failure.CallError](err); !ok || got.Reason != want {
		p.t.Errorf("got %#v, want the reason %d", err, want)
	}
	return pid
}

// awaitIdle waits until n processes are idle.
func (p *testPool) awaitIdle(n int) {
	p.t.Helper()
	for {
		p.mu.Lock()
		idle, next := len(p.idle), p.changed
		p.mu.Unlock()
		if idle >= n {
			return
		}
		select {
		case <-next.done:
		case <-time.After(time.Minute):
			p.t.Fatalf("%d processes are idle, want %d", idle, n)
		}
	}
}

func TestPoolReusesAProcessWithinAnIsolationKey(t *testing.T) {
	p, ctx := newTestPool(t), t.Context()
	a, b := p.ok(ctx, job{key: "a"}), p.ok(ctx, job{key: "b"})
	if again := p.ok(ctx, job{key: "a"}); a == b || again != a {
		t.Errorf("a, b and a again ran in %s, %s and %s", a, b, again)
	}
}

func TestPoolIsBoundedAndNestedCallsDoNotWait(t *testing.T) {
	p, ctx := newTestPool(t), t.Context()
	var (
		full, calls sync.WaitGroup
		pids        sync.Map
	)
	release := make(chan struct{})
	full.Add(maxScripts)
	for range maxScripts {
		calls.Go(func() {
			pid := p.ok(ctx, job{during: func(context.Context) {
				full.Done()
				<-release
			}})
			if _, shared := pids.LoadOrStore(pid, true); shared {
				t.Errorf("two calls at once ran in process %s", pid)
			}
		})
	}
	full.Wait()
	if pid := p.fails(ctx, job{limit: 100 * time.Millisecond}, failure.Overran); pid != "" {
		t.Errorf("one call too many ran, in process %s", pid)
	}
	close(release)
	calls.Wait()

	// Now every outer slot is held by a call that waits for a call below it.
	full.Add(maxScripts)
	for range maxScripts {
		calls.Go(func() {
			p.ok(ctx, job{during: func(ctx context.Context) {
				full.Done()
				full.Wait()
				p.ok(ctx, job{})
			}})
		})
	}
	calls.Wait()
}

func TestPoolReplacesALostProcessAtOnce(t *testing.T) {
	p, ctx := newTestPool(t), t.Context()
	for range 8 { // So many crashes would put an Instance into a long back-off.
		p.fails(ctx, job{then: "exit"}, failure.Crashed)
	}
	p.awaitIdle(1)

	p.mu.Lock()
	next := p.idle[0]
	p.mu.Unlock()
	p.fails(ctx, job{then: "hang", limit: 500 * time.Millisecond}, failure.Overran)
	if err := next.Conn().Err(); !errors.Is(err, errOverran) {
		t.Errorf("the process that overran has the error %v", err)
	}
	p.awaitIdle(1)
	p.ok(ctx, job{})
}

func TestPoolKeepsASpareBesideAShadow(t *testing.T) {
	p := newTestPool(t)
	ctx, cancel := context.WithCancel(t.Context())
	p.fails(ctx, job{shadow: true, then: "wait", during: func(context.Context) {
		p.broken.Store(true) // From here on, only processes that are already running can serve.
		p.ok(t.Context(), job{})
		cancel()
	}}, failure.Cancelled)

	p.awaitIdle(2) // The shadow obeyed its cancellation, so its process is idle again.
	p.broken.Store(false)
	ctx, cancel = context.WithCancel(t.Context())
	p.fails(ctx, job{shadow: true, then: "hang", during: func(context.Context) { cancel() }}, failure.Cancelled)
	p.ok(t.Context(), job{})
	p.awaitIdle(2) // This shadow ignored its cancellation, so its process has been replaced.
	p.ok(t.Context(), job{shadow: true})
}

func TestPoolReportsAFailedStartAndItsEnd(t *testing.T) {
	p, ctx := newTestPool(t), t.Context()
	p.broken.Store(true)
	p.fails(ctx, job{during: func(context.Context) {
		p.fails(ctx, job{}, failure.Crashed)
		go p.Close()
	}, then: "hang"}, failure.Cancelled)
	p.fails(ctx, job{}, failure.Cancelled)
}
