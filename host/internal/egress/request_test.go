package egress

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
)

const token = "canary/7f3a9c51e2d8"

// echoToken returns the Authorization header that it gets, in the way that the path names.
func echoToken(w http.ResponseWriter, r *http.Request) {
	got := r.Header.Get("Authorization")
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	switch r.URL.Path {
	case "/header":
		w.Header().Set("Location", "https://other.test/?"+url.QueryEscape(got))
	case "/hint":
		w.Header().Set("Link", got)
		w.WriteHeader(http.StatusEarlyHints)
	case "/trailer":
		w.Header().Set("Trailer", "Echo")
		fmt.Fprint(w, "body")
		w.Header().Set("Echo", got)
	case "/range":
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(got))
	case "/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		fmt.Fprint(z, got)
		_ = z.Close()
	case "/brotli":
		w.Header().Set("Content-Encoding", "br")
		fmt.Fprint(w, got)
	case "/bytes":
		for _, c := range strings.ReplaceAll(got, "/", `\/`) {
			fmt.Fprintf(w, "%c", c)
			_ = http.NewResponseController(w).Flush()
		}
	case "/malformed":
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", got)
		_ = conn.Close()
	default:
		fmt.Fprintf(w, "%s %s%s %q %s", r.Method, r.Host, r.RequestURI, got, body)
	}
}

// inspectingRig returns a proxy that adds the token for api.example.com and lets any other public host be read, with a
// client that trusts only the proxy.
func inspectingRig(t *testing.T, readOnly bool) (*rig, *http.Client) {
	server := httptest.NewTLSServer(http.HandlerFunc(echoToken))
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, server, readOnly,
		composition.HTTPGrant{Host: "*", Methods: []string{"GET"}, NamesMethods: true, CAFile: caFile},
		composition.HTTPGrant{
			Host: "api.example.com", Methods: []string{"GET", "POST"}, NamesMethods: true, CAFile: caFile,
			Headers: map[string]string{"Authorization": "${secret:token}"},
		})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.Certificate())
	proxy, _ := url.Parse("http://" + r.Login() + "@" + r.address)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return r, &http.Client{Transport: transport}
}

func TestAddedHeadersReachOnlyTheirHostAndNeverComeBack(t *testing.T) {
	const api = "https://api.example.com"
	for _, tt := range []struct {
		method, url, header, body string
		readOnly                  bool
		want                      string
	}{
		{url: api + "/a?b=1;c", header: "Authorization: mine", want: `GET api.example.com/a?b=1;c "[secret:token]"`},
		{method: "POST", url: api, body: "text", want: `POST api.example.com/ "[secret:token]" text`},
		{url: api, header: "Host: other.test", want: `GET api.example.com/ "[secret:token]"`},
		{url: "https://example.com", header: "Host: api.example.com", want: `GET example.com/ ""`},
		{url: api + "/header", want: "other.test/?[secret:token]"},
		{url: api + "/hint", want: "Link:[[secret:token]]"},
		{url: api + "/trailer", want: "body"},
		{url: api + "/range", header: "Range: bytes=0-9", want: "[secret:token]"},
		{url: api + "/gzip", want: "[secret:token]"},
		{url: api + "/bytes", want: "[secret:token]"},
		{url: api + "/malformed", want: "[secret:token]"},
		{url: api + "/brotli", header: "Accept-Encoding: br", want: "the reply is withheld"},
		{method: "DELETE", url: api, want: `the method "DELETE" is not granted for api.example.com:443, only GET, POST`},
		{url: api, header: "X-HTTP-Method-Override: DELETE", want: "could lead beyond the grant"},
		{url: api, header: "Upgrade: websocket", want: "cannot be checked"},
		{url: "http://api.example.com", want: "only over TLS"},
		{method: "POST", url: api, body: "key=[secret:token]", want: "only stands for a secret"},
		{url: api, readOnly: true, want: `GET api.example.com/ "[secret:token]"`},
		{method: "POST", url: api, readOnly: true, want: "this call is read-only"},
		{url: "https://inner.example.com", want: "not covered by *"},
		{url: "https://10.0.0.1", want: "not covered by *"},
	} {
		t.Run(fmt.Sprint(tt.method, tt.url, tt.header), func(t *testing.T) {
			r, client := inspectingRig(t, tt.readOnly)
			var seen strings.Builder
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(_ int, h textproto.MIMEHeader) error { _, err := fmt.Fprint(&seen, h); return err },
			})
			req, _ := http.NewRequestWithContext(ctx, tt.method, tt.url, strings.NewReader(tt.body))
			if name, value, ok := strings.Cut(tt.header, ": "); ok {
				req.Header.Set(name, value)
			}
			req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
			res, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(res.Body)
			_ = res.Body.Close()
			r.Close()
			fmt.Fprint(&seen, res.Header, string(body), res.Trailer, r.uses, r.Troubles())
			if got := seen.String(); !strings.Contains(got, tt.want) || strings.Contains(got, "canary") {
				t.Errorf("got %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestAddedHeadersAllowOnlyReadingByDefault(t *testing.T) {
	for _, tt := range []struct {
		grant, method string
		want          int
	}{
		{"headers: {Key: k}", "GET", http.StatusOK},
		{"headers: {Key: k}", "DELETE", http.StatusForbidden},
		{"headers: {Key: k}", "TRACE", http.StatusForbidden},
		{"headers: {Key: k}, methods: [DELETE]", "DELETE", http.StatusOK},
		{"", "DELETE", http.StatusOK},
	} {
		file, err := composition.Parse(composition.FileName,
			[]byte("version: 1\npackages: [{source: ./a, grants: {http: [{host: api.example.com, "+tt.grant+"}]}}]"))
		if err != nil {
			t.Fatal(err)
		}
		r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), false, file.Members()[0].Grants.HTTP...)
		proxy, _ := url.Parse("http://" + r.Login() + "@" + r.address)
		transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}
		req, _ := http.NewRequestWithContext(t.Context(), tt.method, "http://api.example.com", nil)
		res, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		_ = res.Body.Close()
		if res.StatusCode != tt.want {
			t.Errorf("%s under {%s}: got %s, want %d", tt.method, tt.grant, res.Status, tt.want)
		}
	}
}

