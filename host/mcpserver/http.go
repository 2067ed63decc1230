package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
)

// Path is where [ServeHTTP] answers MCP.
const Path = "/mcp"

const (
	defaultMaxSessions = 256
	defaultIdleTimeout = time.Hour
	transferTimeout    = time.Minute // to read a request, or to write one message
)

// HTTPOptions configure [ServeHTTP]. The zero value, or nil, serves anyone on a loopback address.
type HTTPOptions struct {
	Options
	// Token, if set, is the bearer token that every request must carry. It is required on any address
	// but a loopback one, and with Hosts.
	Token string
	// Hosts are the names, without ports, by which clients may address the server. Addresses and
	// "localhost" need not be listed.
	Hosts []string
	// MaxSessions is 256 by default. A client beyond it replaces the one that has been idle longest, and
	// is refused if none is idle. A session is idle while it has no request or stream open.
	MaxSessions int
	// IdleTimeout is how long a session may be idle before it can be closed: an hour by default.
	IdleTimeout time.Duration
	// Other, if set, serves the paths other than [Path], such as health and metrics, behind the same checks.
	Other http.Handler
}

// ServeHTTP serves streamable HTTP on l until ctx ends, which is not an error. When it returns, l and
// every session are closed and every call is over. opts may be nil.
//
// It refuses requests from web pages of another origin, and those for a host that it does not know.
func ServeHTTP(ctx context.Context, h *host.Host, l net.Listener, opts *HTTPOptions) error {
	opts = cmp.Or(opts, &HTTPOptions{})
	if err := opts.Check(l.Addr()); err != nil {
		return errors.Join(err, l.Close())
	}
	s := newServer(ctx, h, &opts.Options, cmp.Or(opts.MaxSessions, defaultMaxSessions))
	defer s.close()
	s.tasks.Go(func() { s.expireIdle(cmp.Or(opts.IdleTimeout, defaultIdleTimeout)) })

	mux := http.NewServeMux()
	mux.Handle(Path, s.trackUse(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &mcp.StreamableHTTPOptions{
		MaxRequestBodyBytes:        maxMessage,
		DisableLocalhostProtection: true, // guard does that, and knows opts.Hosts
	})))
	if opts.Other != nil {
		mux.Handle("/", opts.Other)
	} else {
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "not found: MCP is at "+Path, http.StatusNotFound)
		})
	}
	web := &http.Server{
		Handler:           opts.guard(mux),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	// Streams never go idle, so there is nothing for a graceful shutdown to wait for.
	s.tasks.Go(func() {
		<-s.life.Done()
		_ = web.Close()
	})
	if err := web.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}

// trackUse keeps a session from counting as idle while it has a request open. The SDK's own timeout
// would close the session of a client that is only listening.
func (s *server) trackUse(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := s.use(r.Header.Get("Mcp-Session-Id")); c != nil {
			defer c.release()
			if r.Method == http.MethodDelete { // the SDK would wait for its calls, not cancel them
				c.end()
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		stream := streamWriter{w}
		defer stream.extend() // for the end of the response
		next.ServeHTTP(stream, r)
	})
}

func (s *server) use(id string) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for peer, c := range s.conns {
		if peer.ID() == id {
			c.requests++
			return c
		}
	}
	return nil
}

func (c *conn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests--
	c.lastUsed = time.Now()
}

func (s *server) expireIdle(timeout time.Duration) {
	for tick := time.Tick(timeout / 4); ; {
		select {
		case <-s.life.Done():
			return
		case <-tick:
		}
		s.mu.Lock()
		for _, c := range s.conns {
			if c.requests == 0 && time.Since(c.lastUsed) > timeout {
				c.end()
			}
		}
		s.mu.Unlock()
	}
}

// A streamWriter times each write on its own, since a response lasts as long as its call or its client.
type streamWriter struct{ http.ResponseWriter }

func (w streamWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

func (w streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w streamWriter) extend() {
	// This fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferTimeout))
}
