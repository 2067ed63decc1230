package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/logtree"
	"github.com/frockhost/frockhost/host"
)

func (a *app) logCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "log ID",
		Short: "Show what happened in a session",
		Long: `Log shows a session's calls, each with its hooks, its uses of bindings and its
nested calls, and an agent's runs, steps and replies. ID is a session's id, the
start of one, or "last" for the newest.

Times are in UTC. Long text is cut short, and --json prints it whole.`,
		Example: `  frockhost log last
  frockhost log last --follow --json`,
		Args:              operands("ID"),
		ValidArgsFunction: completeLast,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.showLog(cmd.Context(), args[0], follow) },
	}
	cmd.Flags().BoolVar(&follow, "follow", false, "print events as they come, until the session closes")
	return cmd
}

func (a *app) showLog(ctx context.Context, name string, follow bool) error {
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)
	session, err := a.findSession(ctx, state, name)
	if err != nil {
		return err
	}

	show := func(e host.LogEvent) { a.stdout.JSONLine(e) }
	if !a.json {
		newTree := logtree.New
		if follow {
			newTree = logtree.NewLive
		}
		tree := newTree(func(line string) { a.stdout.Linef("%s", line) })
		defer tree.Close()
		show = tree.Add
		a.stdout.Linef("%s", sessionLine(session))
	}
	for e, err := range state.Log(ctx, session.ID, &host.LogOptions{Follow: follow}) {
		if follow && ctx.Err() != nil {
			break // an interrupt is how a person stops following
		} else if err != nil {
			return err
		}
		if show(e); a.stdout.Err() != nil {
			break // the reader has left, and exit judges that
		}
	}
	return nil
}
