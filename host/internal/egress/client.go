package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/net/http/httpproxy"

	"github.com/frockhost/frockhost/internal/composition"
)

// A ClientConfig says where a [Client] may send requests, and whom it tells of them.
type ClientConfig struct {
	Grants  []composition.HTTPGrant
	Network Network
	// Secret returns the present value of a secret that a grant's headers name.
	Secret func(name string) (string, error)
	// Log is told of each request before it leaves, and of each refusal. target has no query. If Log fails, the
	// request is not sent.
	Log func(ctx context.Context, method, target string, refusal error) error
}

// A Client makes the requests that the host itself sends for a package, such as those to a remote MCP server. It
// follows no redirect, and leaves it to its caller to mask the replies. A grant that names no methods allows all of
// them. A Client is safe for concurrent use.
type Client struct {
	config ClientConfig
	routes []*Route
}

// NewClient returns a client, which the caller must close.
func NewClient(config ClientConfig) (*Client, error) {
	routes, err := NewRoutes(config.Grants, config.Network, httpproxy.FromEnvironment().ProxyFunc())
	return &Client{config, routes}, err
}

// Close closes the client's idle connections.
func (c *Client) Close() {
	for _, r := range c.routes {
		r.Close()
	}
}

// RoundTrip sends a request with the headers of its grant. [IsUnsent] tells which errors leave no doubt that the
// server has not seen the request.
func (c *Client) RoundTrip(asked *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(asked.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	target := asked.URL.Scheme + "://" + asked.URL.Host + asked.URL.EscapedPath()
	res, err := c.send(asked.Clone(ctx), target)
	if err == nil || connected.Load() {
		return res, err
	}
	if refusal, ok := errors.AsType[ForbiddenError](err); ok {
		_ = c.config.Log(ctx, asked.Method, target, refusal) // The request fails whether or not its refusal is logged.
	}
	return nil, Unsent(err)
}

func (c *Client) send(req *http.Request, target string) (*http.Response, error) {
	r, err := c.route(req.Method, req.URL)
	if err != nil {
		return nil, err
	}
	if req.Header.Get("Authorization") != "" { // A login's token must travel as safely as a secret of the grant.
		guarded := *r
		guarded.secret, r = true, &guarded
	}
	req.Header, err = r.Header(req.Header, c.config.Secret)
	if err != nil {
		return nil, err
	}
	if err := c.config.Log(req.Context(), req.Method, target, nil); err != nil {
		return nil, err
	}
	return r.RoundTrip(req)
}

// route returns the route of the first grant that allows a method at a URL.
func (c *Client) route(method string, u *url.URL) (*Route, error) {
	target, usualPort, err := TargetOf(u)
	if err != nil {
		return nil, err
	}
	err = refuse("%s is not in the http grant; if it is meant, add {host: %q} to the package's grants.http", u.Host, u.Host)
	for _, r := range c.routes {
		if !r.Rule.Matches(target, usualPort) {
			continue
		}
		if !r.Grant.NamesMethods || slices.Contains(r.Grant.Methods, method) {
			return r, nil
		}
		err = refuse("the method %s is not granted for %s", method, u.Host)
	}
	return nil, err
}

// Check returns the error with which the client would refuse to fetch u, and sends nothing.
func (c *Client) Check(ctx context.Context, u *url.URL) error {
	r, err := c.route(http.MethodGet, u)
	if err != nil {
		return err
	}
	_, err = c.config.Network.Addresses(ctx, u.Hostname(), r.Rule.Admits)
	if _, refused := errors.AsType[*RefusedError](err); refused {
		return err
	}
	return nil // Behind a proxy, outside names often do not resolve.
}

// Authorizes reports whether the grant for address adds an Authorization header to a POST.
func (c *Client) Authorizes(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	r, err := c.route(http.MethodPost, u)
	return err == nil && r.Grant.Headers["Authorization"] != ""
}

// An unsentError is the failure of a request that the server cannot have acted on.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// Unsent marks err as the failure of a request that the server cannot have acted on.
func Unsent(err error) error { return unsentError{err} }

// IsUnsent reports whether err has been marked by [Unsent].
func IsUnsent(err error) bool {
	_, ok := errors.AsType[unsentError](err)
	return ok
}

var usualPorts = map[string]uint16{"http": 80, "https": 443}

// TargetOf returns where an http or https URL leads, and the usual port of its scheme. Its error never repeats the
// URL, which may hold a query or a password.
func TargetOf(u *url.URL) (_ Target, usualPort uint16, _ error) {
	usualPort = usualPorts[u.Scheme]
	if usualPort == 0 || u.Host == "" {
		return Target{}, 0, refuse("the URL must start with http:// or https:// and a host")
	}
	target, err := ParseTarget(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(int(usualPort)))))
	return target, usualPort, err
}
