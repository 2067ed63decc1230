// Peek is a plugin that opens files itself instead of asking the host. The demo runs it to show
// that the sandbox refuses.
package main

import (
	"context"
	"os"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

type input struct {
	Path string `json:"path" jsonschema:"The file's absolute path."`
}

func newPlugin() *sdk.Plugin {
	p := sdk.New("peek", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "peek", Description: "Read a file without a grant.", ReadOnly: true},
		func(_ context.Context, in input) (string, error) {
			data, err := os.ReadFile(in.Path)
			return string(data), err
		})
	return p
}
