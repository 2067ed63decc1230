package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) fetchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fetch",
		Short: "Get all that the lock pins and this machine lacks",
		Long: `Fetch downloads, installs or builds the code that the lock pins, checks it, and
runs none of it. Afterwards other commands work with --offline. They fetch what
they lack by themselves, so this one is for an image build or a CI cache.`,
		Example: "  frockhost fetch && frockhost verify --offline",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.fetch(cmd.Context()) },
	}
}

func (a *app) fetch(ctx context.Context) error {
	r, err := host.Fetch(ctx, a.File, a.hostOptions())
	if err != nil {
		return err
	}
	for _, w := range r.Warnings {
		a.warn(w)
	}
	if a.JSON {
		a.stdout.JSON(r)
		return nil
	}
	for _, p := range r.Packages {
		a.stdout.Linef("ready %s %s (%s)", p.ID, p.Version, p.Source)
	}
	return nil
}
