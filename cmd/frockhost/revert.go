package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
)

func (a *app) revertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revert ID",
		Short: "Pin an earlier generation's code again",
		Long: `Revert writes the pins of the generation whose id begins with ID into the lock,
once they have mounted. Only code comes back, with the tags that named it:
packages, config, grants and policy stay as the composition has them now.

With the id that an update printed, it takes that update back, and restores the
folders of the servers that it replaced. No other sources are touched.`,
		Args: operands("ID"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.revert(cmd.Context(), args[0]) },
	}
}

func (a *app) revert(ctx context.Context, id string) error {
	var r *host.LockReport
	// A revert may edit the composition and swap folders, which must not overlap with an update.
	err := a.project(host.LoginOptions{}).Change(ctx, func(c *manage.Change) (err error) {
		r, err = host.Revert(ctx, a.File, id, c.Options)
		return err
	})
	if err != nil {
		return err
	}
	a.printLock(r, "already pins that code", "check that the sources agree with the lock")
	return nil
}
