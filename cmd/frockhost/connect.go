package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/migrate"
	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/clientconfig"
)

// clientChoice returns the choice among the clients that connect takes.
func clientChoice() (name cli.Choice) {
	for _, client := range clientconfig.Clients() {
		name.Among = append(name.Among, client.Name)
	}
	name.Among = append(name.Among, clientconfig.DesktopName)
	return name
}

func (a *app) connectCommand() *cobra.Command {
	name := clientChoice()
	return &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Put frockhost in an MCP client's configuration",
		Long: `Connect adds frockhost to the project's configuration of CLIENT, which is one of
` + name.List() + `.
It takes out the entries that have been imported, and names those that still run
unconfined. All else in the file stays as it is, and a backup goes in the state
folder. Claude Desktop has no projects, so for it connect prints what to change.

Run it again after you add a secret, so that the client passes its variable on.`,
		Args:      operands("CLIENT"),
		ValidArgs: name.Among,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := name.Set(args[0]); err != nil {
				return usagef("unknown client %q: %v", args[0], err)
			}
			project, err := migrate.NewProject(a.project(host.LoginOptions{}))
			if err != nil {
				return err
			}
			if name.Value == clientconfig.DesktopName {
				return a.connectDesktop(project)
			}
			client := clientconfig.Clients()[slices.Index(name.Among, name.Value)]
			connection, err := project.Connect(cmd.Context(), client)
			if err != nil {
				return err
			}
			if _, err := exec.LookPath("frockhost"); err != nil {
				connection.Notes = append(connection.Notes, "frockhost is not on your PATH, where the client will look for it")
			}
			a.printConnection(client, connection)
			return nil
		},
	}
}

func (a *app) printConnection(client *clientconfig.Client, c *migrate.Connection) {
	if a.JSON {
		c.Written, c.Backups, c.Removed = orEmpty(c.Written), orEmpty(c.Backups), orEmpty(c.Removed)
		c.Unconfined, c.Unset, c.Notes = orEmpty(c.Unconfined), orEmpty(c.Unset), orEmpty(c.Notes)
		a.stdout.JSON(c)
		return
	}
	if len(c.Written) == 0 {
		a.stdout.Linef("%s starts frockhost already", shortPath(c.File))
	}
	a.wrote(c.Written)
	a.printRemovals("took out %s, which is the package %s", c.Removed)
	var backups []string
	for _, path := range c.Backups {
		backups = append(backups, shortPath(path))
		a.stdout.Linef("kept a backup as %s", shortPath(path))
	}
	a.printHoldouts(c.Unconfined)
	for _, v := range c.Unset {
		v.Input, v.EnvFile = "", "" // This client supplies neither.
		a.stdout.Linef("%s. Until then, its server does not start", adviceToSet(v, strings.Join(backups, " or ")))
	}
	for _, note := range c.Notes {
		a.stdout.Linef("note: %s", note)
	}
	if len(c.Written) > 0 {
		a.stderr.Linef("Next, restart %s, and allow the server %q if it asks.", client.Title, c.Entry)
	}
}

// printRemovals prints each entry's name and its package's id in format, and what the package does not have of it.
func (a *app) printRemovals(format string, removals []migrate.Removal) {
	var lacking []shortfall
	for _, r := range removals {
		a.stdout.Entry(fmt.Sprintf(format, r.Name, r.ID), r.Notes...)
		lacking = append(lacking, shortfall{r.ID, r.Lack})
	}
	a.printRemedies(lacking)
}

func (a *app) printHoldouts(holdouts []migrate.Holdout) {
	for _, h := range holdouts {
		a.stdout.Linef("%s, in %s, still runs unconfined: %s", h.Name, shortPath(h.File), h.Reason)
	}
}
