package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/logview"
	"github.com/frockhost/frockhost/host"
)

func (a *app) logCommand() *cobra.Command {
	var (
		follow bool
		page   string
	)
	cmd := &cobra.Command{
		Use:   "log ID",
		Short: "Show what happened in a session",
		Long: `Log shows a session's calls, each with its hooks, its uses of bindings and its
nested calls, and an agent's runs, steps, replies, milestones and sub-agents.
ID is a session's id, the start of one, or "last" for the newest that is not a
sub-agent's.

Times are in UTC. Long text is cut short, and --json prints it whole.`,
		Example: `  frockhost log last
  frockhost log last --follow --json
  frockhost log last --html run.html`,
		Args:              operands("ID"),
		ValidArgsFunction: completeLast,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("html") && page == "" {
				return usagef("--html needs the name of a file to write, such as run.html")
			} else if page != "" && follow {
				return usagef("--html writes the log as it stands, so it cannot be used with --follow")
			}
			return a.showLog(cmd.Context(), args[0], follow, page)
		},
	}
	cmd.Flags().BoolVar(&follow, "follow", false, "print events as they come, until the session closes")
	cmd.Flags().StringVar(&page, "html", "", "write a timeline to `FILE`, as one self-contained page")
	return cmd
}

func (a *app) showLog(ctx context.Context, name string, follow bool, page string) error {
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)
	session, err := a.findSession(ctx, state, name)
	if err != nil {
		return err
	}

	source := func(id string) iter.Seq2[host.LogEvent, error] { return state.Log(ctx, id, nil) }
	if page != "" {
		return a.writeTimeline(ctx, page, session, source)
	}

	show := func(e host.LogEvent) { a.stdout.JSONLine(e) }
	if !a.JSON {
		emit := func(line string) { a.stdout.Linef("%s", line) }
		tree := logview.NewWithSubagents(emit, source)
		if follow {
			tree = logview.NewLive(emit)
		}
		defer tree.Close()
		show = tree.Add
		a.stdout.Linef("%s", sessionLine(session))
	}
	for e, err := range state.Log(ctx, session.ID, &host.LogOptions{Follow: follow}) {
		if follow && ctx.Err() != nil {
			break // Ctrl-C is the usual way to stop --follow, and is no failure.
		} else if err != nil {
			return err
		}
		show(e)
		if a.stdout.Err() != nil {
			break // Standard output is closed. app.exit decides whether that is a failure.
		}
	}
	return nil
}

func (a *app) writeTimeline(ctx context.Context, path string, session host.StoredSession, source logview.Source) error {
	var page bytes.Buffer
	if err := logview.WriteTimeline(&page, session, source); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err // After an interrupt the page may lack sub-agents' logs, so it is not written.
	}
	if old, err := os.Stat(path); err == nil && old.Mode().IsRegular() && old.Size() > 0 {
		if content, _ := os.ReadFile(path); !bytes.HasPrefix(content, []byte("<!doctype html>")) || !bytes.Contains(content, []byte(" · frockhost</title>")) {
			return usagef("--html: %s exists and is no timeline; name another file", path)
		}
	}
	// The page shows the log's private content, so only its owner may read the file.
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return fmt.Errorf("write the timeline: %w", err)
	}
	a.wrote([]string{path})
	return nil
}
