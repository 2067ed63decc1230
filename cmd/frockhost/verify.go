package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/report"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

func (a *app) verifyCommand() *cobra.Command {
	var strict bool
	format := choice{value: "text", among: []string{"text", "json", "junit", "github"}}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the sources against the lock, as a CI job",
		Long: `Verify builds every package afresh, compares it with the lock, mounts it, and
makes the calls under "checks" on throw-away state. It reports every failure, and
never writes the lock.`,
		Example:           "  frockhost verify --strict\n  frockhost verify --format junit > frockhost.xml",
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json {
				if cmd.Flags().Changed("format") && format.value != "json" {
					return usagef("--json and --format %s ask for different output: drop one", format.value)
				}
				format.value = "json"
			}
			return a.verify(cmd.Context(), a.reportFormat(format.value), strict)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	format.addTo(cmd, "format", "the report's `format`")
	return cmd
}

func (a *app) reportFormat(name string) report.Format {
	switch name {
	case "json":
		return report.JSON{}
	case "junit":
		return report.JUnit{}
	case "github":
		return report.GitHub{Workspace: os.Getenv("GITHUB_WORKSPACE")}
	default:
		return report.Text{}
	}
}

func (a *app) verify(ctx context.Context, format report.Format, strict bool) error {
	file, err := composition.Load(a.file)
	if invalid, ok := errors.AsType[*composition.Error](err); ok {
		format.Invalid(a.stdout, invalid)
	}
	if err != nil {
		return err
	}
	r, err := host.Verify(ctx, a.file, a.hostOptions())
	if err != nil {
		return err
	}
	verdict := report.Verdict{Report: r, Strict: strict, File: a.file, Members: file.Members()}
	format.Print(a.stdout, verdict)
	if !verdict.Passed() {
		return errReported
	}
	return nil
}