func TestOnTheHostsNetworkHeadersNeedTheLogin(t *testing.T) {
	r, _ := inspectingRig(t, false)
	res, _ := r.send(t, "CONNECT api.example.com:443", "")
	defer res.Body.Close()
	if res.StatusCode != http.StatusProxyAuthRequired {
		t.Errorf("got %s", res.Status)
	}
}

// pieces is a reader that returns one of its strings at each read.
type pieces []string

func (p *pieces) Read(b []byte) (int, error) {
	if len(*p) == 0 {
		return 0, io.EOF
	}
	n := copy(b, (*p)[0])
	if (*p)[0] = (*p)[0][n:]; (*p)[0] == "" {
		*p = (*p)[1:]
	}
	return n, nil
}

func maskedPieces(p *pieces) *maskedBody {
	vault := new(secret.Vault)
	vault.Remember("token", token)
	return &maskedBody{from: p, masker: vault.With("token")}
}

func TestALineIsPassedOnAsSoonAsItEnds(t *testing.T) {
	rest := &pieces{"data: can", "ary\ndata: can", "not"}
	got := make([]byte, 100)
	n, _ := maskedPieces(rest).Read(got)
	if string(got[:n]) != "data: canary\n" || len(*rest) != 1 {
		t.Errorf("got %q, with %q unread", got[:n], *rest)
	}
}

func TestALongLineIsMaskedWhereverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := strings.Repeat(token+"-", 3*maxLine/len(token))
	var cut pieces
	for rest := text; rest != ""; {
		n := min(len(rest), 1+random.IntN(5000))
		cut, rest = append(cut, rest[:n]), rest[n:]
	}
	body := maskedPieces(&cut)
	got, err := io.ReadAll(body)
	if left := strings.ReplaceAll(string(got), "[secret:token]", ""); err != nil || left != strings.Repeat("-", strings.Count(text, "-")) {
		t.Errorf("%v; beside masks there is %.100q", err, strings.ReplaceAll(left, "-", ""))
	}
	if cap(body.line) > 2*maxLine {
		t.Errorf("%d bytes were held", cap(body.line))
	}
}

func TestOnlyGrantedNamesResolve(t *testing.T) {
	r := newRig(t, httptest.NewServer(http.HandlerFunc(echo)), false)
	for name, want := range map[string]string{"API.example.com.": "api.example.com", "wiki.test.": "wiki.test", "other.test.": ""} {
		m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
		query, _ := m.Pack()
		reply, err := r.answer(query)
		if err = cmp.Or(err, m.Unpack(reply)); err != nil {
			t.Fatal(err)
		}
		var got string
		for _, answer := range m.Answers {
			got = r.names.nameOf(netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A))
		}
		if got != want || (m.RCode == dnsmessage.RCodeNameError) != (want == "") {
			t.Errorf("%s: got %v and the address of %q", name, m.RCode, got)
		}
	}
	if len(r.uses) != 1 || r.uses[0].Target != "RESOLVE other.test" || r.uses[0].Refused == "" {
		t.Errorf("logged %+v", r.uses)
	}
}
