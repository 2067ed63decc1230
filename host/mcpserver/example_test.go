package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/mcpserver"
	"github.com/frockhost/frockhost/sdk"
)

// The program's main function passes these two to host.Main, as a host.Builtin.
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

func ExampleServeStdio() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example-")
	must(err)
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "frockhost.yaml")
	must(os.WriteFile(file, []byte(`{version: 1, packages: [{source: "builtin:greeter"}]}`), 0o600))
	h, err := host.Open(ctx, file, &host.Options{Dev: true, Sandbox: host.SandboxBestEffort})
	must(err)
	defer h.Close()

	// A command would pass os.Stdin and os.Stdout.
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
