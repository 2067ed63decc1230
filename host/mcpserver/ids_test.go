package mcpserver_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func TestARequestsIDKeepsEveryDigit(t *testing.T) {
	h := echoHost(t)
	url := serveHTTP(t, h, nil)
	session := send(t, "POST", url, initialize).session
	for _, id := range []string{"9007199254740993", "-9223372036854775807", "123456789012345678901234567890", `"9007199254740993"`} {
		for _, padding := range []string{"", strings.Repeat(" ", 20<<10)} {
			call := `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"echo","arguments":{"id":9007199254740995` + padding + `}}}`
			hosttest.Contains(t, converse(t, h, call), `"id":`+id+`,"result"`, `\"id\":9007199254740995`)
			hosttest.Contains(t, send(t, "POST", url, call, sessionHeader, session).body, `"id":`+id+`,"result"`)
		}
	}
}

func TestARequestWithALongIDCanBeCancelled(t *testing.T) {
	h := patientHost(t)
	url := serveHTTP(t, h.Host, nil)
	session := send(t, "POST", url, initialize).session
	answered := make(chan reply, 1)
	go func() {
		answered <- send(t, "POST", url, strings.Replace(callWait, `"id":8`, `"id":9007199254740993`, 1), sessionHeader, session)
	}()
	run := h.Run(nil)
	run.Call("echo", step{Do: "waiting", N: 1}).OK()
	send(t, "POST", url, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9007199254740993}}`, sessionHeader, session)
	run.Call("echo", step{Do: "waiting"}).OK()
	receive(t, answered)
}
