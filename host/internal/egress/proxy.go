package egress

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
)

const (
	// maxConnections is how many connections a program may have open to each of the proxy's listeners.
	maxConnections = 64
	// idleTimeout is how long a connection that sends no request may stay open and count against maxConnections. An
	// open tunnel may be silent for any time.
	idleTimeout = 30 * time.Second

	requestsPerSecond = 100
	requestBurst      = 1000
)

// A ProxyConfig says what a [Proxy] allows.
type ProxyConfig struct {
	HTTP    []composition.HTTPGrant
	TCP     []string
	Network Network
	// ReadOnly refuses tunnels, which may carry anything, and methods that have effects.
	ReadOnly bool
	// Secret returns the present value of a secret in a grant's headers, which Vault must then know.
	Secret func(name string) (string, error)
	Vault  *secret.Vault
	// Log is told of each request and each refusal. It is called concurrently, and never after Close has
	// returned. A request goes out only once Log has returned nil for it.
	Log func(context.Context, Use) error
}

// A Use is one request to a [Proxy], for the log. Its text comes from the program, without any query string or
// user name.
type Use struct {
	// Target is the method and the destination, as in "CONNECT example.com:443" or "GET http://example.com/a".
	Target string
	// TCP is set for a connection under a tcp grant.
	TCP bool
	// Effect is set if the request may change something at its destination.
	Effect  bool
	Refused string
}

// A Proxy is a confined program's only way to the network, and reaches only what the program's grants name.
//
// A program says where it wants to go in one of two ways. It may honour the proxy variables, and name its target in a
// request. Or it may look a name up and connect, as if it had a network. The proxy is then its name server, and gives
// each granted name a loopback address of its own. Every address in the program's namespace leads to the proxy, so
// the address that a connection arrives at says which target is meant.
//
// From there on the two ways are one. A tcp grant is a tunnel, whose bytes are copied unread. So is TLS under an http
// grant that only names a host. Under a grant with methods, headers or a caFile, the proxy ends TLS itself, with a
// certificate from an authority that only this program trusts, and sends each request on the grant's [Route].
//
// If the sockets have a tap, a name that no grant covers gets an address as well. Every connection to that address is
// refused, by the proxy or by the kernel, and shows which port the program wants. A proxy with no grants does only that.
//
// Its invariants:
//
//   - A target is checked by name, and then by each address as it is dialled. A program's own lookups never leave
//     the proxy, so they can carry nothing out.
//   - A request goes to the target that was checked, whatever host its URL or its headers name.
//   - Replies from a target that is sent a secret reach the program only masked.
//   - Every request is logged before it leaves, and every refusal before it is answered. A program that makes
//     requests faster than the log should grow is slowed down.
//   - A program has a bounded number of connections, and each has a bounded buffer.
type Proxy struct {
	config ProxyConfig
	routes []*Route
	tcp    []Target
	names  directory
	// authority is nil if every http grant is a tunnel.
	authority *authority
	// login is empty unless a grant adds headers, which other users of the machine must not be able to borrow.
	login string

	sockets  sandbox.Sockets
	server   *http.Server
	pace     *rate.Limiter
	troubles troubles

	life    context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup
	// handling is read-locked by each handler so that Close can wait for tunnels, which http.Server does not
	// track once they are hijacked.
	handling sync.RWMutex
}

// silent discards net/http's error log, which would print text that a program sent.
var silent = log.New(io.Discard, "", 0)

