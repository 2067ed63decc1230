// Echo is the benchmark's plugin.
package main

import (
	"context"
	"os"

	"github.com/frockhost/frockhost/sdk"
)

type input struct {
	Text string `json:"text"`
}

func echo(_ context.Context, in input) (string, error) { return in.Text, nil }

func main() {
	p := sdk.New(os.Args[0], "1.0.0") // the host names it after its package, so one program can be many
	sdk.AddTool(p, sdk.Tool{Name: "echo", Description: "Return the text.", ReadOnly: true}, echo)
	sdk.AddTool(p, sdk.Tool{Name: "echo_effect", Description: "Return the text, as a tool that may have effects."}, echo)
	p.Serve()
}
