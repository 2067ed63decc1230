package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) schedulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedules",
		Short: "List or cancel the calls that packages have scheduled",
		Long:  "Schedules lists the pending calls, the soonest first. They are made while serve runs.",
		RunE:  a.withState(a.schedules),
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "cancel ID",
		Short: "Cancel a scheduled call",
		Args:  operands("ID"),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.cancelSchedule(cmd.Context(), args[0]) },
	})
	return cmd
}

func (a *app) schedules(ctx context.Context, state *host.State) error {
	all, err := state.Schedules(ctx)
	if err != nil {
		return err
	}
	err = printList(a, sequenceOf(all), "No calls are scheduled.", a.printSchedule)
	if len(all) > 0 && time.Since(all[0].Next) > time.Minute {
		a.next("to make the calls that are overdue", a.commandLine("serve"))
	}
	return err
}

func (a *app) printSchedule(s host.Schedule) {
	recurs := "once"
	if s.Every > 0 {
		recurs = "every " + s.Every.String()
	} else if s.Cron != "" {
		recurs = "cron " + s.Cron
	}
	a.stdout.Entry(fmt.Sprintf("%s %s %s (%s)", s.ID, s.Next.Format(time.RFC3339), s.PackageID, recurs), s.Tool+" "+string(s.Arguments))
}

func (a *app) cancelSchedule(ctx context.Context, id string) error {
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)

	switch err := state.CancelSchedule(ctx, id); {
	case errors.Is(err, host.ErrNoSchedule):
		return fmt.Errorf("%w. To list those that are pending, run: %s", err, a.commandLine("schedules"))
	case err != nil:
		return err
	case a.JSON:
		a.stdout.JSON(struct {
			Cancelled string `json:"cancelled"`
		}{id})
	default:
		a.stdout.Linef("cancelled %s", id)
	}
	return nil
}
