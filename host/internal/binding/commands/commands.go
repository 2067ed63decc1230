// Package commands is the binding through which a package runs the programs that its grant names.
//
//   - A package chooses a command by name and, where the grant allows, adds arguments. The composition decides
//     everything else.
//   - A command has the package's own workspace, http, tcp and env grants, under the call's isolation.
//   - A request returns only after the command and all the processes that it started have ended.
package commands

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxRunning = 4
	maxArgs    = 1024
	// maxArgBytes is below Linux's limit for a single argument, so the kernel never refuses an argument list
	// that passes this limit.
	maxArgBytes = 120 << 10
)

// Kind is the commands binding.
var Kind = binding.Kind{
	Name: "commands",
	Grant: func(env *binding.Env) (any, bool) {
		// A command's sandbox is fixed when it starts, so a change to its command, workspace, network or env grant
		// must end it.
		g := env.Package.Grants
		return composition.Grants{Commands: g.Commands, Workspace: g.Workspace, HTTP: g.HTTP, TCP: g.TCP, Env: g.Env}, len(g.Commands) > 0
	},
	Open: func(env *binding.Env) (binding.Service, error) {
		return &service{env: env, slots: make(chan struct{}, maxRunning)}, nil
	},
}

type service struct {
	env *binding.Env
	// slots holds one token for each running command, and so limits how many run at once.
	slots chan struct{}
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	switch use.Op {
	case "list":
		return s.list(), nil
	case "run":
		var req wire.CommandRequest
		if err := use.Decode(&req); err != nil {
			return nil, err
		}
		command, err := s.complete(&req)
		if err != nil {
			return nil, err
		}
		return s.run(ctx, use, command)
	}
	return nil, use.Unknown()
}

// Close has nothing to do, since each command is killed when the context of its request ends.
func (*service) Close() {}

func (s *service) list() *wire.CommandList {
	list := &wire.CommandList{}
	for _, c := range s.env.Package.Grants.Commands {
		granted := &wire.GrantedCommand{Name: c.Name, TakesArgs: c.Args, DeadlineNanos: int64(c.Deadline)}
		for _, word := range c.Argv {
			granted.Argv = append(granted.Argv, []byte(s.env.Vault.Mask(word)))
		}
		list.Commands = append(list.Commands, granted)
	}
	return list
}

// complete returns the command that req names, with req's arguments added.
func (s *service) complete(req *wire.CommandRequest) (composition.Command, error) {
	var names []string
	for _, c := range s.env.Package.Grants.Commands {
		if c.Name != string(req.GetName()) {
			names = append(names, c.Name)
			continue
		}
		if err := s.checkArgs(c, req.GetArgs()); err != nil {
			return composition.Command{}, err
		}
		c.Argv = slices.Clip(c.Argv)
		for _, arg := range req.GetArgs() {
			c.Argv = append(c.Argv, string(arg))
		}
		return c, nil
	}
	return composition.Command{}, binding.Deny("no command %.80q is granted; the commands are %s", s.env.Masker().MaskBytes(req.GetName()), strings.Join(names, ", "))
}

func (s *service) checkArgs(c composition.Command, args [][]byte) error {
	if len(args) > 0 && !c.Args {
		return binding.Deny("the command %s takes no arguments; run it without, or add args: true to its grant", c.Name)
	}
	size := 0
	for _, arg := range args {
		size += len(arg)
	}
	if len(args) > maxArgs || size > maxArgBytes {
		return wire.Errorf(wire.CodeTooLarge, "%d arguments of %d bytes in all are over the limit of %d and %d KiB; put the data in a file",
			len(args), size, maxArgs, maxArgBytes>>10)
	}
	for i, arg := range args {
		if bytes.IndexByte(arg, 0) >= 0 {
			return wire.Errorf(wire.CodeMalformed, "argument %d holds a NUL byte, which no program can be given", i+1)
		}
		if s.env.Vault.Holds(arg) {
			return binding.Deny("argument %d holds a secret, which a process listing would show; give it with grants.env", i+1)
		}
	}
	return nil
}
