package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
)

// ErrNeedsToken is wrapped by the error for a server that other machines or users could reach without a token.
var ErrNeedsToken = errors.New("a bearer token is required")

// errUnknownUser is wrapped by every error of looking up the user at the other end of a connection.
var errUnknownUser = errors.New("this system cannot tell which user a connection comes from")

// Check returns why [ServeHTTP] would refuse to serve on addr with these options, so that a caller can find
// out before listening.
func (o *HTTPOptions) Check(addr net.Addr) error {
	for _, name := range o.Hosts {
		if name == "" || strings.ContainsAny(name, ":/* ") {
			return fmt.Errorf("%q is not a host name: give one such as tools.example.com, with no scheme or port", name)
		}
	}
	tcp, ok := addr.(*net.TCPAddr)
	switch {
	case o.MaxSessions < 0 || o.IdleTimeout < 0:
		return errors.New("neither MaxSessions nor IdleTimeout may be negative")
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the bearer token must be one word of printable ASCII")
	case o.Token != "":
		return nil
	case !ok || !tcp.IP.IsLoopback():
		return fmt.Errorf("%s is not a loopback address, so %w", addr, ErrNeedsToken)
	case len(o.Hosts) > 0:
		return fmt.Errorf("other machines may reach %s, so %w", o.Hosts[0], ErrNeedsToken)
	}
	if err := checkPeerUsers(tcp.IP); err != nil {
		return fmt.Errorf("%w, so %w", err, ErrNeedsToken)
	}
	return nil
}

func (o *HTTPOptions) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !o.knows((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "forbidden: the Host header names a host that this server was not told to allow", http.StatusForbidden)
		case !sameOrigin(r):
			http.Error(w, "forbidden: the request comes from a web page of another origin", http.StatusForbidden)
		case r.URL.Path == healthPath || o.authorizes(r):
			// The health check is open to all, because a probe has no token and may run as any user.
			next.ServeHTTP(w, r)
		case o.Token == "":
			http.Error(w, "forbidden: with no bearer token, this server serves only the user who started it, and "+
				checkUser(r).Error()+". To serve others, start it with a token", http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="frockhost"`)
			http.Error(w, `unauthorized: send the header "Authorization: Bearer TOKEN"`, http.StatusUnauthorized)
		}
	})
}

// knows reports whether the server answers to the name in a Host header. The check stops DNS rebinding, by
// which a web page points a name of its own at this server. An IP address cannot be rebound, but without a
// token only a loopback address is expected.
func (o *HTTPOptions) knows(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback() || o.Token != ""
	}
	is := func(known string) bool { return strings.EqualFold(name, known) }
	return is("localhost") || slices.ContainsFunc(o.Hosts, is)
}

// sameOrigin reports whether a request has no Origin header or comes from this server's own origin. Unlike
// [http.CrossOriginProtection], it checks GET requests too.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host)
}

func (o *HTTPOptions) authorizes(r *http.Request) bool {
	if o.Token == "" {
		return checkUser(r) == nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// The tokens' digests are compared, so that the time taken does not give away even the token's length.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(o.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// userCheckKey is the context key of a function that returns why the connection's user is refused, or nil if
// the user is allowed.
type userCheckKey struct{}

// withUserCheck returns the context for a new connection. The user who owns the connection is looked up on
// first need, and at most once.
func withUserCheck(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, userCheckKey{}, sync.OnceValue(func() error {
		uid, err := peerUser(conn)
		if err == nil && uid != os.Geteuid() {
			return fmt.Errorf("this request comes from user %d", uid)
		}
		return err
	}))
}

// checkUser returns nil if r comes from the user whom this process runs as.
func checkUser(r *http.Request) error { return r.Context().Value(userCheckKey{}).(func() error)() }
