// Package proxy is a confined program's one way to the network: an HTTP proxy that reaches only what
// its http grants name.
//
//   - A target is checked by name, then by each address as it is dialled.
//   - Every request is logged before it leaves, and every refusal before it is answered. A program
//     that makes them faster than the log should grow is slowed down.
//   - Nothing is buffered, and a program has a bounded number of connections.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/frockhost/frockhost/host/internal/egress"
)

const (
	maxConnections = 64
	maxHeaderBytes = 64 << 10
	// idleTimeout frees the place of a connection that asks for nothing. A tunnel may be silent for any time.
	idleTimeout = 30 * time.Second

	requestsPerSecond = 100
	requestBurst      = 1000
)

// Config says what a proxy allows.
type Config struct {
	Rules   []egress.Rule
	Network egress.Network
	// ReadOnly refuses tunnels, which may carry anything, and methods that have effects.
	ReadOnly bool
	// Log is called concurrently, and never after Close has returned. A request goes out only once Log
	// has returned nil for it.
	Log func(context.Context, Use) error
}

// A Use is a request or a refusal. Its text is the program's, less any query string or user name.
type Use struct {
	Target  string // as in "CONNECT example.com:443" or "GET http://example.com/a"
	Effect  bool   // it may change something
	Refused string
}

// A Proxy serves one program.
type Proxy struct {
	config    Config
	server    *http.Server
	transport *http.Transport
	pace      *rate.Limiter
	stop      context.CancelFunc
	served    chan struct{}
	// handling is read-locked by each handler, since the server does not wait for hijacked connections.
	handling sync.RWMutex
}

var silent = log.New(io.Discard, "", 0) // or net/http would print what a program sends

// Serve starts a proxy, which owns l.
func Serve(l net.Listener, config Config) *Proxy {
	life, stop := context.WithCancel(context.Background())
	p := &Proxy{config: config, pace: rate.NewLimiter(requestsPerSecond, requestBurst), stop: stop, served: make(chan struct{})}
	p.transport = &http.Transport{
		DialContext:        func(ctx context.Context, _, address string) (net.Conn, error) { return p.dial(ctx, address) },
		DisableCompression: true, MaxIdleConns: maxConnections, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	p.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.handle(life, w, r) }),
		BaseContext:       func(net.Listener) context.Context { return life },
		ReadHeaderTimeout: idleTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent,
	}
	go func() {
		defer close(p.served)
		_ = p.server.Serve(netutil.LimitListener(l, maxConnections)) // it ends only when l is closed
	}()
	return p
}

// Close ends every connection, tunnels too, and waits for them. It is idempotent.
func (p *Proxy) Close() {
	p.stop()
	_ = p.server.Close() // the listener may be closed already
	<-p.served
	p.handling.Lock()
	defer p.handling.Unlock()
	p.transport.CloseIdleConnections()
}

// A refusal is an answer that the grants give, and not the network.
type refusal string

func (r refusal) Error() string { return string(r) }

// admit returns the test for the addresses of a target that some rule names.
func (p *Proxy) admit(address string) (egress.Target, func(netip.Addr) bool, error) {
	t, err := egress.ParseTarget(address)
	if err != nil {
		return t, nil, refusal(err.Error())
	}
	// Some clients tunnel plain HTTP too, so a rule without a port means both of the usual ones.
	rules := slices.DeleteFunc(slices.Clone(p.config.Rules), func(r egress.Rule) bool { return !r.Matches(t, 443) && !r.Matches(t, 80) })
	if len(rules) == 0 {
		return t, nil, refusal(fmt.Sprintf("no http grant names %s", t))
	}
	return t, func(a netip.Addr) bool {
		return slices.ContainsFunc(rules, func(r egress.Rule) bool { return r.Admits(a) })
	}, nil
}

func (p *Proxy) dial(ctx context.Context, address string) (net.Conn, error) {
	t, admits, err := p.admit(address)
	if err != nil {
		return nil, err
	}
	conn, err := p.config.Network.Dial(ctx, t, admits)
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok {
		return nil, refusal(fmt.Sprintf("%s resolves to %s, which is not a public address; if that is meant, list it under the grant's addresses",
			refused.Host, refused.Addr))
	}
	return conn, err
}

func (p *Proxy) handle(life context.Context, w http.ResponseWriter, r *http.Request) {
	p.handling.RLock()
	defer p.handling.RUnlock()
	if p.pace.Wait(life) != nil {
		panic(http.ErrAbortHandler) // or the server would answer 200
	}
	use, address, err := p.check(r)
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status := http.StatusBadGateway
		if reason, ok := errors.AsType[refusal](err); ok {
			status = http.StatusForbidden
			_ = p.config.Log(life, Use{Target: use.Target, Refused: string(reason)}) // it is refused either way
		}
		http.Error(w, "frockhost: "+err.Error(), status)
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	// This comes before the name is resolved, since that alone tells its server something.
	if err := p.config.Log(life, use); err != nil {
		fail(w, r, err)
		return
	}
	if r.Method != http.MethodConnect {
		forward := httputil.ReverseProxy{Rewrite: keepQuery, Transport: p.transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: silent}
		forward.ServeHTTP(w, r)
		return
	}
	server, err := p.dial(life, address)
	if err != nil {
		fail(w, r, err)
		return
	}
	tunnel(life, w, server)
}

// keepQuery puts back the parameters that ReverseProxy drops because it cannot parse them.
func keepQuery(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }

// check judges a request by what it says, before any name is resolved.
func (p *Proxy) check(r *http.Request) (use Use, address string, err error) {
	address = r.URL.Host
	safe := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	use = Use{Target: r.Method + " " + address, Effect: !safe || r.Header.Get("Upgrade") != ""}
	if r.Method != http.MethodConnect {
		if r.URL.Scheme != "http" || address == "" {
			return use, "", refusal("this is a proxy: send it a whole http:// URL, or CONNECT for https")
		}
		use.Target = r.Method + " http://" + address + r.URL.EscapedPath()
		if r.URL.Port() == "" {
			address = net.JoinHostPort(r.URL.Hostname(), "80")
		}
	}
	if _, _, err = p.admit(address); err == nil && use.Effect && p.config.ReadOnly {
		err = refusal("it may have effects, and this call is read-only")
	}
	return use, address, err
}
