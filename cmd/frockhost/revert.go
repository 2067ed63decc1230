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
	for _, w := range r.Warnings {
		a.warn(w)
	}
	r.Path = shortPath(r.Path)
	switch {
	case a.JSON:
		a.stdout.JSON(r)
	case len(r.Changes) == 0:
		a.stdout.Linef("%s already pins that code", r.Path)
	default:
		a.stdout.Entry("wrote "+r.Path, r.Changes...)
		a.next("bring the sources back too, until this passes", a.commandLine("verify"))
	}
	return nil
}
