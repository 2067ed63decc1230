package http_test

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	httpbinding "github.com/frockhost/frockhost/host/internal/binding/http"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

const canary = "canary-7f3a9c1e5b"

// A world is a made-up network in which every address leads to one of two loopback servers, chosen by the port.
type world struct {
	t           *testing.T
	plain, safe *httptest.Server

	mu sync.Mutex
	// names maps host names to addresses. Any other name resolves to 203.0.113.1.
	names map[string]string
	seen  []*http.Request
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, names: map[string]string{"inner.test": "10.0.0.7", "local.test": "127.0.0.1", "mapped.test": "::ffff:10.0.0.7"}}
	w.plain, w.safe = httptest.NewServer(w), httptest.NewTLSServer(w)
	t.Cleanup(w.plain.Close)
	t.Cleanup(w.safe.Close)
	return w
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	w.seen = append(w.seen, r.Clone(context.Background()))
	w.mu.Unlock()
	echo := "auth=" + r.Header.Get("Authorization")
	out.Header().Set("X-Echo", echo)
	switch r.URL.Path {
	case "/redirect":
		http.Redirect(out, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	case "/loop":
		http.Redirect(out, r, "/loop", http.StatusFound)
	case "/gzip", "/bomb":
		if r.URL.Path == "/bomb" {
			echo = strings.Repeat("0", wire.MaxMessage+1)
		}
		out.Header().Set("Content-Encoding", "gzip")
		z, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
		io.WriteString(z, echo)
		z.Close()
	case "/deflate":
		out.Header().Set("Content-Encoding", "deflate")
		z := zlib.NewWriter(out)
		io.WriteString(z, echo)
		z.Close()
	case "/br":
		out.Header().Set("Content-Encoding", "br")
		io.WriteString(out, "opaque")
	default:
		body, _ := io.ReadAll(r.Body)
		io.WriteString(out, echo+string(body))
	}
}

func (w *world) requests() []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

func (w *world) last() *http.Request { return w.requests()[len(w.requests())-1] }

func (w *world) grant(grants string) *hosttest.Bindings {
	p := hosttest.NewBindings(w.t, "http: ["+grants+"]", "token: {file: token}", httpbinding.Kind(egress.Network{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if addr, ok := w.names[host]; ok {
				return []netip.Addr{netip.MustParseAddr(addr)}, nil
			}
			return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
		},
		Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			server := w.plain
			if strings.HasSuffix(address, ":443") {
				server = w.safe
			}
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}))
	write(w.t, p, "token", canary+"\n")
	write(w.t, p, "ca.pem", "\ufeff"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.safe.Certificate().Raw})))
	return p
}

func write(t *testing.T, p *hosttest.Bindings, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(p.Dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

type outcome struct {
	t      *testing.T
	body   string
	header http.Header
	err    error
}

func do(t *testing.T, p *hosttest.Bindings, method, url string, header ...string) outcome {
	o := outcome{t: t}
	p.Call(func(ctx context.Context) {
		req, _ := http.NewRequest(method, url, nil)
		req.Host = "spoofed.test"
		for i := 0; i < len(header); i += 2 {
			req.Header[header[i]] = []string{header[i+1]}
		}
		res, err := sdk.HTTPClient(ctx).Do(req)
		o.err = errors.Unwrap(err)
		if err == nil {
			defer res.Body.Close()
			body, _ := io.ReadAll(res.Body)
			o.body, o.header = string(body), res.Header
		}
	})
	return o
}

func TestARequestIsStoredBeforeItIsSent(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: api.test, methods: [GET, POST]}")
	for i, method := range []string{"GET", "POST"} {
		do(t, p, method, "https://api.test/")
		if len(p.Stored()) != i+1 {
			t.Errorf("after a %s, the stored uses are %+v", method, p.Stored())
		}
	}
	p = w.grant("{host: 'api.test:80'}")
	do(t, p, "GET", "http://api.test:80/").is("auth=")
	sent := len(w.requests())
	p.BreakLog(errors.New("the disk is full"))
	if o := do(t, p, "GET", "http://api.test:80/"); o.err == nil || !strings.Contains(o.err.Error(), "the disk is full") || len(w.requests()) > sent {
		t.Errorf("with a broken log, a GET gives %v, and the server has had %d more requests", o.err, len(w.requests())-sent)
	}
}

func TestAnyHostMeansEveryPublicAddress(t *testing.T) {
	p := newWorld(t).grant("{host: '*'}, {host: 'inner.test:8080', addresses: [10.0.0.7]}")
	for _, url := range []string{"http://any.test/", "http://203.0.113.9/", "http://inner.test:8080/"} {
		do(t, p, "GET", url).is("auth=")
	}
	for _, host := range []string{"inner.test", "mapped.test", "10.0.0.7", "127.0.0.1", "[::1]"} {
		do(t, p, "GET", "http://"+host+"/").fails("not covered by *")
	}
	do(t, p, "GET", "http://any.test:8080/").fails("not in the http grant")
	do(t, p, "POST", "http://any.test/").fails("not granted")
}

func (o outcome) is(body string) {
	o.t.Helper()
	if o.err != nil || o.body != body {
		o.t.Errorf("got %.100q, %v; want %q", o.body, o.err, body)
	}
}

func (o outcome) fails(part string) {
	o.t.Helper()
	if o.err == nil || !strings.Contains(o.err.Error(), part) {
		o.t.Errorf("got %.100q, %v; want an error with %q", o.body, o.err, part)
	}
}

func (o outcome) denied(part string) {
	o.t.Helper()
	o.fails(part)
	if !errors.Is(o.err, sdk.ErrDenied) {
		o.t.Errorf("%v is no denial", o.err)
	}
}

const withToken = `headers: {Authorization: "Bearer ${secret:token}"}`

func TestHostsPortsAndMethods(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: api.test}, {host: '*.wild.test:81', methods: [POST]}")
	do(t, p, "GET", "http://other.test/").denied("other.test is not in the http grant")
	do(t, p, "GET", "http://api.test@other.test/").denied("other.test is not in")
	do(t, p, "GET", "http://api.test:81/").denied("api.test:81 is not in")
	do(t, p, "GET", "ftp://api.test/").denied("must start with http")
	do(t, p, "POST", "http://api.test/").denied(`"POST" is not granted for api.test, only GET, HEAD`)
	do(t, p, "TRACE", "http://api.test/").denied("TRACE")
	do(t, p, "GET", "http://api.test/", "x_http_method_override", "DELETE").denied("beyond the grant")
	do(t, p, "GET", "http://api.test/", "X-A", "b\r\nHost: c").denied("does not allow")
	if n := len(w.requests()); n != 0 {
		t.Errorf("%d refused requests were sent", n)
	}
	do(t, p, "GET", "http://API.test/").is("auth=")
	do(t, p, "POST", "http://a.wild.test:81/").is("auth=")
}

