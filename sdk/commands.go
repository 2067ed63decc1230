package sdk

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// A Command is a program that the composition lets the plugin run.
type Command struct {
	Name string
	Argv []string
	// TakesArgs says that the plugin may add arguments after Argv.
	TakesArgs bool
	Deadline  time.Duration
}

// A CommandResult is how a command ended, and what it printed.
type CommandResult struct {
	// ExitCode is 128 plus the signal's number if a signal ended the command. It is -1 if the host stopped
	// the command, and Stopped then says why.
	ExitCode int
	Stopped  string
	// Output holds standard output and standard error together, as UTF-8, with secrets masked.
	Output string
	// Omitted counts the bytes that are left out of the middle of a long Output, where a line says so.
	Omitted int64
}

// Commands lists the commands that the plugin may run. It needs the `commands` permission.
func Commands(ctx context.Context) ([]Command, error) {
	var list wire.CommandList
	if err := guest.Invoke(ctx, wire.MethodCommandsList, &wire.Empty{}, &list); err != nil {
		return nil, err
	}
	var commands []Command
	for _, c := range list.GetCommands() {
		command := Command{Name: c.GetName(), TakesArgs: c.GetTakesArgs(), Deadline: time.Duration(c.GetDeadlineNanos())}
		for _, word := range c.GetArgv() {
			command.Argv = append(command.Argv, string(word))
		}
		commands = append(commands, command)
	}
	return commands, nil
}

// RunCommand runs one of [Commands], confined, and waits until it and its children have ended. No shell
// reads args. A command that fails or overruns gives a result, not an error. Running one is an effect,
// so a read-only tool is refused.
func RunCommand(ctx context.Context, name string, args ...string) (*CommandResult, error) {
	req := &wire.CommandRequest{Name: []byte(name)}
	for _, arg := range args {
		req.Args = append(req.Args, []byte(arg))
	}
	var reply wire.CommandResult
	if err := guest.Invoke(ctx, wire.MethodCommandsRun, req, &reply); err != nil {
		return nil, err
	}
	return &CommandResult{
		ExitCode: int(reply.GetExitCode()), Stopped: string(reply.GetStopped()),
		Output: string(reply.GetOutput()), Omitted: reply.GetOmitted(),
	}, nil
}
