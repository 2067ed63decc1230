package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

// A program's main function passes greeterManifest and greeterMain to host.Main, as a host.Builtin.
const greeterManifest = `{
	"schemaVersion": 1, "id": "greeter", "version": "1.0.0", "runtime": {"kind": "go", "entry": "."},
	"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]
}`

func greeterMain() {
	p := sdk.New("greeter", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "greet", InputSchema: json.RawMessage(`{"type": "object"}`)},
		func(context.Context, struct{}) (string, error) { return "hello", nil })
	p.Serve()
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// openGreeter opens a host whose only package is the greeter, in a temporary folder that dispose removes.
func openGreeter(ctx context.Context) (_ *host.Host, dispose func()) {
	dir, err := os.MkdirTemp("", "example-")
	must(err)
	file := filepath.Join(dir, "frockhost.yaml")
	must(os.WriteFile(file, []byte(`{version: 1, packages: [{source: "builtin:greeter"}]}`), 0o600))
	h, err := host.Open(ctx, file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort})
	must(err)
	return h, func() { must(errors.Join(h.Close(), os.RemoveAll(dir))) }
}

func ExampleServeStdio() {
	ctx := context.Background()
	h, dispose := openGreeter(ctx)
	defer dispose()

	// A real command would pass os.Stdin and os.Stdout in place of this pipe.
	near, far := net.Pipe()
	served := make(chan error)
	go func() { served <- mcpserver.ServeStdio(ctx, h, far, far, nil) }()

	client, err := mcp.NewClient(&mcp.Implementation{Name: "example"}, nil).Connect(ctx, &mcp.IOTransport{Reader: near, Writer: near}, nil)
	must(err)
	result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "greet"})
	must(err)
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	must(client.Close())
	must(<-served)
	// Output: hello
}

func ExampleServeHTTP() {
	ctx, stop := context.WithCancel(context.Background())
	h, dispose := openGreeter(ctx)
	defer dispose()

	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	served := make(chan error)
	go func() { served <- mcpserver.ServeHTTP(ctx, h, l, nil) }()
	probe := func() {
		resp, err := http.Get("http://" + l.Addr().String() + "/healthz")
		must(err)
		defer resp.Body.Close()
		fmt.Println(resp.Status)
	}
	probe()

	// Let the calls in flight finish, and only then stop the server.
	must(h.Drain(ctx))
	probe()
	stop()
	must(<-served)
	// Output:
	// 200 OK
	// 503 Service Unavailable
}
