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
	}
	cmd.RunE = a.withState(func(ctx context.Context, state *host.State) error {
		if cmd.Flags().Changed("clear") {
			return a.clearQuarantine(ctx, state, quarantined)
		}
		return printList(a, state.Generations(ctx), "No generations are stored.", a.printGeneration)
	})
	cmd.Flags().StringVar(&quarantined, "clear", "", "lift the quarantine of the generation whose id begins with `ID`")
	return cmd
}

func (a *app) printGeneration(g host.Generation) {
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
