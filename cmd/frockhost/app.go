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

// An app holds what the commands share during one run of the program.
type app struct {
	cli.Settings

	stdin  *os.File
	stdout *cli.Stream // stdout gets a command's results.
	stderr *cli.Stream // stderr gets progress, warnings, errors and hints.

	// While onInterrupt or onTerminate is set, the next Ctrl-C or SIGTERM calls it and does not stop the
	// command.
	onInterrupt atomic.Pointer[context.CancelFunc]
	onTerminate atomic.Pointer[context.CancelFunc]
}

func newApp() *app {
	return &app{stdin: os.Stdin, stdout: cli.NewStream(os.Stdout), stderr: cli.NewStream(os.Stderr)}
}

// run runs the command that args name and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)

	// Cobra's usage errors have no type of their own, so any error that comes before a command's RunE starts is
	// taken for one.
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
	for _, cmd := range a.commands() {
		walk(cmd, setOperandDefaults)
		root.AddCommand(cmd)
	}
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

func (a *app) hostOptions() *host.Options { return a.HostOptions(a.stderr) }

// withRun mounts the composition, begins a run and calls use. It then closes the run and the host.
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

// openState opens the state folder without mounting any package.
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

// checkFolder fails if there is no composition and no --state, since the user is then in the wrong folder. It
// accepts an invalid composition, which is when the state folder's history matters most.
func (a *app) checkFolder() error {
	if a.StateDir == "" {
		if _, err := composition.Load(a.File); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// close closes c and prints any error as a warning. The exit code is not affected, since a failure to close does
// not undo what the command did.
func (a *app) close(c io.Closer) {
	if err := c.Close(); err != nil {
		a.warn(host.Warning{Message: "while shutting down: " + err.Error()})
	}
}
