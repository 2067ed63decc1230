// Plugin is the program behind the benchmark's three packages, whose manifests are beside it: echo returns its
// input, fill returns a large result, and hook is a pre-execute hook.
package main

import (
	"context"
	"os"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

type echoInput struct {
	Text string `json:"text"`
}

type fillInput struct {
	Text  string `json:"text"`
	Times int    `json:"times"`
}

func echo(_ context.Context, in echoInput) (string, error) { return in.Text, nil }

func fill(_ context.Context, in fillInput) (string, error) {
	return strings.Repeat(in.Text, in.Times), nil
}

func denyForbidden(_ context.Context, ev *sdk.PreExecute) error {
	if ev.Call.Name == "forbidden" {
		ev.Deny("it is forbidden")
	}
	return nil
}

func main() {
	id := os.Args[0] // The host names the process after its package, such as echo or echo2.
	p := sdk.New(id, "1.0.0")
	switch strings.TrimRight(id, "0123456789") {
	case "echo":
		sdk.AddTool(p, sdk.Tool{Name: "echo", Description: "Return the text.", ReadOnly: true}, echo)
		sdk.AddTool(p, sdk.Tool{Name: "echo_effect", Description: "Return the text, as a tool that may have effects."}, echo)
	case "fill":
		sdk.AddTool(p, sdk.Tool{Name: "fill", Description: "Return the text many times over.", ReadOnly: true}, fill)
	case "hook":
		p.OnPreExecute(denyForbidden)
	}
	p.Serve()
}
