// Package command is builtin:command: tools that list and run the commands that the composition grants.
package command

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// Manifest is the package's frock.json.
//
//go:embed frock.json
var Manifest []byte

// Main is the package's main function.
func Main() { newPlugin().Serve() }

func newPlugin() *sdk.Plugin {
	p := sdk.New("command", "1.0.0")
	sdk.AddTool(p, sdk.Tool{
		Name:        "list_commands",
		Description: "List the commands that run_command can run: each one's name, what it runs, and whether it takes args.",
		ReadOnly:    true,
	}, list)
	sdk.AddTool(p, sdk.Tool{
		Name: "run_command",
		Description: "Run one of the commands that list_commands names, in the workspace's root, and return its exit code and output. " +
			"Long output loses its middle. It gets no input, and whatever it starts ends with it.",
	}, run)
	return p
}

func list(ctx context.Context, _ struct{}) (string, error) {
	commands, err := sdk.Commands(ctx)
	var lines []string
	for _, c := range commands {
		args := "takes no args"
		if c.TakesArgs {
			args = "adds args"
		}
		lines = append(lines, fmt.Sprintf("%s: runs %q, %s", c.Name, c.Argv, args))
	}
	return strings.Join(lines, "\n"), err
}

type runInput struct {
	Name string   `json:"name" jsonschema:"The command's name."`
	Args []string `json:"args,omitempty" jsonschema:"Arguments to add, if it takes any. Each is passed as it is, with no quoting or expansion."`
}

func run(ctx context.Context, in runInput) (sdk.Result, error) {
	res, err := sdk.RunCommand(ctx, in.Name, in.Args...)
	if err != nil {
		return sdk.Result{}, err
	}
	content := fmt.Sprintf("exit code %d", res.ExitCode)
	if res.Stopped != "" {
		content = "stopped: " + res.Stopped
	}
	if res.Output != "" {
		content += "\n" + res.Output
	}
	return sdk.Result{Content: content, IsError: res.ExitCode != 0 || res.Stopped != ""}, nil
}
