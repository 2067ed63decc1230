package sdktest_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestTCPAndSecrets(t *testing.T) {
	p := sdk.New("login", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "login"}, func(ctx context.Context, in struct{ Secret string }) (string, error) {
		password, err := sdk.Secret(ctx, in.Secret)
		if err != nil {
			return "", err
		}
		conn, err := sdk.Dial(ctx, "tcp", "db.test:1")
		if err != nil {
			return "", err
		}
		defer conn.Close()
		greeting, err := io.ReadAll(conn)
		return string(greeting) + " " + password, err
	})
	h := sdktest.New(t, p, &sdktest.Options{Bindings: []sdktest.Binding{
		sdktest.Secrets(map[string]string{"db": "sesame"}),
		sdktest.TCP(func(_ context.Context, _, address string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				defer server.Close()
				io.WriteString(server, address)
			}()
			return client, nil
		}),
	}})
	if res := h.Call("login", `{"Secret":"db"}`); res.Content != "db.test:1 sesame" {
		t.Errorf("got %+v", res)
	}
	if res := h.Call("login", `{"Secret":"other"}`); !res.IsError {
		t.Errorf("got %+v, want an error", res)
	}
}
