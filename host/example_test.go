package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// The examples use one builtin, which main has made known by calling, before anything else:
//
//	host.Main(host.Builtin{Manifest: []byte(greeterManifest), Main: greeterMain})
const greeterManifest = `{
	"schemaVersion": 1, "id": "greeter", "version": "1.0.0", "runtime": {"kind": "go", "entry": "."},
	"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]
}`

func greeterMain() {
	p := sdk.New("greeter", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "greet", InputSchema: json.RawMessage(`{"type": "object"}`)},
		func(_ context.Context, in struct{ Name string }) (string, error) { return "Hello, " + in.Name, nil })
	p.Serve()
}

var options = &host.Options{Sandbox: host.SandboxBestEffort}

// locked writes a composition of the greeter into a new folder, and locks it.
func locked(more string) (file string) {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Fatal(err)
	}
	file = filepath.Join(dir, "frockhost.yaml")
	if err := os.WriteFile(file, []byte("version: 1\npackages: [{source: 'builtin:greeter'}]\n"+more), 0o644); err != nil {
		log.Fatal(err)
	}
	if _, err := host.Lock(context.Background(), file, options); err != nil {
		log.Fatal(err)
	}
	return file
}

func Example() {
	ctx := context.Background()
	file := locked("policy: {rules: [{tool: greet, action: allow, rate: 1/1h}]}")
	defer os.RemoveAll(filepath.Dir(file))

	h, err := host.Open(ctx, file, options)
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	run, err := h.Begin(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer run.Close()

	for range 2 {
		res, err := run.Call(ctx, "greet", json.RawMessage(`{"name": "world"}`))
		if err != nil {
			log.Fatal(err)
		}
		if res.IsError {
			fmt.Println(res.ErrorKind) // A denied call gives a result, and not a Go error.
		} else {
			fmt.Println(res.Content)
		}
	}
	// Output:
	// Hello, world
	// governance_denied
}

func ExampleVerify() {
	file := locked("checks: [{call: greet, args: {name: CI}, expect: {contains: Goodbye}}]")
	defer os.RemoveAll(filepath.Dir(file))

	report, err := host.Verify(context.Background(), file, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Packages[0].ID, "mounts:", report.Packages[0].OK)
	fmt.Println(report.Checks[0].Message)
	// Output:
	// greeter mounts: true
	// expected a result that contains "Goodbye", got "Hello, CI"
}

func ExampleRunOptions() {
	ctx := context.Background()
	file := locked("policy: {rules: [{tool: reboot, action: ask}]}")
	defer os.RemoveAll(filepath.Dir(file))
	h, err := host.Open(ctx, file, options)
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	// The program's own tool passes the same policy as the packages' tools.
	run, err := h.Begin(ctx, &host.RunOptions{
		Tools: []host.LocalTool{{
			Tool: sdk.Tool{Name: "reboot"},
			Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
				return &sdk.Result{Content: "rebooting"}, nil
			},
		}},
		Approve: func(_ context.Context, ask host.Approval) (bool, error) {
			fmt.Printf("allow %s %s?\n", ask.Call.Name, ask.Call.Arguments)
			return true, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer run.Close()

	res, err := run.Call(ctx, "reboot", json.RawMessage(`{"now":true}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Content)
	// Output:
	// allow reboot {"now":true}?
	// rebooting
}
