package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) failuresCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "failures",
		Short: "List the stored mount and hook failures",
		Long:  "Failures lists, oldest first, each hook that failed and each package that did not mount.",
		RunE:  a.withState(a.failures),
	}
}

func (a *app) failures(ctx context.Context, state *host.State) error {
	return printList(a, state.Failures(ctx), "No failures are stored.", a.printFailure)
}

func (a *app) printFailure(f host.StoredFailure) {
	head := fmt.Sprintf("%s %s (%s)", f.Time.Format(time.RFC3339), f.PackageID, cmp.Or(string(f.Event), string(f.Phase)))
	if generation, err := manifest.ParseDigest(f.GenerationID); err == nil {
		head += " in generation " + generation.Short()
	}
	a.stdout.Entry(head, append([]string{f.Message}, f.Diagnostics...)...)
}
