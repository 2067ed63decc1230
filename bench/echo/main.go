// Echo is the benchmark's plugin.
package main

import (
	"context"

	"github.com/frockhost/frockhost/sdk"
)

type input struct {
	Text string `json:"text"`
}

func main() {
	p := sdk.New("echo", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "echo", Description: "Return the text.", ReadOnly: true},
		func(_ context.Context, in input) (string, error) { return in.Text, nil })
	p.Serve()
}
