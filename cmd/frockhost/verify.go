package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

func (a *app) verifyCommand() *cobra.Command {
	var strict bool
	format := cli.Choice{Value: "text", Among: []string{"text", "json", "junit", "github"}}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the sources against the lock, as a CI job",
		Long: `Verify builds every package afresh, compares it with the lock, mounts it, and
makes the calls under "checks" on throw-away state. It reports every failure, and
never writes the lock.`,
		Example: "  frockhost verify --strict\n  frockhost verify --format junit > frockhost.xml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.JSON {
				if cmd.Flags().Changed("format") && format.Value != "json" {
					return usagef("--json and --format %s ask for different output: drop one", format.Value)
				}
				format.Value = "json"
			}
			return a.verify(cmd.Context(), formatNamed(format.Value), strict)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	format.AddTo(cmd, "format", "the report's `format`")
	return cmd
}

func formatNamed(name string) reportFormat {
	switch name {
	case "json":
		return jsonFormat{}
	case "junit":
		return junitFormat{}
	case "github":
		return githubFormat{Workspace: os.Getenv("GITHUB_WORKSPACE")}
	default:
		return textFormat{}
	}
}

func (a *app) verify(ctx context.Context, format reportFormat, strict bool) error {
	file, err := composition.Load(a.File)
	if invalid, ok := errors.AsType[*composition.Error](err); ok {
		format.Invalid(a.stdout, invalid)
	}
	if err != nil {
		return err
	}
	r, err := host.Verify(ctx, a.File, a.hostOptions())
	if err != nil {
		return err
	}
	v := verdict{Report: r, Strict: strict, File: a.File, Members: file.Members()}
	format.Print(a.stdout, v)
	if !v.Passed() {
		return errReported
	}
	return nil
}
