package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
)

// completionCommand replaces cobra's built-in completion command, which exits 0 for a shell that it does not
// know.
func (a *app) completionCommand() *cobra.Command {
	shell := cli.Choice{Among: []string{"bash", "zsh", "fish", "powershell"}}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script that completes commands and tool names",
		Long:  "Completion prints a completion script for " + shell.List() + ".",
		Example: `  source <(frockhost completion bash)
  frockhost completion fish > ~/.config/fish/completions/frockhost.fish`,
		Args:      operands("SHELL"),
		ValidArgs: shell.Among,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := shell.Set(args[0]); err != nil {
				return usagef("unknown shell %q: %w", args[0], err)
			}
			var (
				script strings.Builder
				err    error
			)
			switch root := cmd.Root(); shell.Value {
			case "bash":
				err = root.GenBashCompletionV2(&script, true)
			case "zsh":
				err = root.GenZshCompletion(&script)
			case "fish":
				err = root.GenFishCompletion(&script, true)
			case "powershell":
				err = root.GenPowerShellCompletionWithDesc(&script)
			}
			a.stdout.Exact(script.String())
			return err
		},
	}
}
