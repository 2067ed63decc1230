package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/internal/lifetime"
)

var errEnded = errors.New("the MCP session has ended")

// A conn is one MCP client, from its initialize request until it leaves, is evicted, or the server stops.
type conn struct {
	*server
	peer    *mcp.ServerSession
	session *host.Session
	share   *inflight.Client // share is this client's part of the server's memory for calls in flight.

	ctx  context.Context // Ending ctx cancels the client's calls, and closes the MCP session and the host's session.
	end  context.CancelFunc
	news signal

	// telling is held while notices are sent. It also guards the two fields below, which record what has been
	// sent.
	telling     sync.Mutex
	toldProblem string
	nextMessage int

	// The fields below are guarded by server.mu.
	requests int // requests counts the client's open HTTP requests and streams.
	lastUsed time.Time
}

func (s *server) initialize(ctx context.Context, req *mcp.ServerRequest[*mcp.InitializeParams], next mcp.MethodHandler) (mcp.Result, error) {
	// The MCP SDK chooses how to ask and notify a client by the version that the client offered, not the one
	// agreed. So an unsupported offer is replaced before the SDK sees it.
	if !slices.Contains(protocolVersions, req.Params.ProtocolVersion) {
		req.Params.ProtocolVersion = protocolVersions[0]
	}
	if req.Session.InitializeParams() == nil {
		if err := s.admit(req.Session); err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		// The MCP SDK sends no log message until a level is set, and few clients set one, so the server sets
		// it for them.
		//nolint:staticcheck // MCP deprecates logging only in a version that this server does not speak.
		level := &mcp.ServerRequest[*mcp.SetLoggingLevelParams]{Session: req.Session, Params: &mcp.SetLoggingLevelParams{Level: "info"}}
		if _, err := next(ctx, "logging/setLevel", level); err != nil {
			return nil, err
		}
	}
	res, err := next(ctx, "initialize", req)
	if res, ok := res.(*mcp.InitializeResult); ok && err == nil && s.host.Problem() != "" {
		// A client puts the server's instructions in its model's system prompt. They therefore say only that the
		// host has a problem, and leave out its description, which may quote an untrusted package.
		res.Instructions = "frockhost is not serving what its composition and lock say, so tools may be missing or out of date. " +
			`Tell the user, who can run "frockhost verify" to see why.`
	}
	return res, err
}

// admit opens a host session for a new client. If the server has all the clients that it may, the one that has
// been idle longest is evicted.
func (s *server) admit(peer *mcp.ServerSession) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return errEnded
	}
	if len(s.conns) >= s.maxConns {
		var idlest *conn
		for _, c := range s.conns {
			if c.requests == 0 && (idlest == nil || c.lastUsed.Before(idlest.lastUsed)) {
				idlest = c
			}
		}
		if idlest == nil {
			return fmt.Errorf("all %d sessions are in use: close a client and try again", s.maxConns)
		}
		delete(s.conns, idlest.peer)
		idlest.end()
	}
	session, err := s.host.OpenSession(s.life, &host.SessionOptions{Kind: "mcp"})
	if err != nil {
		return fmt.Errorf("opening a session: %w", err)
	}
	c := &conn{server: s, peer: peer, session: session, share: s.room.SoleClient(), news: newSignal(), lastUsed: time.Now()}
	if s.maxConns > 1 {
		c.share = s.room.NewClient()
	}
	c.ctx, c.end = context.WithCancel(s.life)
	s.conns[peer] = c
	s.onConns(len(s.conns))
	s.tasks.Go(func() {
		_ = peer.Wait() // Wait's error is the transport's, which ServeStdio or the HTTP server reports.
		c.end()
	})
	s.tasks.Go(c.run)
	return nil
}

func (c *conn) run() {
	c.news.each(c.ctx, func() { c.tell(c.ctx) })
	c.mu.Lock()
	delete(c.conns, c.peer)
	c.onConns(len(c.conns))
	c.mu.Unlock()
	// Closing the MCP session waits for its calls, so it must come before closing the host session that they
	// log to.
	_ = c.peer.Close()
	if err := c.session.Close(); err != nil {
		c.log.Warn("an MCP session's log is incomplete", "session", c.session.ID(), "error", err)
	}
}

// answer serves one request from a client, and sends any pending notices along with it, since an HTTP client
// may have no other stream open.
func (s *server) answer(ctx context.Context, peer *mcp.ServerSession, serve func(context.Context, *conn) (mcp.Result, error)) (mcp.Result, error) {
	s.mu.Lock()
	c := s.conns[peer]
	s.mu.Unlock()
	if c == nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: errEnded.Error()}
	}
	ctx, cancel := lifetime.Within(ctx, c.ctx)
	defer cancel()
	ctx, cancel = lifetime.Within(ctx, s.calls)
	defer cancel()
	defer c.tell(ctx)
	return serve(ctx, c)
}
