package js

import (
	"context"

	"github.com/frockhost/frockhost/sdk"
)

type grantedCommand struct {
	Name       string   `json:"name"`
	Argv       []string `json:"argv"`
	TakesArgs  bool     `json:"takesArgs"`
	DeadlineMs int64    `json:"deadlineMs"`
}

func listCommands(ctx context.Context, _ none) ([]grantedCommand, error) {
	all, err := sdk.Commands(ctx)
	return convert(all, func(c sdk.Command) grantedCommand {
		return grantedCommand{Name: c.Name, Argv: c.Argv, TakesArgs: c.TakesArgs, DeadlineMs: c.Deadline.Milliseconds()}
	}), err
}

type commandRequest struct {
	Name string
	Args []string
}

type commandResult struct {
	ExitCode int    `json:"exitCode"`
	Stopped  string `json:"stopped,omitempty"`
	Output   string `json:"output"`
	Omitted  int64  `json:"omitted"`
}

func runCommand(ctx context.Context, r commandRequest) (*commandResult, error) {
	res, err := sdk.RunCommand(ctx, r.Name, r.Args...)
	return (*commandResult)(res), err
}
