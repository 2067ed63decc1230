package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
)

// Path is the URL path at which [ServeHTTP] answers MCP.
const Path = "/mcp"

const (
	healthPath  = "/healthz"
	metricsPath = "/metrics"
)

const (
	defaultMaxSessions = 256
	defaultIdleTimeout = time.Hour
	transferTimeout    = time.Minute // transferTimeout bounds the time to read one request, or to write one message.
	lastResponses      = 5 * time.Second
)

// HTTPOptions configure [ServeHTTP]. With the zero value, or nil, the server accepts only a loopback address,
// and serves only the user whom this process runs as.
type HTTPOptions struct {
	Options
	// Token, if set, is the bearer token that requests must carry, and any user who has it is served. A token
	// is required on an address that is not loopback, when Hosts is set, and on systems that cannot tell which
	// user a connection comes from, which is all but Linux.
	Token string
	// Hosts are the host names, without ports, by which clients may address the server. IP addresses and
	// "localhost" need not be listed.
	Hosts []string
	// MaxSessions bounds the open sessions, and is 256 by default. A client beyond it replaces the one that
	// has been idle longest, and is refused if none is idle. A session is idle while it has no request or
	// stream open.
	MaxSessions int
	// IdleTimeout is how long a session may be idle before the server closes it. The default is an hour.
	IdleTimeout time.Duration
	// Metrics, if set, answers GET /metrics, behind the same checks as MCP.
	Metrics http.Handler
	// OnSessions, if set, is called with the number of open sessions whenever that changes. It must not block.
	OnSessions func(open int)
}

// ServeHTTP serves MCP over streamable HTTP on l until ctx ends, which is not an error. Responses that are
// under way then get five seconds to finish. When ServeHTTP returns, l and every session are closed and every
// call is over. opts may be nil.
//
// The server refuses requests from web pages of another origin, and requests for a host name that it does not
// know. GET /healthz gives the [host.Health], with status 503 unless every call can be served. Only that path
// answers a client that is not authorized, and it then gives nothing but the status.
func ServeHTTP(ctx context.Context, h *host.Host, l net.Listener, opts *HTTPOptions) error {
	opts = cmp.Or(opts, &HTTPOptions{})
	if err := opts.Check(l.Addr()); err != nil {
		return errors.Join(err, l.Close())
	}
	h.MaskSecret("bearer-token", opts.Token)
	s := newServer(ctx, h, &opts.Options, cmp.Or(opts.MaxSessions, defaultMaxSessions))
	defer s.close()
	if opts.Token != "" { // Whoever holds another token is another user.
		digest := sha256.Sum256([]byte(opts.Token))
		s.userID += "-" + hex.EncodeToString(digest[:4])
	}
	if opts.OnSessions != nil {
		s.onConns = opts.OnSessions
	}
	s.tasks.Go(func() { s.expireIdle(cmp.Or(opts.IdleTimeout, defaultIdleTimeout)) })

	traffic := newTraffic()
	web := &http.Server{
		Handler:           opts.guard(traffic.follow(s.routes(opts))),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ConnContext:       withUserCheck,
		ConnState:         traffic.connState,
		ErrorLog:          s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	defer web.Close()
	failed := make(chan error, 1)
	s.tasks.Go(func() {
		failed <- web.Serve(l)
		traffic.finish(s.life)
	})
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	last, cancel := context.WithTimeout(s.life, lastResponses)
	defer cancel()
	if errors.Is(web.Shutdown(last), context.DeadlineExceeded) {
		s.log.Warn("a client was too slow, and is cut off", "after", lastResponses)
	}
	return nil
}

func (s *server) routes(opts *HTTPOptions) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(Path, s.trackUse(s.intake.envelopes(s.byVersion())))
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, r *http.Request) {
		health := s.host.Health()
		if !opts.authorizes(r) {
			health = host.Health{Status: health.Status}
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if health.Status != host.StatusOK && health.Status != host.StatusDegraded {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(health) // Encode fails only if the client has left.
	})
	if opts.Metrics != nil {
		mux.Handle("GET "+metricsPath, opts.Metrics)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "not found: MCP is at "+Path, http.StatusNotFound)
	})
	return mux
}

// byVersion returns the handler for MCP. The MCP SDK serves revision 2026-07-28 only from a handler that keeps no
// sessions, where older clients could not be asked anything. So there are two, and the request's version picks one.
func (s *server) byVersion() http.Handler {
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: stateless,
			// The MCP SDK's check of the Host header is off, because HTTPOptions.guard makes the same check and also
			// allows the names in HTTPOptions.Hosts.
			DisableLocalhostProtection: true,
		})
	}
	withSessions, stateless := handler(false), handler(true)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isStateless(r) {
			stateless.ServeHTTP(w, r)
		} else {
			withSessions.ServeHTTP(w, r)
		}
	})
}

func isStateless(r *http.Request) bool {
	return r.Header.Get("Mcp-Protocol-Version") >= statelessVersion
}

// trackUse keeps a session from counting as idle while it has a request open. The MCP SDK's own idle timeout
// is not used, because it would close the session of a client that is only listening.
func (s *server) trackUse(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := s.use(r.Header.Get("Mcp-Session-Id")); c != nil {
			defer c.release()
			// DELETE is handled here, because the MCP SDK would wait for the session's calls instead of
			// cancelling them.
			if r.Method == http.MethodDelete {
				c.end()
				w.WriteHeader(http.StatusNoContent)
				return
			}
		} else if s.host.Draining() && (!isStateless(r) || s.parking.empty()) {
			// A draining host refuses only new sessions. Open ones go on, since a call in flight may need an
			// approval or a cancellation. So do stateless requests, while a call waits for one of them.
			w.Header().Set("Retry-After", "1")
			http.Error(w, "unavailable: "+host.ErrDraining.Error()+", and begins no session", http.StatusServiceUnavailable)
			return
		}
		stream := streamWriter{w}
		// The HTTP server writes the end of the response after the handler returns, and needs a fresh deadline
		// for that.
		defer stream.extend()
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

// A streamWriter gives each write its own deadline. One deadline for the whole response would not do, since a
// response lasts as long as its call or its client.
type streamWriter struct{ http.ResponseWriter }

func (w streamWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

func (w streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w streamWriter) extend() {
	// Setting the deadline fails only on a closed connection, where the write will fail too.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferTimeout))
}
