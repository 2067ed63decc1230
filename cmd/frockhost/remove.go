package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
)

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove ID",
		Short: "Take a package out of the composition and the lock",
		Long: `Remove takes the package with this id out of the composition and the lock. Its
source may stand for the id. The package need not work, or even exist. One that
another package depends on is refused.

Its folder and its data stay, and adding it again brings the data back.
To delete the data, run "frockhost gc --dropped" afterwards.`,
		Example:           "  frockhost remove filesystem\n  frockhost remove ./plugins/old",
		Args:              operands("ID"),
		ValidArgsFunction: a.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.project(host.LoginOptions{}).Remove(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			a.printRemoved(r)
			return nil
		},
	}
}

// completeID completes a command's one operand with the ids of the composition's packages.
func (a *app) completeID(_ *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, id := range (manage.Project{File: a.File}).IDs() {
			if strings.HasPrefix(id, typed) {
				ids = append(ids, id)
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) printRemoved(r *manage.Removal) {
	for _, w := range r.Warnings {
		a.warn(w)
	}
	r.Folder = shortPath(r.Folder)
	if a.JSON {
		r.Changes, r.UnusedSecrets, r.Warnings = orEmpty(r.Changes), orEmpty(r.UnusedSecrets), orEmpty(r.Warnings)
		a.stdout.JSON(r)
		return
	}
	a.stdout.Entry("removed "+r.ID+" from "+a.File, r.Changes...)
	switch {
	case r.IsServerFolder:
		a.stdout.Linef("kept the folder %s; delete it, or to list it again: %s", r.Folder, a.commandLine("add", r.Folder))
	case r.Folder != "":
		a.stdout.Linef("kept the folder %s", r.Folder)
	}
	for _, name := range r.UnusedSecrets {
		a.stdout.Linef("kept the declaration of the secret %s, which nothing uses now, so that its value stays masked", name)
	}
	if r.IsRemote {
		a.stdout.Linef("kept any login; to delete it: %s", a.commandLine("logout", r.ID))
	}
	a.stdout.Linef("kept any data that it has stored; to delete it: %s", a.commandLine("gc", "--dropped"))
}