func TestPrivateAddresses(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: '*.test'}")
	for _, name := range []string{"inner", "local", "mapped"} {
		do(t, p, "GET", "http://"+name+".test/").denied("not a public address")
	}
	if n := len(w.requests()); n != 0 {
		t.Errorf("%d refused requests were sent", n)
	}
	p = w.grant("{host: '*.test', addresses: [10.0.0.0/24]}, {host: 192.168.0.1}")
	do(t, p, "GET", "http://inner.test/").is("auth=")
	do(t, p, "GET", "http://mapped.test/").is("auth=")
	do(t, p, "GET", "http://192.168.0.1/").is("auth=")
	do(t, p, "GET", "http://local.test/").denied("127.0.0.1")
}

func TestRedirects(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: example.com, caFile: ca.pem, " + withToken + "}, {host: open.test}, {host: inner.test}")
	const from = "https://example.com/redirect?to="
	do(t, p, "GET", from+"http://other.test/").denied("other.test is not in")
	do(t, p, "GET", from+"http://inner.test/").denied("not a public address")
	do(t, p, "GET", from+"http://example.com/").denied("only over TLS")
	do(t, p, "GET", from+"http://open.test/").is("auth=")
	do(t, p, "GET", from+"/").is("auth=Bearer [secret:token]")

	p.SubRequests = 3
	before := len(w.requests())
	do(t, p, "GET", "http://open.test/loop").denied("its 3 sub-requests")
	if n := len(w.requests()) - before; n != 3 {
		t.Errorf("%d requests were sent, want 3", n)
	}
}

