package mcpserver_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
)

const sessionHeader = "Mcp-Session-Id"

type reply struct {
	status        int
	session, body string
}

// request returns an HTTP request as an MCP client would send it. headers holds names and values in turn.
func request(t *testing.T, method, url, body string, headers ...string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	return req
}

func send(t *testing.T, method, url, body string, headers ...string) reply {
	t.Helper()
	resp, err := web.Do(request(t, method, url, body, headers...))
	check(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	check(t, err)
	return reply{resp.StatusCode, resp.Header.Get(sessionHeader), string(data)}
}

// listening begins an MCP session, keeps its stream of notices open until the test ends, and returns the
// session's id.
func listening(t *testing.T, url string) (session string) {
	t.Helper()
	session = send(t, "POST", url, initialize).session
	resp, err := web.Do(request(t, "GET", url, "", sessionHeader, session))
	check(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	equal(t, resp.StatusCode, http.StatusOK)
	return session
}

func TestGuard(t *testing.T) {
	h := echoHost(t)
	open := serveHTTP(t, h, nil)
	closed := serveHTTP(t, h, &mcpserver.HTTPOptions{
		Token: "sesame", Hosts: []string{"tools.example"},
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }),
	})
	root := func(url string) string { return strings.TrimSuffix(url, mcpserver.Path) }
	const auth, token = "Authorization", "Bearer sesame"
	for name, tt := range map[string]struct {
		url     string
		headers []string
		want    int
	}{
		"no origin":            {open, nil, 200},
		"its own origin":       {open, []string{"Origin", root(open)}, 200},
		"another origin":       {open, []string{"Origin", "https://evil.example"}, 403},
		"another port":         {open, []string{"Origin", root(closed)}, 403},
		"an opaque origin":     {open, []string{"Origin", "null"}, 403},
		"localhost":            {open, []string{"Host", "localhost:1"}, 200},
		"IPv6 loopback":        {open, []string{"Host", "[::1]:1"}, 200},
		"a rebound name":       {open, []string{"Host", "evil.example", "Origin", "http://evil.example"}, 403},
		"another address":      {open, []string{"Host", "192.0.2.1"}, 403},
		"another path":         {root(open), nil, 404},
		"the token":            {closed, []string{auth, token}, 200},
		"no token":             {closed, nil, 401},
		"part of the token":    {closed, []string{auth, "Bearer sesam"}, 401},
		"another scheme":       {closed, []string{auth, "Basic sesame"}, 401},
		"an allowed host":      {closed, []string{auth, token, "Host", "Tools.example:443"}, 200},
		"an address and token": {closed, []string{auth, token, "Host", "192.0.2.1"}, 200},
		"an unknown host":      {closed, []string{auth, token, "Host", "evil.example"}, 403},
	} {
		t.Run(name, func(t *testing.T) { equal(t, send(t, "POST", tt.url, initialize, tt.headers...).status, tt.want) })
	}
	equal(t, send(t, "GET", open, "", "Origin", "https://evil.example").status, 403)

	metrics, health := root(closed)+"/metrics", root(closed)+"/healthz"
	equal(t, send(t, "GET", metrics, "", auth, token).status, 204)
	equal(t, send(t, "GET", metrics, "").status, 401)
	equal(t, send(t, "GET", root(open)+"/metrics", "").status, 404)
	equal(t, send(t, "GET", health, "", "Host", "192.0.2.1:8765"), reply{status: 200, body: `{"status":"ok"}` + "\n"})
	hosttest.Contains(t, send(t, "GET", health, "", auth, token).body, h.Health().GenerationID, `"generationId":"sha256:`)
	for _, url := range []string{metrics, health} {
		equal(t, send(t, "GET", url, "", auth, token, "Host", "evil.example").status, 403)
		equal(t, send(t, "GET", url, "", auth, token, "Origin", "https://evil.example").status, 403)
	}
}

// outward is a loopback listener that claims to listen on every address.
type outward struct{ net.Listener }

func (outward) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 80} }

func TestTokenIsRequiredOffLoopback(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	equal(t, errors.Is(mcpserver.ServeHTTP(t.Context(), echoHost(t), outward{l}, nil), mcpserver.ErrNeedsToken), true)
	check(t, (&mcpserver.HTTPOptions{Token: "sesame"}).Check(outward{}.Addr()))
	equal(t, errors.Is((&mcpserver.HTTPOptions{Hosts: []string{"tools.example"}}).Check(l.Addr()), mcpserver.ErrNeedsToken), true)
}

func TestSessionsAreBounded(t *testing.T) {
	url := serveHTTP(t, echoHost(t), &mcpserver.HTTPOptions{MaxSessions: 2})
	first := listening(t, url)
	idle := send(t, "POST", url, initialize).session
	second := listening(t, url)
	hosttest.Eventually(t, "the idle session to end", func() bool {
		return send(t, "POST", url, callEcho, sessionHeader, idle).status == http.StatusNotFound
	})
	hosttest.Contains(t, send(t, "POST", url, initialize).body, "all 2 sessions are in use")
	for _, session := range []string{first, second} {
		hosttest.Contains(t, send(t, "POST", url, callEcho, sessionHeader, session).body, `"text":"{}"`)
	}
}

func TestOnlyIdleSessionsExpire(t *testing.T) {
	const timeout = 300 * time.Millisecond
	url := serveHTTP(t, echoHost(t), &mcpserver.HTTPOptions{IdleTimeout: timeout})
	listener := listening(t, url)
	idle := send(t, "POST", url, initialize).session
	hosttest.Eventually(t, "the idle session to expire", func() bool {
		// Each request resets the session's idle time, so polling more often would keep the session from expiring.
		time.Sleep(2 * timeout)
		return send(t, "POST", url, callEcho, sessionHeader, idle).status == http.StatusNotFound
	})
	hosttest.Contains(t, send(t, "POST", url, callEcho, sessionHeader, listener).body, `"text":"{}"`)
}

func TestDeletingASessionCancelsItsCalls(t *testing.T) {
	h := patientHost(t)
	url := serveHTTP(t, h.Host, nil)
	session := send(t, "POST", url, initialize).session
	waiting, ended := request(t, "POST", url, callWait, sessionHeader, session), make(chan error, 1)
	go func() {
		resp, err := web.Do(waiting)
		if err == nil {
			err = resp.Body.Close()
		}
		ended <- err
	}()
	run := h.Run(nil)
	run.Call("echo", step{Do: "waiting", N: 1}).OK()
	equal(t, send(t, "DELETE", url, "", sessionHeader, session).status, http.StatusNoContent)
	run.Call("echo", step{Do: "waiting"}).OK()
	check(t, receive(t, ended))
}
