package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) lockCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lock",
		Short: "Build, check and pin every package",
		Long: `Lock builds every package, mounts them all, and pins them in the lock file beside
the composition. It prints what changed, authority included. If a package fails,
the lock file stays as it was.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.lock(cmd.Context()) },
	}
}

func (a *app) lock(ctx context.Context) error {
	r, err := host.Lock(ctx, a.File, a.hostOptions())
	if err != nil {
		return err
	}
	for _, w := range r.Warnings {
		a.warn(w)
	}
	path := shortPath(r.Path)
	switch {
	case a.JSON:
		a.stdout.JSON(host.LockReport{Path: path, Changes: orEmpty(r.Changes), Warnings: orEmpty(r.Warnings)})
	case len(r.Changes) == 0:
		a.stdout.Linef("%s is up to date", path)
	default:
		a.stdout.Entry("wrote "+path, r.Changes...)
		a.next("commit the lock, and check it as CI will", a.commandLine("verify"))
	}
	return nil
}
