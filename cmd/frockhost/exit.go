package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
)

const (
	exitOK      = 0
	exitFailed  = 1 // exitFailed means that what the command checked or ran has failed.
	exitInvalid = 2 // exitInvalid means bad usage, or an unreadable or invalid composition.
)

// errReported makes a command exit with exitFailed and no further message, because it has already printed the
// cause.
var errReported = errors.New("failed")

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// exit prints the error that cmd ended with and chooses the exit code.
func (a *app) exit(ctx context.Context, cmd *cobra.Command, err error) int {
	code := a.explain(ctx, cmd, err)
	// A broken pipe is no failure, since a reader such as head may stop early. Any other error on standard
	// output is one.
	if err := a.stdout.Err(); err != nil && !errors.Is(err, syscall.EPIPE) {
		a.stderr.Linef("frockhost: the output is incomplete: %v", err)
		code = max(code, exitFailed)
	}
	return code
}

func (a *app) explain(ctx context.Context, cmd *cobra.Command, err error) int {
	var (
		usage   usageError
		mistake manage.UsageError
		invalid *composition.Error
		mount   *host.MountError
		client  *clientconfig.Error
	)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
		return exitFailed
	case ctx.Err() != nil:
		a.stderr.Linef("frockhost: interrupted")
		return exitFailed
	case errors.As(err, &usage), errors.As(err, &mistake):
		a.stderr.Block("frockhost: " + err.Error())
		if cmd.HasParent() {
			a.stderr.Linef("Usage: %s", cmd.UseLine())
		}
		a.stderr.Linef("For help, run: %s --help", cmd.CommandPath())
		return exitInvalid
	case errors.As(err, &invalid):
		// The message has no "frockhost:" prefix, so that editors can find the file and line at its start.
		a.stderr.Block(invalid.Error())
		return exitInvalid
	case errors.As(err, &client):
		a.stderr.Block(client.Error())
		return exitInvalid
	case errors.As(err, &mount):
		for _, f := range mount.Failures {
			a.stderr.Block(f.String())
		}
		return exitFailed
	default:
		a.stderr.Block("frockhost: " + err.Error())
		return exitFailed
	}
}