func TestSecretHeaders(t *testing.T) {
	w := newWorld(t)
	grant := "{host: local.test, addresses: [127.0.0.1], " + withToken + "}"
	p := w.grant(grant)
	for _, path := range []string{"/", "/gzip", "/deflate"} {
		o := do(t, p, "GET", "http://local.test"+path, "authorization", "mine", "Range", "bytes=0-2", "Accept-Encoding", "br", "Host", "x.test")
		o.is("auth=Bearer [secret:token]")
		r := w.last()
		got := fmt.Sprint(r.Host, r.Header["Authorization"], r.Header["Range"], r.Header["Accept-Encoding"], o.header["X-Echo"])
		if want := "local.test[Bearer " + canary + "] [] [gzip] [auth=Bearer [secret:token]]"; got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	do(t, p, "GET", "http://local.test/br").denied("withheld")
	do(t, w.grant("{host: open.test}"), "GET", "http://open.test/br").is("opaque")

	sends := func(want string) {
		t.Helper()
		do(t, p, "GET", "http://local.test/").is("auth=Bearer [secret:token]")
		if got := w.last().Header.Get("Authorization"); got != "Bearer "+want {
			t.Errorf("%q was sent, want %q", got, want)
		}
	}
	write(t, p, "token", "rotated")
	sends("rotated")
	p.Regrant("http: ["+grant+"]", "token: {file: moved}")
	do(t, p, "GET", "http://local.test/").fails(`secret "token"`)
	write(t, p, "moved", "two\nlines")
	do(t, p, "GET", "http://local.test/").fails("line break")
	write(t, p, "moved", "redefined")
	sends("redefined")
	p.Regrant("", "")
	do(t, p, "GET", "http://local.test/").fails("revoked")
}

func TestCAFile(t *testing.T) {
	w := newWorld(t)
	do(t, w.grant("{host: example.com}"), "GET", "https://example.com/").fails("certificate")
	do(t, w.grant("{host: example.com, caFile: token}"), "GET", "https://example.com/").fails("no certificate in PEM form")
	do(t, w.grant("{host: example.com, caFile: ca.pem}"), "GET", "https://example.com/").is("auth=")
}

func TestProxy(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://inner.test:3128")
	t.Setenv("NO_PROXY", "direct.test")
	w := newWorld(t)
	p := w.grant("{host: '*.test'}, {host: secret.test, " + withToken + "}")
	for url, want := range map[string]string{"http://api.test/a": "http://api.test/a", "http://direct.test/a": "/a"} {
		do(t, p, "GET", url).is("auth=")
		if w.last().RequestURI != want {
			t.Errorf("%s arrived as %s, want %s", url, w.last().RequestURI, want)
		}
	}
	do(t, p, "GET", "http://inner.test:80/").denied("not a public address")
	do(t, p, "GET", "http://secret.test/").denied("only over TLS")
}

func TestEffectsAndTheLog(t *testing.T) {
	p := newWorld(t).grant("{host: api.test, methods: [GET, POST]}")
	do(t, p, "POST", "http://user:password@api.test/a?q=private#f").is("auth=Basic dXNlcjpwYXNzd29yZA==")
	p.ReadOnly = true
	do(t, p, "GET", "http://api.test/b?q=private").is("auth=")
	do(t, p, "POST", "http://api.test/c?q=private").denied("read-only")
	const want = "[{ p http.do POST http://api.test/a true } { p http.do GET http://api.test/b false } " +
		"{ p http.do  false http.do POST http://api.test/c has effects, and this call is read-only}]"
	if got := fmt.Sprint(p.Uses()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBodiesAreBounded(t *testing.T) {
	p := newWorld(t).grant("{host: api.test, methods: [GET, POST]}")
	do(t, p, "GET", "http://api.test/bomb").fails("over the limit of 16 MiB")
	p.Call(func(ctx context.Context) {
		for size, fits := range map[int]bool{wire.MaxMessage - len("auth="): true, wire.MaxMessage + 1: false} {
			res, err := sdk.HTTPClient(ctx).Post("http://api.test/", "", strings.NewReader(strings.Repeat("x", size)))
			if (err == nil) != fits || fits && res.ContentLength != wire.MaxMessage {
				t.Errorf("a body of %d bytes: %v", size, err)
			}
		}
	})
}

func TestAKeptClientWorksOnlyInACall(t *testing.T) {
	p := newWorld(t).grant("{host: api.test}")
	var client *http.Client
	p.Call(func(ctx context.Context) { client = sdk.HTTPClient(ctx) })
	if _, err := client.Get("http://api.test/"); !errors.Is(err, sdk.ErrUnavailable) {
		t.Errorf("after the call: %v", err)
	}
	p.Call(func(ctx context.Context) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://api.test/", nil)
		if _, err := client.Do(req); err != nil {
			t.Errorf("in the next call: %v", err)
		}
	})
}

func TestAMaskIsNotSentBack(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: local.test, addresses: [127.0.0.1], methods: [GET, POST], " + withToken + "}")
	post := func(body string) (err error) {
		p.Call(func(ctx context.Context) {
			var res *http.Response
			res, err = sdk.HTTPClient(ctx).Post("http://local.test/", "text/plain", strings.NewReader(body))
			if err == nil {
				err = res.Body.Close()
			}
		})
		return err
	}
	masked := do(t, p, "GET", "http://local.test/").body
	if err := post(masked); !errors.Is(err, sdk.ErrDenied) || len(w.requests()) != 1 {
		t.Errorf("posting %q gives %v, and the server has had %d requests", masked, err, len(w.requests()))
	}
	if err := post("[secret:unknown]"); err != nil {
		t.Error(err)
	}
}

func TestAQueryIsEscapedAsABrowserWould(t *testing.T) {
	w := newWorld(t)
	p := w.grant("{host: api.test}")
	do(t, p, "GET", `http://api.test/a b?q=naïve "x"&kept=a%2Bb+c[1]&odd=100%`)
	if got, want := w.last().RequestURI, "/a%20b?q=na%C3%AFve%20%22x%22&kept=a%2Bb+c[1]&odd=100%"; got != want {
		t.Errorf("the server got %s, want %s", got, want)
	}
}
