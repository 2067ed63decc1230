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
)

var errEnded = errors.New("the MCP session has ended")

// A conn is one client, from initialize until it leaves, is evicted, or the server stops.
type conn struct {
	*server
	peer    *mcp.ServerSession
	session *host.Session
	share   *inflight.Client // of the server's room

	ctx  context.Context // ending it cancels the client's calls and closes peer and session
	end  context.CancelFunc
	news signal

	telling     sync.Mutex // held while notices are sent, and guards what they have covered
	toldProblem string
	nextMessage int

	// Guarded by server.mu.
	requests int // open over HTTP
	lastUsed time.Time
}

func (s *server) initialize(ctx context.Context, req *mcp.ServerRequest[*mcp.InitializeParams], next mcp.MethodHandler) (mcp.Result, error) {
	// The SDK chooses how to ask and notify by the version that the client offered, not the one agreed.
	if !slices.Contains(protocolVersions, req.Params.ProtocolVersion) {
		req.Params.ProtocolVersion = protocolVersions[0]
	}
	if req.Session.InitializeParams() == nil {
		if err := s.admit(req.Session); err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		// Without a level the SDK sends no messages, and few clients set one.
		//nolint:staticcheck // logging is deprecated only in a version that is not served
		level := &mcp.ServerRequest[*mcp.SetLoggingLevelParams]{Session: req.Session, Params: &mcp.SetLoggingLevelParams{Level: "info"}}
		if _, err := next(ctx, "logging/setLevel", level); err != nil {
			return nil, err
		}
	}
	res, err := next(ctx, "initialize", req)
	if res, ok := res.(*mcp.InitializeResult); ok && err == nil && s.host.Problem() != "" {
		// This reaches a system prompt, so it leaves out the problem's text, which may quote a package.
		res.Instructions = "frockhost is not serving what its composition and lock say, so tools may be missing or out of date. " +
			`Tell the user, who can run "frockhost verify" to see why.`
	}
	return res, err
}

// admit opens a session for peer. At the limit, the connection that has been idle longest makes way.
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
		_ = peer.Wait() // the transport's owner reports its errors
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
	_ = c.peer.Close() // waits for the calls, which write to the session
	if err := c.session.Close(); err != nil {
		c.log.Warn("an MCP session's log is incomplete", "session", c.session.ID(), "error", err)
	}
}

// answer serves one request of peer's. Notices go with it, since an HTTP client may have no other stream.
func (s *server) answer(ctx context.Context, peer *mcp.ServerSession, serve func(context.Context, *conn) (mcp.Result, error)) (mcp.Result, error) {
	s.mu.Lock()
	c := s.conns[peer]
	s.mu.Unlock()
	if c == nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: errEnded.Error()}
	}
	ctx, cancel := bound(ctx, c.ctx)
	defer cancel()
	ctx, cancel = bound(ctx, s.calls)
	defer cancel()
	defer c.tell(ctx)
	return serve(ctx, c)
}

// bound returns a context that has the values of ctx, and also ends when limit does, for its cause.
func bound(ctx, limit context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limit.Err() != nil { // now, or a call could start before AfterFunc's goroutine does
		cancel(context.Cause(limit))
	}
	stop := context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
