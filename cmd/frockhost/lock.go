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
	r, err := a.project(host.LoginOptions{}).Lock(ctx)
	if err != nil {
		return err
	}
	a.printLock(r, "is up to date", "commit the lock, and check it as CI will")
	return nil
}

// printLock prints how the lock has changed and what to do next, or else the words for an unchanged lock.
func (a *app) printLock(r *host.LockReport, unchanged, next string) {
	for _, w := range r.Warnings {
		a.warn(w)
	}
	r.Path = shortPath(r.Path)
	switch {
	case a.JSON:
		a.stdout.JSON(r)
	case len(r.Changes) == 0:
		a.stdout.Linef("%s %s", r.Path, unchanged)
	default:
		a.stdout.Entry("wrote "+r.Path, r.Changes...)
		a.next(next, a.commandLine("verify"))
	}
}
