// Fill is the benchmark's plugin for large results.
package main

import (
	"context"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

type input struct {
	Text  string `json:"text"`
	Times int    `json:"times"`
}

func fill(_ context.Context, in input) (string, error) { return strings.Repeat(in.Text, in.Times), nil }

func main() {
	p := sdk.New("fill", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "fill", Description: "Return the text many times over.", ReadOnly: true}, fill)
	p.Serve()
}
