package mcpserver_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

const (
	initialize = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":` +
		`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}}`
	callEcho = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo"}}`
	callWait = `{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":"echo","arguments":{"do":"wait"}}}`
)

// converse sends lines to a stdio server with a byte order mark and CRLF, as a Windows editor would save them,
// and returns the server's output.
func converse(t *testing.T, h *host.Host, lines ...string) string {
	t.Helper()
	var out bytes.Buffer
	check(t, mcpserver.ServeStdio(t.Context(), h, strings.NewReader("\uFEFF"+initialize+"\r\n"+strings.Join(lines, "\r\n")), &out, nil))
	return out.String()
}

func TestBadLinesFailAlone(t *testing.T) {
	out := converse(t, echoHost(t), "", "hello", "[]", strings.Repeat("x", 65<<20),
		`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`, `{"jsonrpc":"2.0","id":2,"method":"nonsense"}`, callEcho)
	hosttest.Contains(t, out, `"protocolVersion":"2025-06-18"`, `"listChanged":true`, "not JSON", "not a single JSON-RPC", "larger than 64 MiB",
		`"id":1,"error"`, `"id":2,"error"`, `"id":7,"result":{"content":[{"type":"text","text":"{}"}]`)
	equal(t, strings.Count(out, "\n"), 7)
}

func TestEndOfInputCancelsCalls(t *testing.T) {
	h := patientHost(t)
	in, typed := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- mcpserver.ServeStdio(t.Context(), h.Host, in, io.Discard, nil) }()
	fmt.Fprintf(typed, "%s\n%s\n", initialize, callWait)
	run := h.Run(nil)
	run.Call("echo", step{Do: "waiting", N: 1}).OK()
	check(t, typed.Close())
	check(t, receive(t, served))
	run.Call("echo", step{Do: "waiting"}).OK()
}

func TestStopsThoughTheClientDoesNotRead(t *testing.T) {
	h := echoHost(t)
	near, far := net.Pipe()
	defer near.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- mcpserver.ServeStdio(ctx, h, far, far, nil) }()
	fmt.Fprintln(near, initialize)
	_, err := near.Read(make([]byte, 1))
	check(t, err)
	stop()
	check(t, receive(t, served))
}

func TestAsksAClientThatOfferedANewerVersion(t *testing.T) {
	h := hosttest.New(t, onlyA+"\npolicy: {rules: [{tool: echo, action: ask}]}", hosttest.Package("a", "echo")).Start().Host
	near, far := net.Pipe()
	defer near.Close()
	background(t, func(ctx context.Context) error { return mcpserver.ServeStdio(ctx, h, far, far, nil) })
	replies := bufio.NewScanner(near)
	for _, turn := range [][2]string{
		{strings.Replace(initialize, "2025-06-18", "2026-07-28", 1), `"protocolVersion":"2025-11-25"`},
		{callEcho, `"id":1,"method":"elicitation/create"`},
		{`{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no screen"}}`, string(sdk.KindDenied)},
	} {
		fmt.Fprintln(near, turn[0])
		replies.Scan()
		hosttest.Contains(t, replies.Text(), turn[1])
	}
}
