package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/console"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/version"
)

// An app is one invocation: what its commands share.
type app struct {
	settings

	stdin  *os.File
	stdout *console.Stream // results
	stderr *console.Stream // everything else

	onInterrupt atomic.Pointer[context.CancelFunc] // see catchInterrupt
	onTerminate atomic.Pointer[context.CancelFunc]
}

func newApp() *app {
	return &app{stdin: os.Stdin, stdout: console.New(os.Stdout), stderr: console.New(os.Stderr)}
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
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.resolve(cmd) },
	}
	root.SetVersionTemplate(currentVersion().String() + "\n")
	a.addFlags(root)
	root.AddCommand(a.commands()...)
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

// withRun mounts the composition, begins a run for use, and disposes of both.
func (a *app) withRun(ctx context.Context, opts *host.Options, runOpts *host.RunOptions, use func(*host.Host, *host.Run) error) error {
	h, err := host.Open(ctx, a.file, opts)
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
	return host.OpenState(a.file, a.hostOptions())
}

// checkFolder lets a command use the state of a broken composition, which is when
// its history matters most. But with no composition and no --state, the user is
// in the wrong folder.
func (a *app) checkFolder() error {
	if a.stateDir == "" {
		if _, err := composition.Load(a.file); errors.Is(err, fs.ErrNotExist) {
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
