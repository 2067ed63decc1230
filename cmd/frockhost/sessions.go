package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/journal"
)

func (a *app) sessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sessions",
		Short: "List the logged sessions",
		Long:  "Sessions lists, oldest first, each conversation, sub-agent, call and MCP connection that has a log.",
		RunE:  a.withState(a.sessions),
	}
}

func (a *app) sessions(ctx context.Context, state *host.State) error {
	none := true
	for s, err := range state.Sessions(ctx) {
		if err != nil {
			return err
		}
		none = false
		run, err := lastRun(ctx, state, s)
		switch {
		case err != nil:
			return err
		case a.JSON:
			a.stdout.JSONLine(struct {
				host.StoredSession
				LastRun string `json:"lastRun,omitempty"`
			}{s, run})
		case run == "":
			a.stdout.Linef("%s", sessionLine(s))
		// A sub-agent's session is not given a resume command to run, because it is resumed with its parent.
		case run == runCutOff && s.Parent == "" && !s.LostEvents:
			a.stdout.Linef("%s, cut off; to finish it: %s", sessionLine(s), a.commandLine("resume", s.ID))
		case run == runCutOff:
			a.stdout.Linef("%s, cut off", sessionLine(s))
		default:
			a.stdout.Linef("%s, %s", sessionLine(s), run)
		}
	}
	if none && !a.JSON {
		a.stderr.Linef("No sessions are stored.")
	}
	return nil
}

const (
	agentKind   = "agent"
	lastSession = "last"

	// runGoing and runCutOff are shown in place of the end reason of a run that has not ended.
	runGoing  = "running"
	runCutOff = "cut_off"
)

// lastRun returns how the last run of an agent's or sub-agent's session ended. It returns "" for any other kind
// of session.
func lastRun(ctx context.Context, state *host.State, s host.StoredSession) (string, error) {
	if s.Kind != agentKind && s.Parent == "" {
		return "", nil
	}
	unended := runCutOff
	if s.Open {
		unended = runGoing
	}
	// Only a few late events of cancelled calls can follow a run's end, so reading the end of the log is enough.
	const tail = 16
	run := unended
	for e, err := range state.Log(ctx, s.ID, &host.LogOptions{After: max(s.Events, tail) - tail}) {
		switch kind := journal.Kind(e.Kind); {
		case err != nil:
			return "", err
		case kind == journal.KindRunStarted:
			run = unended
		case kind == journal.KindRunTerminal:
			if end, err := journal.Decode[journal.RunTerminal](journal.Event{Data: e.Data}); err == nil {
				run = end.Reason
			}
		}
	}
	return run, nil
}

func (a *app) findSession(ctx context.Context, state *host.State, name string) (host.StoredSession, error) {
	s, err := state.FindSession(ctx, name)
	if errors.Is(err, host.ErrNoSession) {
		err = fmt.Errorf("%w. To list them, run: %s", err, a.commandLine("sessions"))
	}
	return s, err
}

// findAgentSession returns the id of the session that name stands for. Here "last" means the newest session of
// the agent, not the newest of any kind.
func (a *app) findAgentSession(ctx context.Context, name string) (id string, err error) {
	state, err := a.openState()
	if err != nil {
		return "", err
	}
	defer a.close(state)
	if name != lastSession {
		s, err := a.findSession(ctx, state, name)
		return s.ID, err
	}
	for s, err := range state.Sessions(ctx) {
		if err != nil {
			return "", err
		} else if s.Kind == agentKind {
			id = s.ID
		}
	}
	if id == "" {
		return "", fmt.Errorf("the agent has no session yet. To begin one, run: %s", a.commandLine("run"))
	}
	return id, nil
}

var completeLast = cobra.FixedCompletions([]cobra.Completion{lastSession}, cobra.ShellCompDirectiveNoFileComp)

func sessionLine(s host.StoredSession) string {
	line := fmt.Sprintf("%-12s  %s  %-4s  %s", s.ID, s.Created.Format(time.RFC3339), s.Kind, countOf(s.Events, "event"))
	if s.Parent != "" {
		line += ", child of " + s.Parent
	}
	if s.Open {
		line += ", open"
	}
	if s.LostEvents {
		line += ", may have lost events"
	}
	return line
}

func countOf[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
