package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [ID]",
		Short: "Check this machine, or what a package lacks",
		Long: `Doctor checks the sandbox, the temporary folder, the composition, its lock, Go, its
servers and secrets, the model's settings, the state folder and the last start.

With an ID it checks that package alone. It lists the hosts and folders that the
package has been refused lately, and prints the lines that would grant them.

It builds nothing, runs no plugin, sends nothing and prints no secret.`,
		Args: operands("[ID]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return a.doctorPackage(cmd.Context(), args[0])
			}
			return a.doctor(cmd.Context())
		},
	}
}

func (a *app) doctor(ctx context.Context) error {
	r, invalid := examine(ctx, a.File, a.hostOptions())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if a.JSON {
		a.stdout.JSON(struct {
			versionInfo
			doctorReport
		}{currentVersion(), r})
	} else {
		a.stdout.Linef("%s", currentVersion())
		a.printFindings(r.Findings)
	}
	if invalid == nil && !r.OK {
		return errReported
	}
	return invalid
}

func (a *app) printFindings(findings []finding) {
	for _, f := range findings {
		status := string(f.Status)
		if f.Status == statusFail {
			status = strings.ToUpper(status)
		}
		a.stdout.Entry(fmt.Sprintf("%-4s %s: %s", status, f.Name, f.Message), f.Diagnostics...)
	}
}
