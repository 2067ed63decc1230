package mcpserver_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

func TestStoppingAnswersTheCallsThatItCancels(t *testing.T) {
	h := patientHost(t)
	for _, name := range []string{"stdio", "http"} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancelCause(t.Context())
			served := make(chan error, 1)
			var via mcp.Transport
			if name == "stdio" {
				near, far := net.Pipe()
				go func() { served <- mcpserver.ServeStdio(ctx, h.Host, far, far, nil) }()
				via = &mcp.IOTransport{Reader: near, Writer: near}
			} else {
				l, err := net.Listen("tcp", "127.0.0.1:0")
				check(t, err)
				go func() { served <- mcpserver.ServeHTTP(ctx, h.Host, l, nil) }()
				via = &mcp.StreamableClientTransport{Endpoint: "http://" + l.Addr().String() + mcpserver.Path, HTTPClient: web}
			}
			run := h.For(t).Run(nil)
			run.Call("echo", step{Do: "waiting"}).OK()
			waiting := run.Go(t.Context(), "echo", step{Do: "waiting", N: 1})
			go func() {
				<-waiting
				stop(errors.New("closing time"))
			}()
			connect(t, via, nil).call("echo", step{Do: "wait"}).fails(sdk.KindOutcomeUnknown, "closing time")
			check(t, receive(t, served))
		})
	}
}
