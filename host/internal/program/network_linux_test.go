package program

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// reach runs in the confined program. It makes a request, "METHOD URL" or "TCP HOST:PORT", with no regard for proxy
// variables, and returns the answer.
func reach(request string) string {
	method, target, _ := strings.Cut(request, " ")
	var answer io.Reader
	if method == "TCP" {
		conn, err := net.Dial("tcp", target)
		if err != nil {
			return "unreachable"
		}
		answer = conn
	} else {
		res, err := new(http.Transport).RoundTrip(must(http.NewRequest(method, target, nil)))
		if err != nil {
			return "failed: " + err.Error()
		}
		defer res.Body.Close()
		answer = res.Body
	}
	text, _ := io.ReadAll(answer)
	return fmt.Sprintf("%q", strings.TrimSpace(string(text)))
}

// A world is a made-up network, in which every connection leads to one of three servers on loopback. Port 443 has
// HTTPS, port 80 has HTTP, and any other port has a server that speaks first.
type world struct {
	mu  sync.Mutex
	log []string
}

// newWorld returns the spec of a program in a new world, whose HTTPS server can be trusted through ca.pem.
func newWorld(t *testing.T, grants string) (Spec, *world) {
	t.Setenv("PROGRAM_TEST_TOKEN", "canary-51e2d87f3a9c")
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.Host, " ", r.Header.Get("Key"))
	})
	plain, secure := httptest.NewServer(answer), httptest.NewTLSServer(answer)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	s := newSpec(t, grants, "ca.pem="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	w := new(world)
	s.Log = func(_ context.Context, u journal.BindingUsed) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.log = append(w.log, strings.TrimSpace(u.Operation+" "+u.Target+" "+u.Refused))
		return nil
	}
	s.network = egress.Network{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if strings.HasSuffix(host, "example.com") {
				return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		},
		Connect: func(_ context.Context, network, address string) (net.Conn, error) {
			if server := map[uint16]*httptest.Server{80: plain, 443: secure}[netip.MustParseAddrPort(address).Port()]; server != nil {
				return net.Dial(network, server.Listener.Addr().String())
			}
			ours, theirs := net.Pipe()
			go func() {
				defer theirs.Close()
				fmt.Fprint(theirs, "hello from ", address)
			}()
			return ours, nil
		},
	}
	return s, w
}

func reachAll(t *testing.T, s Spec, requests ...string) (*Process, string) {
	return run(t, s, append([]string{must(os.Executable()), "reach"}, requests...)...)
}

func TestTCPGrants(t *testing.T) {
	s, w := newWorld(t, `tcp: ["db.test:5432", "cache.test:6379", "192.0.2.7:5432", "localhost:3128"]`)
	p, out := reachAll(t, s, "TCP db.test:5432", "TCP 192.0.2.7:5432", "TCP 127.0.0.1:3128", "TCP db.test:22", "TCP other.test:5432", "TCP cache.test:5432")
	equal(t, out, `"hello from 10.0.0.1:5432"
"hello from 192.0.2.7:5432"
"hello from 10.0.0.1:3128"
unreachable
unreachable
""`)
	equal(t, strings.Join(w.log, "\n"), `tcp.proxy CONNECT db.test:5432
tcp.proxy CONNECT 192.0.2.7:5432
tcp.proxy CONNECT localhost:3128
http.proxy RESOLVE other.test no http or tcp grant names it
http.proxy CONNECT cache.test:5432 no http grant names cache.test:5432, and no tcp grant does`)
	contains(t, adviceOn(t, p, "Connection terminated unexpectedly"), "a connection to cache.test:5432")

	s.ReadOnly = true
	p, out = reachAll(t, s, "TCP db.test:5432")
	equal(t, out, `""`)
	contains(t, adviceOn(t, p, "read ECONNRESET"), "read-only")
}

func TestAProgramWithANetworkHasItsOwnHostsFile(t *testing.T) {
	s, _ := newWorld(t, `tcp: ["db.test:5432"]`)
	_, out := run(t, s, "cat", "/etc/hosts")
	equal(t, out, "127.0.0.1 localhost\n127.77.0.0 "+strings.ToLower(must(os.Hostname())))
}

