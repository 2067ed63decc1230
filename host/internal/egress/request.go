package egress

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/secret"
)

// handle serves one of a program's HTTP requests, whether it was sent to the proxy or to a granted host.
func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	p.handling.RLock()
	defer p.handling.RUnlock()
	if o, ok := r.Context().Value(originKey{}).(origin); ok {
		p.forward(w, r, o)
		return
	}
	if !p.loggedIn(r) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="frockhost"`)
		http.Error(w, "frockhost: give the user and password that are in $HTTP_PROXY", http.StatusProxyAuthRequired)
		return
	}
	t, err := proxyTarget(r)
	switch {
	case err != nil:
		p.answerFailure(w, Use{Target: r.Method + " " + r.URL.Host}, ForbiddenError(err.Error()))
	case r.Method == http.MethodConnect:
		p.connect(w, t)
	default:
		p.forward(w, r, origin{"http", t})
	}
}

// loggedIn reports whether a request to the proxy may be taken to come from the program.
func (p *Proxy) loggedIn(r *http.Request) bool {
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte(p.login))
	inNamespace := p.sockets.Names != nil
	return p.login == "" || inNamespace || subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) == 1
}

// proxyTarget returns the target that a request to the proxy names.
func proxyTarget(r *http.Request) (Target, error) {
	if r.Method == http.MethodConnect {
		return ParseTarget(r.URL.Host)
	}
	if r.URL.Scheme != "http" || r.URL.Host == "" {
		return Target{}, errors.New("this is a proxy: send it a whole http:// URL, or CONNECT for https")
	}
	return ParseTarget(net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")))
}

func (p *Proxy) answerFailure(w http.ResponseWriter, use Use, err error) {
	p.failed(use, err)
	status := http.StatusBadGateway
	if _, refused := errors.AsType[ForbiddenError](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, "frockhost: "+err.Error(), status)
}

// connect answers a CONNECT request for t, and serves the connection until it ends.
func (p *Proxy) connect(w http.ResponseWriter, t Target) {
	var server net.Conn
	if !p.inspects(t) {
		var err error
		server, err = p.dialTunnel(t)
		if denied, ok := errors.AsType[*deniedError](err); ok {
			denied.denial.HTTP = true // Only an HTTP client honours the proxy variables.
		}
		if err != nil {
			p.answerFailure(w, p.tunnelUse(t), err)
			return
		}
		defer server.Close()
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer p.closeAtEnd(conn)()
	// If the answer cannot be written, the reads that follow fail too.
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	// The hijacked connection's buffer holds whatever the client sent without waiting for that answer.
	client := bufferedConn{conn, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), conn)}
	if server == nil {
		p.serveStream(client, t)
	} else {
		p.splice(client, server)
	}
}

// forward checks and logs a request, sends it to o, and copies the reply to w.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, o origin) {
	// The URL is built anew, so that only its path and its query are the program's choice.
	to := &url.URL{Scheme: o.scheme, Host: o.host(), Path: r.URL.Path, RawPath: r.URL.RawPath}
	safe := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	use := Use{Target: r.Method + " " + to.String(), Effect: !safe || r.Header.Get("Upgrade") != ""}
	to.RawQuery = r.URL.RawQuery

	x, err := p.admit(r, o.Target)
	if err == nil {
		err = p.depart(use)
	}
	if err != nil {
		p.answerFailure(w, use, err)
		return
	}
	forward := httputil.ReverseProxy{
		Rewrite:      func(pr *httputil.ProxyRequest) { pr.Out.URL, pr.Out.Host = to, "" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { p.answerFailure(w, use, err) },
		Transport:    x, FlushInterval: -1, ErrorLog: silent,
	}
	forward.ServeHTTP(w, r)
}

// host returns the origin's host and port as a URL spells them, which leaves out the scheme's usual port.
func (o origin) host() string {
	if o.scheme == "https" {
		return strings.TrimSuffix(o.String(), ":443")
	}
	return strings.TrimSuffix(o.String(), ":80")
}

// admit applies the grants to a request for t, before any name is resolved.
func (p *Proxy) admit(r *http.Request, t Target) (*exchange, error) {
	routes := p.routesTo(t)
	if len(routes) == 0 {
		return nil, Denial{Target: t, HTTP: true}.errorf("no http grant names %s", t)
	}
	x := &exchange{request: r.Context(), vault: p.config.Vault}
	var methods []string
	for _, route := range routes {
		// A secret that one grant sends could come back in the reply to a request under another.
		x.secrets = append(x.secrets, SecretsOf(route.Grant)...)
		methods = append(methods, route.Grant.Methods...)
		if x.route == nil && (route.Grant.AnyMethod() || slices.Contains(route.Grant.Methods, r.Method)) {
			x.route = route
		}
	}
	switch {
	case x.route == nil:
		slices.Sort(methods)
		return nil, Denial{Target: t, HTTP: true, Method: r.Method}.errorf(
			"the method %.16q is not granted for %s, only %s", r.Method, t, strings.Join(slices.Compact(methods), ", "))
	case x.route.Grant.Tunnels() && len(x.secrets) == 0 && !p.config.ReadOnly:
		return x, nil
	case r.Method == http.MethodConnect || strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket"):
		return nil, refuse("what follows a WebSocket or CONNECT request cannot be checked, so it is refused "+
			"in a read-only call, and where a grant for %s has methods, headers or a caFile", t)
	}
	var err error
	x.header, err = x.route.Header(r.Header, p.config.Secret)
	return x, err
}

// An exchange sends one request that the proxy has admitted, as an [http.RoundTripper].
type exchange struct {
	route *Route
	// header replaces the request's headers, unless it is nil.
	header http.Header
	// secrets names the secrets that any grant sends to the request's target.
	secrets []string
	vault   *secret.Vault
	// request is the context of the program's request.
	request context.Context
}

func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	if x.header == nil {
		return x.route.RoundTrip(out)
	}
	// The context that ReverseProxy supplies would relay informational replies to the program, unmasked.
	out = out.WithContext(x.request)
	out.Header, out.Trailer = x.header, nil
	if len(x.secrets) == 0 {
		return x.route.RoundTrip(out)
	}
	for name := range out.Header {
		if slices.Contains(partial, asRead(name)) {
			delete(out.Header, name)
		}
	}
	if out.Body != nil {
		out.Body = &masklessBody{ReadCloser: out.Body, vault: x.vault}
	}
	masker := x.vault.With(x.secrets...)
	res, err := x.route.RoundTrip(out)
	if err == nil {
		res, err = masked(res, masker)
	}
	if _, refused := errors.AsType[ForbiddenError](err); err != nil && !refused {
		// The error for a malformed reply quotes the reply.
		err = errors.New(masker.Mask(err.Error()))
	}
	return res, err
}
