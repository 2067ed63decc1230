package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
)

func (a *app) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Check or repair the state folder's database",
		RunE:  func(*cobra.Command, []string) error { return usagef("missing check or repair") },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "check",
		Short: "Look for damage in the database",
		Long: `Check reads the whole database, and fails if any of it is damaged or if a write
that was acknowledged is missing. It is safe beside a running host.`,
		RunE: a.withState(a.checkState),
	}, &cobra.Command{
		Use:   "repair",
		Short: "Save what is readable of a damaged database",
		Long: `Repair builds a new database from all that can still be read, keeps the damaged
one beside it, and lists what may be lost. A session that may have lost events
is closed for good, and a scheduled call that may have been made is skipped.

End every host that uses the state folder first. If repair is interrupted, run it
again. It does nothing to a database that is whole.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.repairState(cmd.Context()) },
	})
	return cmd
}

func (a *app) checkState(ctx context.Context, state *host.State) error {
	damage, err := state.Check(ctx)
	if err != nil {
		return err
	}
	if a.JSON {
		a.stdout.JSON(struct {
			OK     bool          `json:"ok"`
			Damage []host.Damage `json:"damage"`
		}{len(damage) == 0, damage})
	} else {
		a.printDamage(damage)
	}
	if len(damage) == 0 {
		return nil
	}
	a.next("to save what is readable", a.stateCommandLine("state", "repair"))
	return errReported
}

// stateCommandLine is like [app.commandLine], and also passes on the --state flag.
func (a *app) stateCommandLine(args ...string) string {
	if a.StateDir != "" {
		args = append(args, "--state", a.StateDir)
	}
	return a.commandLine(args...)
}

func (a *app) printDamage(damage []host.Damage) {
	if len(damage) == 0 {
		a.stdout.Linef("no damage found")
	}
	for _, d := range damage {
		a.stdout.Linef("damaged: %s", d)
	}
}

func (a *app) repairState(ctx context.Context) error {
	if err := a.checkFolder(); err != nil {
		return err
	}
	report, err := host.RepairState(ctx, a.File, a.hostOptions())
	if err != nil {
		return err
	}
	if a.JSON {
		a.stdout.JSON(report)
		return nil
	}
	a.printDamage(report.Damage)
	if report.IndexCopy != "" {
		a.stdout.Linef("the index of whose data is whose will be made again from the database; the damaged one is kept in %s", shortPath(report.IndexCopy))
		a.stdout.Linef("it forgets earlier moves and adoptions, so check each project's data, and see: frockhost adopt")
	}
	switch {
	case report.Copy != "":
		a.printLoss(report)
		a.stdout.Linef("repaired; the damaged database is kept in %s", shortPath(report.Copy))
	case len(report.Damage) > 0 && report.IndexCopy == "":
		a.stdout.Linef("repaired; nothing is lost")
	}
	return nil
}

func (a *app) printLoss(r *host.RepairReport) {
	switch {
	case r.LostAnywhere:
		a.stdout.Linef("some writes may be lost, and nothing tells what they wrote")
	case len(r.LostRanges) == 0:
		a.stdout.Linef("nothing is lost")
	}
	for _, keys := range r.LostRanges {
		to := "the end"
		if keys.To != "" {
			to = fmt.Sprintf("%.80q", strings.TrimSuffix(keys.To, "\x00"))
		}
		a.stdout.Linef("records from %.80q to %s may be lost", strings.TrimSuffix(keys.From, "\x00"), to)
	}
	if len(r.Sessions) > 0 {
		a.stdout.Entry("closed "+countOf(len(r.Sessions), "session")+" that may have lost events", closedLines(r.Sessions)...)
	}
	for _, s := range r.Schedules {
		call := fmt.Sprintf("schedule %s (%s of %s, due %s)", s.ID, s.Tool, s.PackageID, s.Due.Format(time.RFC3339))
		if s.Skipped {
			a.stdout.Linef("skipped one call of %s, which may have been made", call)
		} else {
			a.stdout.Linef("kept %s, which may have been cancelled", call)
		}
	}
	for _, id := range r.Packages {
		a.stdout.Linef("what package %s has stored may be incomplete or out of date", id)
	}
}

// closedLines describes the sessions that a repair has closed. It names the agent's sessions and those known to
// lack events. The rest are only counted, since single calls and connections are many and nobody continues them.
func closedLines(sessions []host.ClosedSession) (lines []string) {
	for _, s := range sessions {
		if s.MissingEvents > 0 {
			lines = append(lines, fmt.Sprintf("%s  %s, lacks at least %s", s.ID, s.Kind, countOf(s.MissingEvents, "event")))
		} else if s.Kind == agentKind {
			lines = append(lines, s.ID+"  "+s.Kind)
		}
	}
	if rest := len(sessions) - len(lines); rest > 0 {
		lines = append(lines, countOf(rest, "session")+" of calls, connections or sub-agents, which frockhost sessions marks")
	}
	return lines
}
