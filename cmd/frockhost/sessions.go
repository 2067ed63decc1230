package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) sessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "sessions",
		Short:             "List the logged sessions",
		Long:              "Sessions lists, oldest first, each call and each MCP connection that has a log.",
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.sessions(cmd.Context()) },
	}
}

func (a *app) sessions(ctx context.Context) error {
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)

	none := true
	for s, err := range state.Sessions(ctx) {
		if err != nil {
			return err
		}
		none = false
		if a.json {
			a.stdout.JSONLine(s)
		} else {
			a.stdout.Linef("%s", sessionLine(s))
		}
	}
	if none && !a.json {
		a.stderr.Linef("No sessions are stored.")
	}
	return nil
}

func sessionLine(s host.StoredSession) string {
	line := fmt.Sprintf("%-12s  %s  %-4s  %s", s.ID, s.Created.Format(time.RFC3339), s.Kind, countOf(s.Events, "event"))
	if s.Open {
		line += ", open"
	}
	return line
}

func countOf[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
