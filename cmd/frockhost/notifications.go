package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) notificationsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "notifications",
		Short:             "List the messages that packages have sent",
		Long:              "Notifications lists, oldest first, the last 200 messages of each package.",
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.notifications(cmd.Context()) },
	}
}

func (a *app) notifications(ctx context.Context) error {
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)

	all, err := state.Notifications(ctx)
	if err != nil {
		return err
	}
	for _, n := range all {
		if a.json {
			a.stdout.JSONLine(n)
		} else {
			a.stdout.Entry(fmt.Sprintf("%s %s in session %s", n.Time.Format(time.RFC3339), n.PackageID, n.SessionID), n.Text)
		}
	}
	if len(all) == 0 && !a.json {
		a.stderr.Linef("No notifications are stored.")
	}
	return nil
}
