// Package mcpserver offers the tools of a [host.Host] to clients of the Model Context Protocol, over
// a pair of streams ([ServeStdio]) or streamable HTTP ([ServeHTTP]).
//
// Each connection is one [host.Session]. Each call is a [host.Run] of its own, so it uses the newest
// generation and leaves older ones free to drain. Clients hear of the host's notices, but reloading
// the host is left to the caller. The client has the agent loop, so the only hooks that run are those of
// agent/tool-exposure, tools/pre-execute and tools/post-execute.
//
// The bytes of calls in flight are bounded, and further calls wait their turn. Meanwhile large ones are
// kept in the host's state folder, in encrypted files that have no name.
//
// Ending a server's context cancels its calls, and each is still answered. To let them finish, call
// [host.Host.Drain] first.
package mcpserver

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/internal/version"
)

// MetaErrorKind is the key, in an error result's _meta, of its kind, such as "governance_denied".
const MetaErrorKind = "frockhost/errorKind"

// protocolVersions, newest first, stop short of 2026-07-28. That one has no sessions, and lets a server
// neither ask a question during a call nor send a message between calls. Its clients negotiate down.
var protocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// Options configure a server. The zero value, or nil, is silent.
type Options struct {
	// Logger gets the errors that no client can be told of.
	Logger hclog.Logger
}

// A server is what the connections of one transport share.
type server struct {
	host *host.Host
	mcp  *mcp.Server
	log  hclog.Logger

	room   *inflight.Pool
	intake *intake

	calls context.Context // of every call; it ends before life, so that cancelled calls are answered
	life  context.Context // of every connection
	close func()          // ends life, and waits for tasks
	tasks sync.WaitGroup

	refreshing sync.Mutex // orders the writers of catalog
	catalog    atomic.Pointer[catalog]
	messages   backlog

	maxConns int
	onConns  func(open int) // called under mu
	mu       sync.Mutex
	conns    map[*mcp.ServerSession]*conn
}

func newServer(ctx context.Context, h *host.Host, opts *Options, maxConns int) *server {
	s := &server{
		host: h, log: hclog.NewNullLogger(), calls: ctx,
		maxConns: maxConns, onConns: func(int) {}, conns: map[*mcp.ServerSession]*conn{},
	}
	s.room = inflight.NewPool(h.StateDir())
	s.intake = newIntake(s.room)
	if opts != nil && opts.Logger != nil {
		s.log = opts.Logger
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "frockhost", Version: version.Host}, &mcp.ServerOptions{
		SupportedProtocolVersions: protocolVersions,
	})
	s.mcp.AddReceivingMiddleware(s.route)

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.life = life
	stale := newSignal()
	unsubscribe := h.Subscribe(func(n host.Notice) {
		if n.Kind == host.NoticeMessage {
			s.messages.add(n)
		} else {
			stale.raise()
		}
		s.wakeConns()
	})
	s.refresh()
	s.tasks.Go(func() { stale.each(life, func() { s.refresh() }) })
	s.close = func() {
		unsubscribe()
		s.mu.Lock() // admit starts no task after this
		end()
		s.mu.Unlock()
		s.tasks.Wait()
	}
	return s
}

// route answers for the tools in place of the SDK's registry, which changes one tool at a time, sorts
// them by name, and panics on some schemas that a package may declare.
func (s *server) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch req := req.(type) {
		case *mcp.ServerRequest[*mcp.InitializeParams]:
			return s.initialize(ctx, req, next)
		case *mcp.ListToolsRequest:
			return s.answer(ctx, req.Session, func(ctx context.Context, c *conn) (mcp.Result, error) {
				return c.list(ctx)
			})
		case *mcp.CallToolRequest:
			var ticket *inflight.Ticket
			res, err := s.answer(ctx, req.Session, func(ctx context.Context, c *conn) (res mcp.Result, _ error) {
				res, ticket = c.call(ctx, req.Params)
				return res, nil
			})
			if ticket != nil { // the SDK ends ctx once it has written the response
				context.AfterFunc(ctx, ticket.Release)
			}
			return res, err
		}
		return next(ctx, method, req)
	}
}

// announceTools sends tools/list_changed to every client. The SDK does that only when its registry is
// written, so the registry holds one entry, which route never lets a client see or call.
func (s *server) announceTools() {
	s.mcp.AddTool(&mcp.Tool{Name: "unlisted", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
}

// A signal wakes one goroutine. Raising it never blocks, and raisings that come together count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// each calls f after each raising, until ctx ends.
func (s signal) each(ctx context.Context, f func()) {
	for {
		select {
		case <-s:
			f()
		case <-ctx.Done():
			return
		}
	}
}

// until waits for ctx to end or done to report true. It asks at once, and after each raising.
func (s signal) until(ctx context.Context, done func() bool) {
	for !done() {
		select {
		case <-s:
		case <-ctx.Done():
			return
		}
	}
}
