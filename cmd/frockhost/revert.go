package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) revertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revert ID",
		Short: "Pin an earlier generation's code again",
		Long: `Revert writes the pins of the generation whose id begins with ID into the lock,
once they have mounted. Only code comes back: packages, config, grants and policy
stay as the composition has them now, and the sources are not touched.`,
		Args: operands("ID"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.revert(cmd.Context(), args[0]) },
	}
}

func (a *app) revert(ctx context.Context, id string) error {
	r, err := host.Revert(ctx, a.File, id, a.hostOptions())
	if err != nil {
		return err
	}
	a.printLock(r, "already pins that code", "bring the sources back too, until this passes")
	return nil
}