// NewProxy returns a proxy that holds no resource until it is told to Serve.
func NewProxy(config ProxyConfig) (*Proxy, error) {
	routes, err := NewRoutes(config.HTTP, config.Network, func(*url.URL) (*url.URL, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	p := &Proxy{config: config, routes: routes, pace: rate.NewLimiter(requestsPerSecond, requestBurst)}
	for _, grant := range config.TCP {
		t, err := ParseTarget(grant)
		if err != nil {
			return nil, fmt.Errorf("the grant for %s: %w", grant, err)
		}
		p.tcp = append(p.tcp, t)
	}
	if slices.ContainsFunc(config.HTTP, func(g composition.HTTPGrant) bool { return g.Headers != nil }) {
		p.login = "frockhost:" + rand.Text()
	}
	if slices.ContainsFunc(config.HTTP, func(g composition.HTTPGrant) bool { return !g.Tunnels() }) {
		p.authority, err = newAuthority()
	}
	return p, err
}

// Ports returns the ports that the grants name.
func (p *Proxy) Ports() (ports []uint16) {
	for _, t := range p.tcp {
		ports = append(ports, t.Port)
	}
	for _, r := range p.routes {
		if r.Rule.port == 0 {
			ports = append(ports, 80, 443)
		} else {
			ports = append(ports, r.Rule.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Certificate returns, in PEM form, the authority that the program must trust. It is nil if the proxy ends no TLS.
func (p *Proxy) Certificate() []byte {
	if p.authority == nil {
		return nil
	}
	return p.authority.pem()
}

// Login returns the USER:PASSWORD that a program with no network namespace must give, or "" if it needs none.
func (p *Proxy) Login() string { return p.login }

// Serve starts to answer on the sockets, and closes them when the proxy is closed. If the program has no namespace,
// other processes can connect to the proxy too, so requests must then carry [Proxy.Login].
func (p *Proxy) Serve(s sandbox.Sockets) {
	p.sockets = s
	p.life, p.stop = context.WithCancel(context.Background())
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.handle),
		BaseContext:       func(net.Listener) context.Context { return p.life },
		ConnContext:       withOrigin,
		ReadHeaderTimeout: idleTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent,
	}
	if s.Proxy != nil {
		// The server's Serve returns only when the listener is closed, so its error says nothing.
		p.serving.Go(func() { _ = p.server.Serve(netutil.LimitListener(s.Proxy, maxConnections)) })
	}
	for _, l := range s.Direct {
		p.serving.Go(func() { p.acceptDirect(netutil.LimitListener(l, maxConnections)) })
	}
	if s.Names != nil {
		p.serving.Go(func() { p.serveNames(s.Names) })
	}
}

// Close ends every connection of a serving proxy, tunnels too, and waits for them. It is idempotent.
func (p *Proxy) Close() {
	p.stop()
	// Closing fails only if the listener is closed already.
	_ = p.server.Close()
	p.serving.Wait()
	p.closeTap()
	p.handling.Lock()
	defer p.handling.Unlock()
	for _, r := range p.routes {
		r.Close()
	}
}

// routesTo returns the routes that name t, in the order in which they are tried. Some clients tunnel plain HTTP too,
// so a grant without a port allows both 443 and 80.
func (p *Proxy) routesTo(t Target) []*Route {
	return slices.DeleteFunc(slices.Clone(p.routes), func(r *Route) bool { return !r.Rule.Matches(t, 443) && !r.Rule.Matches(t, 80) })
}

// depart logs a use that the grants allow, and returns nil if it may go out. The caller resolves the target's name
// only afterwards, since the DNS query alone tells that name's server something.
func (p *Proxy) depart(use Use) error {
	if use.Effect && p.config.ReadOnly {
		return ForbiddenError("it may have effects, and this call is read-only")
	}
	if err := p.pace.Wait(p.life); err != nil {
		return err
	}
	return p.config.Log(p.life, use)
}

// failed takes note that use ended with err, and logs err if it is a [ForbiddenError].
func (p *Proxy) failed(use Use, err error) {
	p.noteTrouble(use, err)
	refusal, ok := errors.AsType[ForbiddenError](err)
	if ok && p.pace.Wait(p.life) == nil {
		// The request is refused whether or not the refusal can be logged.
		_ = p.config.Log(p.life, Use{Target: use.Target, TCP: use.TCP, Refused: string(refusal)})
	}
}
