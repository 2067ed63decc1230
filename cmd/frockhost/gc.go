package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) gcCommand() *cobra.Command {
	var opts host.GCOptions
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove from the state folder what nothing needs",
		Long: `Gc removes built and fetched packages that neither the lock, a running host, the
last good generation nor an unfinished session needs. It is safe beside a running
host.

Sessions, failures and the private homes of commands stay unless --older-than is
given. What a package has stored stays, with a server's home, unless --dropped is
given and the project no longer lists it. The worktrees of sub-agents always stay.

A session that was cut off in a run, or in a call that may have had effects, stays
unless --unfinished is given too.`,
		Example: `  frockhost gc
  frockhost gc --older-than 30d --dry-run
  frockhost gc --dropped --dry-run`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.gc(cmd.Context(), &opts) },
	}
	cmd.Flags().Var((*age)(&opts.OlderThan), "older-than", "also remove sessions, failures and commands' homes older than this, such as 30d or 12h")
	cmd.Flags().BoolVar(&opts.Unfinished, "unfinished", false, "with --older-than, also remove sessions that were cut off in a run or in a call with effects")
	cmd.Flags().BoolVar(&opts.Dropped, "dropped", false, "also remove the store, homes, schedules and notifications of packages that are no longer listed")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be removed, and remove nothing")
	return cmd
}

func (a *app) gc(ctx context.Context, opts *host.GCOptions) error {
	if opts.Unfinished && opts.OlderThan == 0 {
		return usagef("--unfinished needs --older-than, such as --older-than 30d")
	}
	state, err := a.openState()
	if err != nil {
		return err
	}
	defer a.close(state)
	report, err := state.GC(ctx, opts)
	if err != nil {
		return err
	}
	if a.JSON {
		a.stdout.JSON(report)
		return nil
	}
	verb := "removed"
	if opts.DryRun {
		verb = "would remove"
	}
	a.stdout.Linef("%s %s (%.1f MiB), %s, %s and %s", verb, countOf(len(report.Blobs), "blob"), float64(report.Bytes)/(1<<20),
		countOf(len(report.Sessions), "session"), countOf(report.Failures, "failure"), countOf(report.Locks, "stale lock"))
	if report.Trees > 0 {
		a.stdout.Linef("%s %s", verb, countOf(report.Trees, "unpacked server"))
	}
	if report.Commits > 0 {
		a.stdout.Linef("%s %s", verb, countOf(report.Commits, "fetched commit"))
	}
	if report.Homes > 0 {
		a.stdout.Linef("%s %s", verb, countOf(report.Homes, "command home"))
	}
	if n := len(report.Placeholders); n > 0 {
		a.stdout.Entry(verb+" "+countOf(n, "link")+" that frockhost 0.1.0 left", report.Placeholders...)
	}
	for _, p := range report.Dropped {
		switch {
		case p.InUse:
			a.stdout.Linef("kept the data of %s from %s, which a host still runs", p.ID, p.Source)
		case p.MovedTo != "":
			a.stdout.Linef("kept the data of %s from %s, which may have moved to %s; lock the composition that lists that, and answer any offer to adopt", p.ID, p.Source, p.MovedTo)
		default:
			a.stdout.Linef("%s the data of %s from %s", verb, p.ID, p.Source)
		}
	}
	if n := len(report.Worktrees); n > 0 {
		a.stdout.Entry("kept "+countOf(n, "worktree")+" with unfinished work", report.Worktrees...)
	}
	if n := len(report.Unfinished); n > 0 {
		a.stdout.Linef("kept %s cut off in a run or a call with effects; to remove old ones, use --older-than with --unfinished", countOf(n, "session"))
	}
	return nil
}

// An age is a flag's value that is a duration. It also accepts whole days, such as 30d.
type age time.Duration

func (*age) Type() string { return "age" }

func (g *age) String() string {
	if *g == 0 {
		return ""
	}
	return time.Duration(*g).String()
}

func (g *age) Set(value string) error {
	d, err := time.ParseDuration(value)
	if count, inDays := strings.CutSuffix(value, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return errors.New("give a positive age, such as 30d, 12h or 1s")
	}
	*g = age(d)
	return nil
}
