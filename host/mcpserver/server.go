// Package mcpserver offers the tools of a [host.Host] to clients of the Model Context Protocol, over a pair of
// streams ([ServeStdio]) or streamable HTTP ([ServeHTTP]).
//
// Each connection is one [host.Session]. Each call is a [host.Run] of its own, so it uses the newest
// generation of packages and does not keep older ones alive. Clients are told of the host's notices, but
// reloading the host is left to the caller. The agent loop is the client's, so the only hooks that run are
// those of agent/tool-exposure, tools/pre-execute and tools/post-execute.
//
// The memory of calls in flight is bounded, and further calls wait their turn. While they wait, large ones are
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

// MetaErrorKind is the key in an error result's _meta that gives the kind of error, such as
// "governance_denied".
const MetaErrorKind = "frockhost/errorKind"

// protocolVersions are the MCP versions that the server speaks, newest first. A client that prefers 2026-07-28
// negotiates down. That version has no sessions, and a server asks a question during a call by answering with
// input_required. This server keeps a session for each client and does not use input_required yet.
var protocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// Options configure a server. With the zero value, or nil, the server logs nothing.
type Options struct {
	// Logger gets the errors that cannot be reported to any client.
	Logger hclog.Logger
}

// A server holds what all the clients of one ServeStdio or ServeHTTP share.
type server struct {
	host *host.Host
	mcp  *mcp.Server
	log  hclog.Logger

	room   *inflight.Pool
	intake *intake

	// Every tool call is cancelled when the context calls ends. That is before the context life ends and closes
	// the connections, so that cancelled calls can still be answered.
	calls context.Context
	life  context.Context // Every connection is closed when the context life ends.
	close func()          // close ends life, and waits for the server's goroutines.
	tasks sync.WaitGroup

	// refreshing is held while the catalog is rebuilt, so that an older one cannot overwrite a newer.
	refreshing sync.Mutex
	catalog    atomic.Pointer[catalog]
	messages   backlog

	maxConns int
	onConns  func(open int) // onConns is told the number of open connections, with mu held.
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
		// admit checks s.life and starts goroutines under this lock, so it starts none once s.tasks.Wait has
		// begun.
		s.mu.Lock()
		end()
		s.mu.Unlock()
		s.tasks.Wait()
	}
	return s
}

// route answers initialize, tools/list and tools/call itself. The MCP SDK's registry of tools is not used,
// because it changes one tool at a time, sorts tools by name, and panics on some schemas that a package may
// declare.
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
			// The call's share of the server's memory is released only once its response is written, which is when
			// the MCP SDK ends ctx.
			if ticket != nil {
				context.AfterFunc(ctx, ticket.Release)
			}
			return res, err
		}
		return next(ctx, method, req)
	}
}

// announceTools sends tools/list_changed to every client. The MCP SDK does that only when its registry of
// tools is written, so this writes a dummy tool there, which route never lets a client see or call.
func (s *server) announceTools() {
	s.mcp.AddTool(&mcp.Tool{Name: "unlisted", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
}

// A signal wakes one goroutine. Raising a signal never blocks, and several raises before the goroutine wakes
// count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// each calls f whenever the signal is raised, until ctx ends.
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

// until waits for ctx to end or for done to report true. It calls done at once, and again whenever the signal
// is raised.
func (s signal) until(ctx context.Context, done func() bool) {
	for !done() {
		select {
		case <-s:
		case <-ctx.Done():
			return
		}
	}
}
