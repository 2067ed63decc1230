// Package mcpserver offers the tools of a [host.Host], and the resources and prompts of its wrapped servers, to
// clients of the Model Context Protocol, over a pair of streams ([ServeStdio]) or streamable HTTP ([ServeHTTP]). It
// speaks the revisions from 2024-11-05 to 2026-07-28.
//
// Each MCP session is one [host.Client] and one [host.Session]. Revision 2026-07-28 has no sessions, so all of its
// requests count as one client. Each call is a [host.Run] of its own, so it uses the newest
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
	"strings"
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
	// sender is the MCP SDK's way to send a message, below the methods that insist on its own types.
	sender mcp.MethodHandler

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
	parking    parking

	// userID is the client id of stateless requests. It is the same after a restart, so that a stored question can
	// still be answered.
	userID string

	maxConns int
	onConns  func(open int) // onConns is told the number of open connections, with mu held.
	mu       sync.Mutex
	conns    map[*mcp.ServerSession]*conn
	user     *conn // user is the conn of stateless requests. It is nil until the first of them.
}

func newServer(ctx context.Context, h *host.Host, opts *Options, maxConns int) *server {
	s := &server{
		host: h, log: hclog.NewNullLogger(), calls: ctx, userID: "user",
		maxConns: maxConns, onConns: func(int) {}, conns: map[*mcp.ServerSession]*conn{},
	}
	s.room = inflight.NewPool(h.StateDir())
	s.intake = newIntake(s.room)
	if opts != nil && opts.Logger != nil {
		s.log = opts.Logger
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "frockhost", Version: version.Host}, &mcp.ServerOptions{
		SupportedProtocolVersions: protocolVersions, Capabilities: allCapabilities(),
		SubscribeHandler: s.subscribe, UnsubscribeHandler: s.unsubscribe,
	})
	s.mcp.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		s.sender = next
		return next
	})
	s.mcp.AddReceivingMiddleware(s.route)

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.life = life
	stale, reloaded := newSignal(), newSignal()
	unsubscribe := h.Subscribe(func(n host.Notice) {
		if n.Kind == host.NoticeMessage {
			s.messages.add(n)
		} else {
			stale.raise()
			reloaded.raise()
		}
		s.wakeConns()
	})
	s.refresh()
	s.tasks.Go(func() { stale.each(life, func() { s.refresh() }) })
	s.tasks.Go(func() { s.renewSubscriptions(reloaded) })
	s.close = func() {
		unsubscribe()
		// admit and enter check s.life and add tasks under this lock, so they add none once s.tasks.Wait has
		// begun.
		s.mu.Lock()
		end()
		s.mu.Unlock()
		s.tasks.Wait()
		s.parking.abandonAll()
		if s.user != nil {
			s.user.closeSession()
		}
	}
	return s
}

// route answers the requests about tools, resources and prompts itself. The MCP SDK's registries are not used,
// because they change one entry at a time, sort by name, and panic on some schemas that a package may declare.
func (s *server) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		var op operation
		switch req := req.(type) {
		case *mcp.ServerRequest[*mcp.InitializeParams]:
			return s.initialize(ctx, req, next)
		case *mcp.ServerRequest[*mcp.DiscoverParams]:
			return s.discover(), nil
		case *mcp.ListToolsRequest:
			op = (*exchange).listTools
		case *mcp.CallToolRequest:
			op = (*exchange).callTool
		case *mcp.ListPromptsRequest:
			op = (*exchange).listPrompts
		case *mcp.GetPromptRequest:
			op = (*exchange).getPrompt
		case *mcp.ListResourcesRequest:
			op = (*exchange).listResources
		case *mcp.ListResourceTemplatesRequest:
			op = (*exchange).listTemplates
		case *mcp.ReadResourceRequest:
			op = (*exchange).readResource
		case *mcp.CompleteRequest:
			op = func(x *exchange, ctx context.Context) (mcp.Result, error) { return x.suggest(ctx, req.Params) }
		case *mcp.SubscribeRequest:
			op = func(x *exchange, ctx context.Context) (mcp.Result, error) {
				return x.complete(object{}), x.watch(ctx, subscription{uri: req.Params.URI})
			}
		case *mcp.UnsubscribeRequest:
			op = func(x *exchange, ctx context.Context) (mcp.Result, error) {
				x.unwatch(ctx, subscription{uri: req.Params.URI})
				return x.complete(object{}), nil
			}
		case *mcp.SubscriptionsListenRequest:
			op = func(x *exchange, ctx context.Context) (mcp.Result, error) { return x.listen(ctx, req, next) }
		default:
			return next(ctx, method, req)
		}
		if strings.HasSuffix(method, "/list") {
			if err := checkCursor(req); err != nil {
				return nil, err
			}
		}
		return s.serve(newRequest(ctx, method, req), op)
	}
}

// send sends a notification or a request to a client with its params as they are, and returns a request's result.
func (s *server) send(ctx context.Context, to *mcp.ServerSession, method string, params object) (mcp.Result, error) {
	return s.sender(ctx, method, &mcp.ServerRequest[*rawParams]{Session: to, Params: &rawParams{members: params}})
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
