package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

const (
	maxHeaderBytes = 64 << 10
	maxIdle        = 16
)

// A Route is one http grant with its connections. Routes share no transport, since a connection that one
// grant's address check admitted must not be reused under another grant.
type Route struct {
	Grant composition.HTTPGrant
	Rule  Rule
	// secret is set if the grant's headers hold a secret.
	secret  bool
	network Network
	proxy   ProxyChooser

	direct *http.Transport
	// local is the transport for requests that send a secret without TLS. It dials only loopback addresses, so
	// that such a secret never leaves the machine.
	local   *http.Transport
	proxied *http.Transport
}

// A ProxyChooser returns the proxy of the machine's through which a URL is to be reached, or nil for none.
type ProxyChooser func(*url.URL) (*url.URL, error)

// NewRoutes returns the routes of grants in the order in which a request tries them: those for one host, those for
// a domain, and then those for any host.
func NewRoutes(grants []composition.HTTPGrant, network Network, proxy ProxyChooser) (routes []*Route, err error) {
	for _, g := range grants {
		r, err := newRoute(g, network, proxy)
		if err != nil {
			return nil, fmt.Errorf("the grant for %s: %w", g.Host, err)
		}
		routes = append(routes, r)
	}
	slices.SortStableFunc(routes, func(a, b *Route) int { return a.Rule.breadth() - b.Rule.breadth() })
	return routes, nil
}

func newRoute(g composition.HTTPGrant, network Network, proxy ProxyChooser) (*Route, error) {
	rule, err := NewRule(g.Host, g.Addresses)
	if err != nil {
		return nil, err
	}
	roots, err := loadRoots(g.CAFile)
	if err != nil {
		return nil, err
	}
	r := &Route{Grant: g, Rule: rule, secret: len(SecretsOf(g)) > 0, network: network, proxy: proxy}
	r.direct = newTransport(roots, r.dialer(rule.Admits))
	r.local = newTransport(roots, r.dialer(func(a netip.Addr) bool { return a.IsLoopback() && rule.Admits(a) }))
	// The proxied transport dials only the proxy, which the operator chose and which may have any address.
	r.proxied = newTransport(roots, r.dialer(func(netip.Addr) bool { return true }))
	r.proxied.Proxy = func(req *http.Request) (*url.URL, error) { return proxy(req.URL) }
	return r, nil
}

// loadRoots returns the system's certificate authorities and those in file. Without a file it returns nil,
// which means the system's alone.
func loadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := hostfs.ReadSmall(file, 4<<20)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(charset.Decode(pem)) {
		return nil, fmt.Errorf("caFile: %s holds no certificate in PEM form", file)
	}
	return roots, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func newTransport(roots *x509.CertPool, dial dialFunc) *http.Transport {
	return &http.Transport{
		DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second,
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

func (r *Route) dialer(admit func(netip.Addr) bool) dialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		target, err := ParseTarget(address)
		if err != nil {
			return nil, err
		}
		return r.network.Dial(ctx, target, admit)
	}
}

// Close closes the route's idle connections.
func (r *Route) Close() {
	r.direct.CloseIdleConnections()
	r.local.CloseIdleConnections()
	r.proxied.CloseIdleConnections()
}

// RoundTrip sends a request that the caller has matched with the route, and whose headers come from [Route.Header].
// The error is a [ForbiddenError] if the grant allows none of the host's addresses.
func (r *Route) RoundTrip(req *http.Request) (res *http.Response, err error) {
	transport, err := r.transport(req)
	if err == nil {
		res, err = transport.RoundTrip(req)
	}
	refused, ok := errors.AsType[*RefusedError](err)
	switch {
	case !ok:
		return res, err
	case r.Rule.Admits(refused.Addr):
		return nil, refuse("the grant for %s adds a secret, which leaves this machine only over TLS; use https", r.Grant.Host)
	default:
		return nil, r.Rule.refusal(refused)
	}
}

func (r *Route) transport(req *http.Request) (*http.Transport, error) {
	if r.secret && req.URL.Scheme != "https" {
		return r.local, nil
	}
	proxy, err := r.proxy(req.URL)
	if proxy == nil || err != nil {
		return r.direct, err
	}
	// A proxy resolves the name itself, so checking the addresses here helps only as far as the two resolvers
	// agree. Behind a proxy, outside names often do not resolve at all, which is no reason to refuse a request.
	_, err = r.network.Addresses(req.Context(), req.URL.Hostname(), r.Rule.Admits)
	if _, refused := errors.AsType[*RefusedError](err); refused {
		return nil, err
	}
	return r.proxied, nil
}
