package mcpserver_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
)

// envRequest is the environment variable that makes the test binary act as an HTTP client. It holds a method,
// a URL and a token.
const envRequest = "FROCKHOST_TEST_REQUEST"

func TestOnlyTheStartingUserIsServedWithoutAToken(t *testing.T) {
	if asked := strings.Fields(os.Getenv(envRequest)); len(asked) > 0 {
		answer := send(t, asked[0], asked[1], initialize, "Authorization", "Bearer "+asked[2])
		fmt.Println("status", answer.status, answer.body)
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can start a client as another user")
	}
	const owner, other = 0, 4242
	ask := func(t *testing.T, uid uint32, method, url string) string {
		t.Helper()
		// The client is started as /proc/self/exe, because the other user may not be allowed into the test
		// binary's folder.
		client := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestOnlyTheStartingUser")
		client.Dir, client.Env = "/", []string{envRequest + "=" + method + " " + url + " sesame"}
		client.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		out, err := client.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	h := echoHost(t)
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			serve := func(token string) string {
				l, err := net.Listen("tcp", address)
				if err != nil {
					t.Skipf("this machine lacks the address: %v", err)
				}
				metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
				return strings.TrimSuffix(serveOn(t, h, l, &mcpserver.HTTPOptions{Token: token, Metrics: metrics}), mcpserver.Path)
			}
			private, shared := serve(""), serve("sesame")

			hosttest.Contains(t, ask(t, other, "POST", private+"/mcp"), "status 403", "comes from user 4242", "start it with a token")
			hosttest.Contains(t, ask(t, other, "GET", private+"/metrics"), "status 403")
			hosttest.Contains(t, ask(t, other, "GET", private+"/healthz"), `status 200 {"status":"ok"}`)

			hosttest.Contains(t, ask(t, owner, "POST", private+"/mcp"), "status 200", "serverInfo")
			hosttest.Contains(t, ask(t, owner, "GET", private+"/metrics"), "status 200")
			hosttest.Contains(t, ask(t, owner, "GET", private+"/healthz"), "status 200", "generationId")
			hosttest.Contains(t, ask(t, other, "POST", shared+"/mcp"), "status 200", "serverInfo")
		})
	}
}

// relayed is a listener whose connections claim to come from a port that no socket has, so their user cannot
// be found.
type relayed struct{ net.Listener }

type relayedConn struct{ net.Conn }

func (l relayed) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return relayedConn{conn}, err
}

func (relayedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func TestAClientOfNoKnownUserIsRefused(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	answer := send(t, "POST", serveOn(t, echoHost(t), relayed{l}, nil), initialize)
	equal(t, answer.status, http.StatusForbidden)
	hosttest.Contains(t, answer.body, "cannot tell which user")
}
