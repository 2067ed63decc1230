package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
)

func TestClientKeepsToItsGrants(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Seen", r.Header.Get("X-Key")) }))
	defer server.Close()
	// Whatever a name resolves to, the connection leads to the test's own server.
	network := Network{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if strings.HasPrefix(host, "private.") {
				return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
		},
		Connect: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, "")
	}
	var logged []string
	var logErr error
	client, err := NewClient(ClientConfig{
		Network: network,
		Grants: []composition.HTTPGrant{
			{Host: "open.test", Headers: map[string]string{"X-Key": "k"}}, {Host: "private.test"},
			{Host: "read.test", Methods: []string{"GET"}, NamesMethods: true},
			{Host: "private.listed.test", Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
		},
		Log: func(_ context.Context, method, target string, refusal error) error {
			if refusal == nil {
				logged = append(logged, method+" "+target)
			}
			return logErr
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	post := func(address, token string) (seen string, _ error) {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, address, nil)
		if token != "" {
			req.Header.Set("Authorization", token)
		}
		res, err := client.RoundTrip(req)
		if err != nil {
			return "", err
		}
		return res.Header.Get("Seen"), res.Body.Close()
	}

	if seen, err := post("http://open.test/mcp?key=1", ""); seen != "k" || err != nil || logged[0] != "POST http://open.test/mcp" {
		t.Errorf("the server saw %q, the log has %q, and the error is %v", seen, logged, err)
	}
	if _, err := post("http://private.listed.test/", ""); err != nil {
		t.Error(err)
	}
	for _, c := range []struct{ address, token, want string }{
		{"http://other.test/", "", "not in the http grant"},
		{"http://open.test:81/", "", "not in the http grant"},
		{"http://read.test/", "", "the method POST is not granted"},
		{"http://private.test/", "", "not a public address"},
		{"http://open.test/", "Bearer t", "only over TLS"},
	} {
		if _, err := post(c.address, c.token); !IsUnsent(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an unsent request and %q", c.address, err, c.want)
		}
	}
	for address, allowed := range map[string]bool{"https://open.test/": true, "https://private.test/": false, "https://other.test/": false, "file://open.test/x": false} {
		u, _ := url.Parse(address)
		if err := client.Check(t.Context(), u); (err == nil) != allowed {
			t.Errorf("Check(%s) = %v", address, err)
		}
	}
	logErr = errors.New("the disk is full")
	if _, err := post("http://open.test/", ""); !IsUnsent(err) || !errors.Is(err, logErr) {
		t.Errorf("a request that could not be logged gave %v", err)
	}
}
