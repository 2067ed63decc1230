package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say what the sandbox enforces",
		Long: `Doctor checks the sandbox, the temporary folder, the composition, its lock, Go, its
servers and secrets, the model's settings, the state folder and the last start. It
builds nothing, runs no plugin, sends nothing and prints no secret.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context()) },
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
		for _, f := range r.Findings {
			status := string(f.Status)
			if f.Status == statusFail {
				status = strings.ToUpper(status)
			}
			a.stdout.Entry(fmt.Sprintf("%-4s %s: %s", status, f.Name, f.Message), f.Diagnostics...)
		}
	}
	if invalid == nil && !r.OK {
		return errReported
	}
	return invalid
}
