package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) generationsCommand() *cobra.Command {
	var quarantined string
	cmd := &cobra.Command{
		Use:   "generations",
		Short: "List the generations that have been mounted or tried",
		Long: `Generations lists, oldest first, each pairing of the composition with code that a
host has tried to mount, and how it fared.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.openState()
			if err != nil {
				return err
			}
			defer a.close(state)
			if cmd.Flags().Changed("clear") {
				return a.clearQuarantine(cmd.Context(), state, quarantined)
			}
			return a.listGenerations(cmd.Context(), state)
		},
	}
	cmd.Flags().StringVar(&quarantined, "clear", "", "lift the quarantine of the generation whose id begins with `ID`")
	return cmd
}

func (a *app) listGenerations(ctx context.Context, state *host.State) error {
	none := true
	for g, err := range state.Generations(ctx) {
		if err != nil {
			return err
		}
		none = false
		if a.JSON {
			a.stdout.JSONLine(g)
			continue
		}
		head := fmt.Sprintf("%s %-11s %s by %s", manifest.Digest(g.ID).Short(), g.Status, g.Time.Format(time.RFC3339), g.Origin)
		if g.Parent != "" {
			head += ", after " + manifest.Digest(g.Parent).Short()
		}
		var details []string
		if len(g.Packages) > 0 {
			details = append(details, strings.Join(g.Packages, ", "))
		}
		if g.Failures > 0 {
			details = append(details, fmt.Sprintf("failures in a row: %d", g.Failures))
		}
		a.stdout.Entry(head, details...)
	}
	if none && !a.JSON {
		a.stderr.Linef("No generations are stored.")
	}
	return nil
}

func (a *app) clearQuarantine(ctx context.Context, state *host.State, id string) error {
	cleared, err := state.ClearQuarantine(ctx, id)
	switch {
	case err != nil:
		return err
	case a.JSON:
		a.stdout.JSON(struct {
			Cleared bool `json:"cleared"`
		}{cleared})
	case cleared:
		a.stdout.Linef("cleared %s: the next start or reload tries it again", id)
	default:
		a.stdout.Linef("%s is not quarantined", id)
	}
	return nil
}
