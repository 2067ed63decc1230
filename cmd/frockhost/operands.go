package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// setOperandDefaults makes cmd take no operands and complete no file names, unless it says otherwise.
func setOperandDefaults(cmd *cobra.Command) {
	if cmd.Args == nil {
		cmd.Args = operands()
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}

// operands checks a command's arguments against their names, of which those in
// brackets are optional.
func operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch n := len(args); {
		case n > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		case n < len(names) && !strings.HasPrefix(names[n], "["):
			return fmt.Errorf("missing %s", names[n])
		}
		return nil
	}
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
