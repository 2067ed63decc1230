package egress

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
)

const (
	maxConnections = 64
	// idleTimeout is how long a connection that sends no request may stay open and count against the proxy's limit
	// of maxConnections. An open tunnel may be silent for any time.
	idleTimeout = 30 * time.Second

	requestsPerSecond = 100
	requestBurst      = 1000
)

// A ProxyConfig says what a [Proxy] allows.
type ProxyConfig struct {
	Rules   []Rule
	Network Network
	// ReadOnly refuses tunnels, which may carry anything, and methods that have effects.
	ReadOnly bool
	// Log is told of each request and each refusal. It is called concurrently, and never after Close has
	// returned. A request goes out only once Log has returned nil for it.
	Log func(context.Context, Use) error
}

// A Use is one request to a [Proxy], for the log. Its text comes from the program, without any query string or
// user name.
type Use struct {
	// Target is the method and the destination, as in "CONNECT example.com:443" or "GET http://example.com/a".
	Target string
	// Effect is set if the request may change something at its destination.
	Effect  bool
	Refused string
}

// A Proxy is a confined program's only way to the network: an HTTP proxy that reaches only what the program's
// http grants name.
//
//   - A target is checked by name, and then by each address as it is dialled.
//   - Every request is logged before it leaves, and every refusal before it is answered. A program that makes
//     requests faster than the log should grow is slowed down.
//   - Nothing is buffered, and a program has a bounded number of connections.
type Proxy struct {
	config    ProxyConfig
	server    *http.Server
	transport *http.Transport
	pace      *rate.Limiter
	stop      context.CancelFunc
	served    chan struct{}
	// handling is read-locked by each handler so that Close can wait for tunnels, which http.Server does not
	// track once they are hijacked.
	handling sync.RWMutex
}

// silent discards net/http's error log, which would print text that a program sent.
var silent = log.New(io.Discard, "", 0)

// ServeProxy starts a proxy on l, and closes l when the proxy is closed.
func ServeProxy(l net.Listener, config ProxyConfig) *Proxy {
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
		// Serve returns only when the listener is closed, so its error says nothing.
		_ = p.server.Serve(netutil.LimitListener(l, maxConnections))
	}()
	return p
}

// Close ends every connection, tunnels too, and waits for them. It is idempotent.
func (p *Proxy) Close() {
	p.stop()
	// Closing fails only if the listener is closed already.
	_ = p.server.Close()
	<-p.served
	p.handling.Lock()
	defer p.handling.Unlock()
	p.transport.CloseIdleConnections()
}

// admit refuses a HOST:PORT that no rule names. Otherwise it returns the target, and a function that reports
// whether an address may be dialled for it.
func (p *Proxy) admit(address string) (Target, func(netip.Addr) bool, error) {
	t, err := ParseTarget(address)
	if err != nil {
		return t, nil, Refusal(err.Error())
	}
	// Some clients tunnel plain HTTP too, so a rule without a port allows both 443 and 80.
	rules := slices.DeleteFunc(slices.Clone(p.config.Rules), func(r Rule) bool { return !r.Matches(t, 443) && !r.Matches(t, 80) })
	if len(rules) == 0 {
		return t, nil, Refusal(fmt.Sprintf("no http grant names %s", t))
	}
	return t, func(a netip.Addr) bool {
		return slices.ContainsFunc(rules, func(r Rule) bool { return r.Admits(a) })
	}, nil
}

func (p *Proxy) dial(ctx context.Context, address string) (net.Conn, error) {
	t, admits, err := p.admit(address)
	if err != nil {
		return nil, err
	}
	conn, err := p.config.Network.Dial(ctx, t, admits)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return nil, Refusal(refused.Error())
	}
	return conn, err
}

func (p *Proxy) handle(life context.Context, w http.ResponseWriter, r *http.Request) {
	p.handling.RLock()
	defer p.handling.RUnlock()
	if p.pace.Wait(life) != nil {
		// The proxy is closing. A handler that simply returned would answer 200, so the connection is aborted.
		panic(http.ErrAbortHandler)
	}
	use, address, err := p.check(r)
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status := http.StatusBadGateway
		if reason, ok := errors.AsType[Refusal](err); ok {
			status = http.StatusForbidden
			// The request is refused whether or not the refusal can be logged.
			_ = p.config.Log(life, Use{Target: use.Target, Refused: string(reason)})
		}
		http.Error(w, "frockhost: "+err.Error(), status)
	}
	if err == nil {
		// The request is logged before its host name is resolved, since the DNS query alone tells that name's
		// server something.
		err = p.config.Log(life, use)
	}
	if err != nil {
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

// keepQuery puts back the query parameters that ReverseProxy drops because it cannot parse them.
func keepQuery(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }

// check applies the grants to a request's method and host name, before any name is resolved. It returns the
// entry to log and the HOST:PORT to dial.
func (p *Proxy) check(r *http.Request) (use Use, address string, err error) {
	address = r.URL.Host
	safe := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	use = Use{Target: r.Method + " " + address, Effect: !safe || r.Header.Get("Upgrade") != ""}
	if r.Method != http.MethodConnect {
		if r.URL.Scheme != "http" || address == "" {
			return use, "", Refusal("this is a proxy: send it a whole http:// URL, or CONNECT for https")
		}
		use.Target = r.Method + " http://" + address + r.URL.EscapedPath()
		if r.URL.Port() == "" {
			address = net.JoinHostPort(r.URL.Hostname(), "80")
		}
	}
	_, _, err = p.admit(address)
	if err == nil && use.Effect && p.config.ReadOnly {
		err = Refusal("it may have effects, and this call is read-only")
	}
	return use, address, err
}
