// Frockhost runs an AI agent's plugins without trusting them: pinned by a lock,
// confined, and behind policy and hooks.
//
// Run "frockhost help" for the commands, or see docs/cli.md.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
)

func main() {
	host.Main(cli.Builtins...)
	a := newApp()
	os.Exit(a.run(a.interruptible(), os.Args[1:]))
}

// commands lists every command, in the order of the help text. Each has a file
// of its own.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.initCommand(),
		a.newCommand(),
		a.removeCommand(),
		a.addCommand(),
		a.importCommand(),
		a.connectCommand(),
		a.wrapCommand(),
		a.loginCommand(),
		a.logoutCommand(),
		a.manifestCommand(),
		a.updateCommand(),
		a.lockCommand(),
		a.fetchCommand(),
		a.verifyCommand(),
		a.publishCommand(),
		a.toolsCommand(),
		a.callCommand(),
		a.execCommand(),
		a.runCommand(),
		a.resumeCommand(),
		a.serveCommand(),
		a.devCommand(),
		a.sessionsCommand(),
		a.logCommand(),
		a.failuresCommand(),
		a.generationsCommand(),
		a.revertCommand(),
		a.schedulesCommand(),
		a.notificationsCommand(),
		a.adoptCommand(),
		a.gcCommand(),
		a.stateCommand(),
		a.doctorCommand(),
		a.versionCommand(),
		a.completionCommand(),
	}
}
