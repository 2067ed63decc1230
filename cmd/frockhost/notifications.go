package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) notificationsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "notifications",
		Short: "List the messages that packages have sent",
		Long:  "Notifications lists, oldest first, the last 200 messages of each package.",
		RunE:  a.withState(a.notifications),
	}
}

func (a *app) notifications(ctx context.Context, state *host.State) error {
	all, err := state.Notifications(ctx)
	if err != nil {
		return err
	}
	return printList(a, sequenceOf(all), "No notifications are stored.", func(n host.Notification) {
		a.stdout.Entry(fmt.Sprintf("%s %s in session %s", n.Time.Format(time.RFC3339), n.PackageID, n.SessionID), n.Text)
	})
}
