package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/version"
)

// An app is one invocation: what its commands share.
type app struct {
	cli.Settings

	stdin  *os.File
	stdout *cli.Stream // results
	stderr *cli.Stream // everything else

	onInterrupt atomic.Pointer[context.CancelFunc] // see catchInterrupt
	onTerminate atomic.Pointer[context.CancelFunc]
}

func newApp() *app {
	return &app{stdin: os.Stdin, stdout: cli.NewStream(os.Stdout), stderr: cli.NewStream(os.Stderr)}
}

// run runs the command that args name and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)

	// Cobra's own errors have no type. They are those that come before RunE.
	started := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return a.exit(ctx, cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "frockhost",
		Short: "Run an agent's plugins without trusting them",
		Long: `frockhost runs an AI agent's plugins without trusting them: pinned by a lock,
confined, and behind policy and hooks.

To begin, in an empty folder: frockhost init`,
		Version:           version.Host,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.Resolve(cmd) },
	}
	root.SetVersionTemplate(currentVersion().String() + "\n")
	a.AddFlags(root)
	root.AddCommand(a.commands()...)
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

func (a *app) hostOptions() *host.Options { return a.HostOptions(a.stderr) }

// withRun mounts the composition, begins a run for use, and disposes of both.
func (a *app) withRun(ctx context.Context, opts *host.Options, runOpts *host.RunOptions, use func(*host.Host, *host.Run) error) error {
	h, err := host.Open(ctx, a.File, opts)
	if err != nil {
		return err
	}
	defer a.close(h)
	run, err := h.Begin(ctx, runOpts)
	if err != nil {
		return err
	}
	defer a.close(run)
	return use(h, run)
}

// openState opens the state folder for a command that only reads it.
func (a *app) openState() (*host.State, error) {
	if err := a.checkFolder(); err != nil {
		return nil, err
	}
	return host.OpenState(a.File, a.hostOptions())
}

// withState returns the RunE of a command that has no operands and needs only the state folder.
func (a *app) withState(use func(context.Context, *host.State) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		state, err := a.openState()
		if err != nil {
			return err
		}
		defer a.close(state)
		return use(cmd.Context(), state)
	}
}

// checkFolder lets a command use the state of a broken composition, which is when
// its history matters most. But with no composition and no --state, the user is
// in the wrong folder.
func (a *app) checkFolder() error {
	if a.StateDir == "" {
		if _, err := composition.Load(a.File); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// close disposes of c. Trouble with that does not undo what a command did, so
// it is printed and leaves the exit code alone.
func (a *app) close(c io.Closer) {
	if err := c.Close(); err != nil {
		a.warn(host.Warning{Message: "while shutting down: " + err.Error()})
	}
}
