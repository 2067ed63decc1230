//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host"
)

// envEmbed is the environment variable that makes the test binary an [Embedder]. It holds the path of the
// composition.
const envEmbed = "FROCKHOST_SOAK_EMBED"

// An Embedder is a separate process that uses the host's Go API as the test tells it to, over net/rpc. Each of
// its sessions is one run, which stays on its generation through reloads.
type Embedder struct {
	host *host.Host
	runs sync.Map // runs maps each session's id to its *host.Run.
}

// embed opens a host, and serves the test's requests on the socket that is its standard input until the test
// closes that.
func embed(file string) error {
	ctx := context.Background()
	h, err := host.Open(ctx, file, &host.Options{
		Sandbox: host.SandboxBestEffort, FallBack: true,
		Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Info}),
		Warn:   func(w host.Warning) { fmt.Fprintln(os.Stderr, w) },
	})
	if err != nil {
		return err
	}
	go func() { _ = h.Watch(ctx, nil) }() // Watch returns when the host is closed.
	err = rpc.Register(&Embedder{host: h})
	if err == nil {
		rpc.ServeConn(os.Stdin)
	}
	return errors.Join(err, h.Close())
}

func (e *Embedder) Open(_ struct{}, id *string) error {
	run, err := e.host.Begin(context.Background(), nil)
	if err == nil {
		*id = run.SessionID()
		e.runs.Store(*id, run)
	}
	return err
}

// These types are exported only because net/rpc requires that of arguments and replies.
type (
	Call struct {
		Session string
		Request request
	}
	Answer       answer
	RuntimeUsage runtimeUsage
)

func (e *Embedder) Call(c Call, a *Answer) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if c.Request.CancelAfter > 0 {
		defer time.AfterFunc(c.Request.CancelAfter, cancel).Stop()
	}
	args, err := json.Marshal(c.Request.Args)
	if err != nil {
		return err
	}
	run, _ := e.runs.Load(c.Session)
	res, err := run.(*host.Run).Call(ctx, c.Request.Tool, args)
	if err == nil {
		*a = Answer{Content: res.Content, Kind: res.ErrorKind}
	}
	return err
}

func (e *Embedder) Close(id string, _ *struct{}) error {
	run, _ := e.runs.LoadAndDelete(id)
	return run.(*host.Run).Close()
}

func (*Embedder) Runtime(_ struct{}, u *RuntimeUsage) error {
	runtime.GC()
	runtime.GC() // The second collection frees what sync.Pools kept through the first.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	*u = RuntimeUsage{Heap: int(stats.HeapInuse), Goroutines: runtime.NumGoroutine()}
	return nil
}

// An embedding is the test's connection to an [Embedder].
type embedding struct{ *rpc.Client }

func (s *soak) startEmbedder(name, temp string) (*testHost, embedding, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, embedding{}, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "test"), os.NewFile(uintptr(pair[1]), name)
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, embedding{}, err
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stdin = []string{envEmbed + "=" + s.project.path(mainFile)}, theirs
	p, err := s.start(name, temp, cmd)
	e := embedding{rpc.NewClient(conn)}
	return &testHost{process: p, hostClient: e}, e, err
}

func ask[Reply any](ctx context.Context, e embedding, method string, args any) (none Reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply := new(Reply)
	select {
	case call := <-e.Go("Embedder."+method, args, reply, make(chan *rpc.Call, 1)).Done:
		return *reply, call.Error
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (e embedding) open(ctx context.Context) (session, error) {
	id, err := ask[string](ctx, e, "Open", struct{}{})
	return embeddedSession{e, id}, err
}

func (e embedding) runtime(ctx context.Context) (runtimeUsage, error) {
	return ask[runtimeUsage](ctx, e, "Runtime", struct{}{})
}

type embeddedSession struct {
	embedding
	id string
}

func (s embeddedSession) call(ctx context.Context, r request) (answer, error) {
	return ask[answer](ctx, s.embedding, "Call", Call{Session: s.id, Request: r})
}

func (s embeddedSession) close(ctx context.Context) error {
	_, err := ask[struct{}](ctx, s.embedding, "Close", s.id)
	return err
}
