package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/internal/lifetime"
)

var errEnded = errors.New("the MCP session has ended")

// A conn is one MCP client, from its initialize request until it leaves, is evicted, or the server stops. Stateless
// requests cannot be told apart, so they all share one conn, which lasts as long as the server.
type conn struct {
	*server
	clientID   string             // clientID is the [host.Client.ID].
	mcpSession *mcp.ServerSession // mcpSession is nil in the conn of stateless requests.
	session    *host.Session
	share      *inflight.Client // share is this client's part of the server's memory for calls in flight.

	ctx  context.Context // Ending ctx cancels the client's calls, and closes the MCP session and the host's session.
	end  context.CancelFunc
	news signal

	known         atomic.Pointer[surveyed]
	links         links
	subscriptions subscriptions

	// telling is held while notices are sent. It also guards the two fields below, which record what has been
	// sent.
	telling     sync.Mutex
	toldProblem string
	nextMessage int

	// The fields below are guarded by server.mu.
	requests int // requests counts the client's open HTTP requests and streams.
	lastUsed time.Time
}

// newConn opens a host session for a new client, whose id in the host is that session's. The caller holds s.mu.
func (s *server) newConn() (*conn, error) {
	session, err := s.host.OpenSession(s.life, &host.SessionOptions{Kind: "mcp"})
	if err != nil {
		return nil, fmt.Errorf("opening a session: %w", err)
	}
	c := &conn{server: s, clientID: session.ID(), session: session, share: s.room.SoleClient(), news: newSignal(), lastUsed: time.Now()}
	if s.maxConns > 1 {
		c.share = s.room.NewClient()
	}
	c.subscriptions.resources, c.subscriptions.listeners = map[subscription]watched{}, map[*request]bool{}
	c.ctx, c.end = context.WithCancel(s.life)
	return c, nil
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
		delete(s.conns, idlest.mcpSession)
		idlest.end()
	}
	c, err := s.newConn()
	if err != nil {
		return err
	}
	c.mcpSession = peer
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
	c.news.each(c.ctx, func() { c.tell(c.ctx, &request{peer: c.mcpSession}) })
	c.mu.Lock()
	delete(c.conns, c.mcpSession)
	c.onConns(len(c.conns))
	c.mu.Unlock()
	// Closing the MCP session waits for its calls, so it must come before closing the host session that they
	// log to.
	_ = c.mcpSession.Close()
	c.subscriptions.changing.Lock() // A renewal is a call too, and may still be ending.
	defer c.subscriptions.changing.Unlock()
	c.host.Dismiss(c.clientID)
	c.closeSession()
}

func (c *conn) closeSession() {
	if err := c.session.Close(); err != nil {
		c.log.Warn("an MCP session's log is incomplete", "session", c.session.ID(), "error", err)
	}
}

// enter returns the client that a request comes from, and a context that ends with the request, the client or the
// server's calls. The server does not close until leave is called.
func (s *server) enter(r *request) (c *conn, _ context.Context, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c = s.conns[r.peer]
	if r.stateless && s.life.Err() == nil {
		c, err = s.statelessConn()
		if err != nil {
			return nil, nil, nil, err
		}
	}
	if c == nil || s.life.Err() != nil {
		return nil, nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: errEnded.Error()}
	}
	s.tasks.Add(1)
	ctx, leaveClient := lifetime.Within(r.ctx, c.ctx)
	ctx, leaveCalls := lifetime.Within(ctx, s.calls)
	return c, ctx, func() {
		leaveCalls()
		leaveClient()
		s.tasks.Done()
	}, nil
}

// statelessConn returns the one client that all stateless requests count as. The caller holds s.mu.
func (s *server) statelessConn() (*conn, error) {
	if s.user == nil {
		c, err := s.newConn()
		if err != nil {
			return nil, err
		}
		c.clientID, s.user = s.userID, c
	}
	return s.user, nil
}
