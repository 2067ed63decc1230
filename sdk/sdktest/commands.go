package sdktest

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// Commands fakes the commands binding with a function for each name, which may be called concurrently.
// Each command takes arguments, and is listed with its name as its Argv.
type Commands map[string]func(args []string) sdk.CommandResult

func (Commands) name() string { return "commands" }

func (c Commands) serve(_ context.Context, op string, req *wire.Request) (proto.Message, error) {
	switch op {
	case "list":
		list := &wire.CommandList{}
		for _, name := range slices.Sorted(maps.Keys(c)) {
			list.Commands = append(list.Commands, &wire.GrantedCommand{Name: name, Argv: [][]byte{[]byte(name)}, TakesArgs: true})
		}
		return list, nil
	case "run":
		var asked wire.CommandRequest
		if err := req.Decode(&asked); err != nil {
			return nil, err
		}
		return c.run(&asked)
	}
	return nil, req.Unknown()
}

func (c Commands) run(req *wire.CommandRequest) (proto.Message, error) {
	run, ok := c[string(req.GetName())]
	if !ok {
		return nil, wire.Errorf(wire.CodeDenied, "sdktest: Commands has no %q", req.GetName())
	}
	var args []string
	for _, arg := range req.GetArgs() {
		args = append(args, string(arg))
	}
	res := run(args)
	return &wire.CommandResult{ExitCode: int32(res.ExitCode), Stopped: []byte(res.Stopped), Output: []byte(res.Output), Omitted: res.Omitted}, nil
}
