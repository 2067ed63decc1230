// Embed shows a Go program that hosts plugins itself. It adds a tool of its own, which gets the
// same validation, policy and hooks as the plugins' tools, and makes one call. From the root of the
// checkout, once examples/frockhost.yaml is locked:
//
//	go run ./examples/embed examples/frockhost.yaml count_words '{"text": "to be or not to be"}'
//	go run ./examples/embed examples/frockhost.yaml app_settings '{}'
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: embed COMPOSITION TOOL JSON")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := call(ctx, os.Stdout, os.Args[1], os.Args[2], json.RawMessage(os.Args[3]))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// appSettings is a tool that runs in this process. It is careless with a password, which the redactor plugin masks.
var appSettings = host.LocalTool{
	Tool: sdk.Tool{
		Name:        "app_settings",
		Description: "Show the application's settings.",
		InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false}`),
		ReadOnly:    true,
	},
	Handler: func(context.Context, json.RawMessage) (*sdk.Result, error) {
		return &sdk.Result{Content: `{"user":"app","password":"example"}`, IsJSON: true}, nil
	},
}

func call(ctx context.Context, w io.Writer, file, tool string, args json.RawMessage) error {
	// A program opens one host and keeps it. Open checks each plugin against the lock and starts it.
	h, err := host.Open(ctx, file, &host.Options{
		Warn: func(warning host.Warning) { fmt.Fprintln(os.Stderr, warning) },
	})
	if err != nil {
		return err
	}
	defer h.Close()

	// A program begins a run for each conversation or job. run.Tools() is the list to show a model.
	run, err := h.Begin(ctx, &host.RunOptions{Tools: []host.LocalTool{appSettings}})
	if err != nil {
		return err
	}
	defer run.Close()

	// A denial, a crash or a timeout is a result and not an error, so it can go back to the model.
	res, err := run.Call(ctx, tool, args)
	if err != nil {
		return err
	}
	// A plugin wrote this text, so it is quoted before it reaches a terminal.
	if res.IsError {
		fmt.Fprintf(w, "%s: ", res.ErrorKind)
	}
	_, err = fmt.Fprintf(w, "%#q\n", res.Content)
	return err
}