func TestAnIPv6AddressCanBeGranted(t *testing.T) {
	want := `"hello from [2001:db8::7]:5432"`
	if !exists("/proc/net/if_inet6") {
		// On a kernel without IPv6 the program must still start.
		want = "unreachable"
	}
	s, _ := newWorld(t, `tcp: ["[2001:db8::7]:5432"]`)
	_, out := reachAll(t, s, "TCP [2001:db8::7]:5432")
	equal(t, out, want)
}

const withKey = `{host: api.example.com, methods: [GET], caFile: ca.pem, headers: {Key: "${secret:token}"}}`

func TestAProgramThatIgnoresTheProxyVariables(t *testing.T) {
	s, w := newWorld(t, `http: [{host: "*"}, `+withKey+`]`)
	_, out := reachAll(t, s, "GET https://api.example.com/a?b", "POST http://api.example.com", "PUT http://www.example.com",
		"GET http://192.0.2.9", "GET http://wiki.test", "GET http://127.0.0.1", "GET https://www.example.com")
	lines := strings.Split(out+strings.Repeat("\n", 7), "\n")
	equal(t, strings.Join(lines[:4], "\n"), `"GET api.example.com [secret:token]"
"POST api.example.com"
"PUT www.example.com"
"GET 192.0.2.9"`)
	contains(t, lines[4], "wiki.test is at 10.0.0.1, which is not a public address")
	contains(t, lines[5], "127.0.0.1, which is not a public address")
	// The last request is tunnelled, so the program sees the server's own certificate, which it does not trust.
	contains(t, lines[6], "unknown authority")
	contains(t, strings.Join(w.log, "\n"), "http.proxy GET https://api.example.com/a\n", "http.proxy CONNECT www.example.com:443")
}

func TestUsualClientsTrustTheProxy(t *testing.T) {
	const url = "https://api.example.com/"
	for name, args := range map[string][]string{
		"curl": {"-sS", url},
		"node": {"-e", `require("https").get(process.argv[1], r => r.pipe(process.stdout))`, url},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(name); err != nil {
				t.Skip(err)
			}
			s, _ := newWorld(t, "http: ["+withKey+"]")
			_, out := run(t, s, append([]string{name}, args...)...)
			equal(t, out, "GET api.example.com [secret:token]")
			if name == "curl" {
				// With no sandbox the proxy is on the host's loopback, and curl logs in to it.
				s.Sandbox = sandbox.Off
				_, out = run(t, s, append([]string{name}, args...)...)
				equal(t, out, "GET api.example.com [secret:token]")
			}
		})
	}
}

// TestNodeAndALibraryDoNotBothApplyTheProxy makes a request as axios does: to the proxy, with the whole URL as its path.
func TestNodeAndALibraryDoNotBothApplyTheProxy(t *testing.T) {
	node := os.Getenv("FROCKHOST_TEST_NODE22")
	if node == "" {
		t.Skip("FROCKHOST_TEST_NODE22 is not set; .ci/setup/conformance.sh installs a Node.js that heeds the proxy variables")
	}
	const request = `const {hostname, port} = new URL(process.env.HTTP_PROXY)
		require("http").get({hostname, port, path: "http://api.example.com/", headers: {Host: "api.example.com"}}, r => r.pipe(process.stdout))`
	s, _ := newWorld(t, "http: [{host: api.example.com}]")
	_, out := run(t, s, node, "--no-warnings", "-e", request)
	equal(t, strings.TrimSpace(out), "GET api.example.com")
	_, out = run(t, s, node, "--no-warnings", "-e", `require("child_process").execFileSync(process.execPath, ["-e", process.argv[1]],
		{env: {...process.env, NO_PROXY: "", no_proxy: ""}, stdio: "inherit"})`, request)
	contains(t, out, "no http grant names")
}

func TestCondasOpenSSLSettingsAreReadable(t *testing.T) {
	prefix := t.TempDir()
	write(t, prefix, "bin/tool=#!/bin/sh\ncd \"${0%/*}/../ssl\"; cat openssl.cnf private/key.pem", "ssl/openssl.cnf", "ssl/private/key.pem")
	_, out := run(t, newSpec(t, ""), prefix+"/bin/tool")
	equal(t, out, "ssl/openssl.cnf")
}
