// Package http is the binding that makes a package's HTTP requests.
//
// The binding makes one exchange at a time and follows no redirect. The package's own client follows a redirect
// with a new request, so each hop is checked, counted and logged, and gets only the headers of its own grant.
package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

// maxExchanges limits how many of a package's requests are under way at once, and so how many bodies the host
// holds in memory for it.
const maxExchanges = 16

// Kind returns the http binding, which connects through network.
func Kind(network egress.Network) binding.Kind {
	return binding.Kind{
		Name:  "http",
		Grant: grantOf,
		Open:  func(env *binding.Env) (binding.Service, error) { return open(env, network) },

		Wanted: wanted,
	}
}

func wanted(_ *binding.Env, use *binding.Use) (advice.Refusal, bool) {
	var m wire.HTTPRequest
	if use.Op != "do" || use.Decode(&m) != nil {
		return advice.Refusal{}, false
	}
	_, target, err := parseURL(string(m.GetUrl()))
	return advice.Refusal{Host: target.Host, Port: target.Port, HTTP: true, Method: string(m.GetMethod())}, err == nil
}

// grantOf returns the http grants together with the sources of their secrets, so that redefining a secret makes
// a new service.
func grantOf(env *binding.Env) (any, bool) {
	grants, places := env.Package.Grants.HTTP, map[string]composition.Secret{}
	for _, g := range grants {
		for _, name := range egress.SecretsOf(g) {
			places[name] = env.File.Secrets()[name]
		}
	}
	return []any{grants, places}, len(grants) > 0
}

type service struct {
	env *binding.Env
	// routes holds the connections of each of the package's http grants, in the order in which they are matched.
	routes []*egress.Route
	slots  *semaphore.Weighted
}

func open(env *binding.Env, network egress.Network) (*service, error) {
	routes, err := egress.NewRoutes(env.Package.Grants.HTTP, network, httpproxy.FromEnvironment().ProxyFunc())
	if err != nil {
		return nil, err
	}
	return &service{env: env, routes: routes, slots: semaphore.NewWeighted(maxExchanges)}, nil
}

func (s *service) Close() {
	for _, r := range s.routes {
		r.Close()
	}
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op != "do" {
		return nil, use.Unknown()
	}
	var m wire.HTTPRequest
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	method := string(m.GetMethod())
	u, target, err := parseURL(string(m.GetUrl()))
	if err != nil {
		return nil, binding.Deny("%v", err)
	}
	r, err := s.route(method, u, target)
	if err != nil {
		return nil, err
	}
	u.RawQuery = escapeQuery(u.RawQuery)
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(m.GetBody()))
	if err != nil {
		return nil, binding.Deny("%v", errBadURL)
	}
	req.Header, err = r.Header(wire.DecodeHeader(m.GetHeaders()), s.env.Secret)
	if err != nil {
		return nil, cmp.Or(denial(err), binding.Unavailable("%v", err))
	}
	// A request body that holds a secret's mask, such as [secret:name], is refused. Otherwise a package that
	// fetches a document, edits it and puts it back would overwrite the secret on the server with its mask.
	if name := s.env.Vault.MaskedName(m.GetBody()); name != "" {
		return nil, binding.Deny("the body holds %s, which only stands for a secret; send the rest without it", secret.MaskOf(name))
	}
	logged := method + " " + u.Scheme + "://" + u.Host + u.EscapedPath()
	if err := account(use, method, logged); err != nil {
		return nil, err
	}
	if err := use.Call.Depart(ctx); err != nil {
		return nil, err
	}
	reply, err := s.exchange(r, req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", logged, cmp.Or(denial(err), err))
	}
	return reply, nil
}

// denial returns the binding's error for a refusal by a route, or nil if err is no refusal.
func denial(err error) error {
	if refusal, ok := errors.AsType[egress.ForbiddenError](err); ok {
		return binding.Deny("%v", refusal)
	}
	return nil
}

// escapeQuery percent-encodes the characters that a browser would in a query, and keeps existing escapes. Go
// would put a space or an accented letter into the request line as it is.
func escapeQuery(query string) string {
	var escaped []byte
	for _, c := range []byte(query) {
		if c <= ' ' || c > '~' || strings.IndexByte(`"'<>`, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func account(use *binding.Use, method, logged string) error {
	if err := use.Spend(); err != nil {
		return err
	}
	if method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions {
		return use.Effect(logged)
	}
	use.Record(logged)
	return nil
}

func (s *service) exchange(r *egress.Route, req *http.Request) (*wire.HTTPResponse, error) {
	if err := s.slots.Acquire(req.Context(), 1); err != nil {
		return nil, err
	}
	defer s.slots.Release(1)
	res, err := r.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	sent := egress.SecretsOf(r.Grant)
	return replyOf(res, s.env.Vault.With(sent...), len(sent) > 0)
}

var (
	usualPorts = map[string]uint16{"http": 80, "https": 443}
	errBadURL  = errors.New("the URL must start with http:// or https:// and a host")
)

// parseURL parses a request's URL and returns where it leads. Its error never repeats the URL, which may hold a
// query string or a password.
func parseURL(raw string) (*url.URL, egress.Target, error) {
	u, err := url.Parse(raw)
	if err != nil || usualPorts[u.Scheme] == 0 || u.Host == "" {
		return nil, egress.Target{}, errBadURL
	}
	u.User = nil
	port := cmp.Or(u.Port(), strconv.Itoa(int(usualPorts[u.Scheme])))
	target, err := egress.ParseTarget(net.JoinHostPort(u.Hostname(), port))
	return u, target, err
}

// route returns the route of the first grant that allows both the request's host and its method.
func (s *service) route(method string, u *url.URL, target egress.Target) (*egress.Route, error) {
	var hosts, methods []string
	for _, r := range s.routes {
		hosts = append(hosts, r.Grant.Host)
		if !r.Rule.Matches(target, usualPorts[u.Scheme]) {
			continue
		}
		if slices.Contains(r.Grant.Methods, method) {
			return r, nil
		}
		methods = append(methods, r.Grant.Methods...)
	}
	if len(methods) > 0 {
		return nil, binding.Deny("the method %.16q is not granted for %s, only %s", method, u.Host, distinct(methods))
	}
	return nil, binding.Deny("%s is not in the http grant, which names %s", u.Host, distinct(hosts))
}

func distinct(list []string) string {
	slices.Sort(list)
	return strings.Join(slices.Compact(list), ", ")
}
