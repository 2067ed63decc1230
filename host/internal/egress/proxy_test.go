package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a proxy on a made-up network, where every connection leads to one test server.
type rig struct {
	*Proxy
	address string

	mu         sync.Mutex
	dialled    []string
	uses       []Use
	logFailure error
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s %s%s", r.Method, r.Host, r.RequestURI, body, r.Header.Get("Proxy-Authorization"))
}

func newRig(t *testing.T, server *httptest.Server, readOnly bool, grants ...composition.HTTPGrant) *rig {
	t.Helper()
	t.Cleanup(server.Close)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{address: l.Addr().String()}
	if grants == nil {
		grants = []composition.HTTPGrant{{Host: "*.example.com"}, {Host: "wiki.test:8080", Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	}
	vault := new(secret.Vault)
	vault.Remember("token", token)
	names := map[string]string{"example.com": "192.0.2.1", "api.example.com": "192.0.2.1", "other.test": "192.0.2.1", "inner.example.com": "10.0.0.1", "wiki.test": "10.0.0.1"}
	r.Proxy, err = NewProxy(ProxyConfig{
		HTTP: grants, TCP: []string{"wiki.test:5432"}, ReadOnly: readOnly,
		Vault: vault, Secret: func(string) (string, error) { return token, nil },
		Network: Network{
			Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
				if names[host] == "" {
					return nil, errors.New("no such host")
				}
				return []netip.Addr{netip.MustParseAddr(names[host])}, nil
			},
			Connect: func(_ context.Context, network, address string) (net.Conn, error) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.dialled = append(r.dialled, address)
				return net.Dial(network, server.Listener.Addr().String())
			},
		},
		Log: func(_ context.Context, u Use) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.uses = append(r.uses, u)
			return r.logFailure
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.Serve(sandbox.Sockets{Proxy: l})
	t.Cleanup(r.Close)
	return r
}

// send writes a request to the proxy, and returns the head of the response and a reader for the rest of the
// connection.
func (r *rig) send(t *testing.T, line, after string) (*http.Response, *bufio.Reader) {
	t.Helper()
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: api.example.com\r\nProxy-Authorization: hunter2\r\n\r\n%s", line, after)
	rest := bufio.NewReader(conn)
	res, err := http.ReadResponse(rest, nil)
	if err != nil {
		t.Fatal(err)
	}
	return res, rest
}

func TestWhatCannotBeLoggedIsNotSent(t *testing.T) {
	for _, line := range []string{"GET http://api.example.com/", "CONNECT api.example.com:443"} {
		for want, failure := range []error{errors.New("the disk is full"), nil} {
			r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), false)
			r.mu.Lock()
			r.logFailure = failure
			r.mu.Unlock()
			res, _ := r.send(t, line, "")
			r.Close()
			_ = res.Body.Close()
			if len(r.dialled) != want {
				t.Errorf("%s, with the log's error %v: got %s after dialling %q", line, failure, res.Status, r.dialled)
			}
		}
	}
}

func TestTargetsAreCheckedByNameAndAddress(t *testing.T) {
	for _, tt := range []struct {
		line             string
		readOnly         bool
		dialled, refused string
	}{
		{line: "GET http://user:hunter2@api.example.com/a?key=hunter2", dialled: "192.0.2.1:80"},
		{line: "CONNECT API.example.com.:443", dialled: "192.0.2.1:443"},
		{line: "CONNECT api.example.com:80", dialled: "192.0.2.1:80"},
		{line: "POST http://wiki.test:8080/", dialled: "10.0.0.1:8080"},
		{line: "CONNECT wiki.test:5432", dialled: "10.0.0.1:5432"},
		{line: "CONNECT wiki.test:5432", readOnly: true, refused: "read-only"},
		{line: "CONNECT api.example.com:22", refused: "no http grant names api.example.com:22"},
		{line: "CONNECT wiki.test:443", refused: "no http grant"},
		{line: "CONNECT 192.0.2.1:443", refused: "no http grant"},
		{line: "GET http://other.test/?key=hunter2", refused: "no http grant"},
		{line: "CONNECT inner.example.com:443", refused: "not a public address"},
		{line: "GET http://inner.example.com/", refused: "not a public address"},
		{line: "CONNECT api.example.com", refused: "not HOST:PORT"},
		{line: "GET /a?key=hunter2", refused: "this is a proxy"},
		{line: "GET https://api.example.com/", refused: "CONNECT for https"},
		{line: "GET http://api.example.com/", readOnly: true, dialled: "192.0.2.1:80"},
		{line: "POST http://api.example.com/", readOnly: true, refused: "read-only"},
		{line: "CONNECT api.example.com:443", readOnly: true, refused: "read-only"},
	} {
		t.Run(tt.line, func(t *testing.T) {
			r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), tt.readOnly)
			res, _ := r.send(t, tt.line, "")
			r.Close()
			_ = res.Body.Close()
			want := http.StatusOK
			if tt.refused != "" {
				want = http.StatusForbidden
			}
			if res.StatusCode != want || strings.Join(r.dialled, " ") != tt.dialled {
				t.Errorf("got %s after dialling %q", res.Status, r.dialled)
			}
			if len(r.uses) == 0 || !strings.Contains(r.uses[len(r.uses)-1].Refused, tt.refused) || strings.Contains(fmt.Sprint(r.uses), "hunter2") {
				t.Errorf("logged %+v", r.uses)
			}
		})
	}
}

func TestRequestsPassWhole(t *testing.T) {
	for scheme, tt := range map[string]struct {
		start  func(http.Handler) *httptest.Server
		logged string
	}{
		"http":  {httptest.NewServer, "POST http://api.example.com/a%2Fb"},
		"https": {httptest.NewTLSServer, "CONNECT api.example.com:443"},
	} {
		server := tt.start(http.HandlerFunc(echo))
		r := newRig(t, server, false)
		server.Client().Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Host: r.address, User: url.UserPassword("for", "the proxy")})
		res, err := server.Client().Post(scheme+"://api.example.com/a%2Fb?x=1;y", "text/plain", strings.NewReader("body"))
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(res.Body)
		_ = res.Body.Close()
		r.Close()
		if string(got) != "POST api.example.com /a%2Fb?x=1;y body" || !slices.Equal(r.uses, []Use{{Target: tt.logged, Effect: true}}) {
			t.Errorf("%s: the server saw %q, and the log has %+v", scheme, got, r.uses)
		}
	}
}

func TestTunnelKeepsEarlyBytesAndEndsAtClose(t *testing.T) {
	r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), false)
	head, rest := r.send(t, "CONNECT api.example.com:80", "GET /early HTTP/1.1\r\nHost: h\r\n\r\n")
	defer head.Body.Close()
	res, err := http.ReadResponse(rest, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if got, _ := io.ReadAll(res.Body); string(got) != "GET h /early " {
		t.Errorf("got %q", got)
	}
	r.Close()
	if _, err := rest.ReadByte(); err == nil {
		t.Error("the tunnel is still open")
	}
}

func TestAHostThatIsDownIsNoRefusal(t *testing.T) {
	r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), false)
	res, _ := r.send(t, "CONNECT gone.example.com:443", "")
	defer res.Body.Close()
	r.Close()
	if res.StatusCode != http.StatusBadGateway || !slices.Equal(r.uses, []Use{{Target: "CONNECT gone.example.com:443", Effect: true}}) {
		t.Errorf("got %s, and the log has %+v", res.Status, r.uses)
	}
}
