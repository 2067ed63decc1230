package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
)

func (a *app) updateCommand() *cobra.Command {
	var request manage.UpdateRequest
	cmd := &cobra.Command{
		Use:   "update [ID[@VERSION]...]",
		Short: "Move packages to newer versions, and show what changes",
		Long: `Update moves each package, or those that are named, to its newest release, shows
every change in its manifest, and pins it. A new major version is taken only when
it is named, as ID@VERSION, which can also go back. A branch or a tag such as
latest is followed, and a remote server's tools are read again.

Packages keep their data, schedules and grants, and are granted nothing new. One
that fails stays as it was. Update prints the command that takes it all back.`,
		Example: "  frockhost update --dry-run\n  frockhost update guard@2.0.0",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Packages = args
			return a.update(cmd.Context(), request)
		},
	}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show the changes, and make none")
	return cmd
}

func (a *app) update(ctx context.Context, request manage.UpdateRequest) error {
	if !a.JSON {
		request.Done = func(u manage.Updated) { a.printUpdated(u, request.DryRun) }
	}
	outcome, err := a.project(host.LoginOptions{}).Update(ctx, request)
	if outcome == nil {
		return err
	}
	has := func(status manage.UpdateStatus) bool {
		return slices.ContainsFunc(outcome.Packages, func(u manage.Updated) bool { return u.Status == status })
	}
	switch {
	case a.JSON:
		a.stdout.JSON(outcome)
	case outcome.Revert != "":
		a.stdout.Linef("To take this back: %s", a.revertLine(outcome.Revert))
		a.next("commit the changes, and check them as CI will", a.commandLine("verify"))
	case has(manage.Moved):
		a.next("make these changes", a.commandLine(append([]string{"update"}, request.Packages...)...))
	case len(outcome.Packages) == 0 && err == nil:
		a.stderr.Linef("%s lists no packages.", a.File)
	}
	if err == nil && has(manage.Failed) {
		return errReported
	}
	return err
}

// revertLine returns the command that reverts to id, which only this command's state folder knows.
func (a *app) revertLine(id string) string {
	if a.StateDir != "" {
		return a.commandLine("--state", a.StateDir, "revert", id)
	}
	return a.commandLine("revert", id)
}

func (a *app) printUpdated(u manage.Updated, dryRun bool) {
	switch u.Status {
	case manage.Moved:
		verb, versions := "updated", fmt.Sprintf("from %s to %s", u.From, u.To)
		if dryRun {
			verb = "would update"
		}
		if u.From == u.To {
			versions = "at " + u.To
		}
		a.stdout.Entry(fmt.Sprintf("%s %s %s", verb, u.ID, versions), u.Changes...)
	case manage.Current:
		a.stdout.Linef("%s %s is up to date", u.ID, u.From)
	case manage.Left:
		a.stdout.Linef("%s is left: %s", u.ID, u.Reason)
	case manage.Failed:
		a.stderr.Entry(u.ID+" is not updated:", u.Reason)
	}
	if len(u.NewPermissions) > 0 {
		a.warn(host.Warning{Package: u.ID, Message: "the new version asks for more, and an update grants nothing: " + join(u.NewPermissions)})
	}
	for _, w := range u.Warnings {
		a.warn(w)
	}
	if u.Held != "" {
		a.stdout.Linef("%s %s is a new major version; to take it: %s", u.ID, u.Held, a.commandLine("update", u.ID+"@"+u.Held))
	}
}
