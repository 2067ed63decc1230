// Frockhost runs an AI agent's plugins without trusting them: pinned by a lock,
// confined, and behind policy and hooks.
//
// Run "frockhost help" for the commands, or see docs/cli.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/fetch"
	"github.com/frockhost/frockhost/plugins/files"
)

func main() {
	host.Main(builtins...)
	os.Exit(newApp().run(interruptible(), os.Args[1:]))
}

// commands lists every command, in the order of the help text. Each has a file
// of its own.
func (a *app) commands() []*cobra.Command {
	all := []*cobra.Command{
		a.initCommand(),
		a.newCommand(),
		a.manifestCommand(),
		a.lockCommand(),
		a.verifyCommand(),
		a.toolsCommand(),
		a.callCommand(),
		a.serveCommand(),
		a.devCommand(),
		a.sessionsCommand(),
		a.logCommand(),
		a.failuresCommand(),
		a.generationsCommand(),
		a.revertCommand(),
		a.schedulesCommand(),
		a.notificationsCommand(),
		a.gcCommand(),
		a.doctorCommand(),
		a.versionCommand(),
		a.completionCommand(),
	}
	for _, command := range moreCommands {
		all = append(all, command(a))
	}
	return all
}

var builtins = []host.Builtin{
	{Manifest: files.Manifest, Main: files.Main},
	{Manifest: fetch.Manifest, Main: fetch.Main},
}

var moreCommands []func(*app) *cobra.Command

// interruptible returns a context that the first signal to stop cancels, so
// that a command can dispose of its plugins. A second one ends the process.
func interruptible() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)

	// A reader that goes away becomes a write error, not sudden death. Unlike
	// signal.Ignore, this is not inherited by children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}
