package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// defaultMemory is a command's memory limit. It is far above a plugin's, since a build runs a compiler on
	// each core.
	defaultMemory = 4 << 30
	// drainFor bounds the wait for a finished command's output to end. Without a sandbox, a process that the
	// command left behind can hold the pipe open.
	drainFor = 5 * time.Second
)

// Check returns an error if one of the commands that env grants could not start on this machine. It starts no
// command.
func Check(env *binding.Env) error {
	for _, c := range env.Package.Grants.Commands {
		if err := program.Check(specOf(env, env.File, c)); err != nil {
			return err
		}
	}
	return nil
}

func specOf(env *binding.Env, file *composition.File, c composition.Command) program.Spec {
	// A package's default limits are sized for its own process, so commands get only the limits that the
	// composition sets explicitly.
	var written composition.Limits
	for _, m := range env.File.Members() {
		if m.Source == env.Package.Source {
			written = m.Limits
		}
	}
	spec := program.Spec{
		Package: env.Package, File: file, StateDir: env.StateDir, Private: env.Private, Vault: env.Vault,
		Sandbox: env.Sandbox, Logger: env.Logger, Argv: c.Argv, Read: c.Read, CPU: written.CPU, OneCall: true,
		Refusals: env.Refusals,
	}
	spec.Package.Limits.Memory = cmp.Or(written.Memory, defaultMemory)
	if roots := env.Package.Grants.Workspace; len(roots) > 0 {
		spec.Dir = roots[0].Path
	}
	return spec
}

func (s *service) run(ctx context.Context, use *binding.Use, c composition.Command) (*wire.CommandResult, error) {
	call := use.Call
	// The command is refused in a read-only call, and also in a hook of a read-only sub-agent. This check comes
	// first, so that a refused command does not wait for its turn among the running ones.
	if call.ReadOnly || call.Isolation.ReadOnly {
		return nil, binding.Deny("the command %s may have effects, and this call is read-only", c.Name)
	}
	timed, cancel := lifetime.WithTimeout(ctx, c.Deadline, fmt.Errorf("the command %s passed its deadline of %v", c.Name, c.Deadline))
	defer cancel()
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-timed.Done():
		return nil, fmt.Errorf("nothing was run, because %d commands were running already: %w", maxRunning, context.Cause(timed))
	}
	if err := use.Effect(c.Name); err != nil {
		return nil, err
	}
	if err := call.Depart(timed); err != nil {
		return nil, err
	}

	spec := specOf(s.env, s.env.Latest(), c)
	spec.Isolation = call.Isolation
	spec.Log = func(ctx context.Context, used journal.BindingUsed) error {
		used.CallID = call.ID
		call.Run.Log(used)
		return call.Depart(ctx)
	}
	home, leave, err := enterHome(timed, s.env, call.Isolation)
	if err != nil {
		return nil, fmt.Errorf("prepare the home of the command %s: %w", c.Name, err)
	}
	defer leave()
	spec.Home, spec.Dir = home, cmp.Or(spec.Dir, home)
	result, err := s.execute(timed, call, spec)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("start the command %s: %w", c.Name, err)
	}
	return result, nil
}

// execute runs a program until it exits or ctx ends, and returns its masked output.
func (s *service) execute(ctx context.Context, call *binding.Call, spec program.Spec) (*wire.CommandResult, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	spec.Stdout, spec.Stderr = w, w
	proc, err := program.Start(ctx, spec)
	// The program has its own copy of the pipe's write end.
	_ = w.Close()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { proc.Kill(context.Cause(ctx)) })()

	masker := spec.Vault.For(spec.Package.Grants)
	// The output collector is made after program.Start, because Start reads the program's secrets, and the longest
	// secret decides how many extra bytes must be kept around a cut to mask it.
	out := newOutput(masker)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		// The copy fails only if the pipe is closed because draining took too long.
		_, _ = io.Copy(out, r)
	}()
	// Any other package decides for itself what its caller may see of a command's output.
	if s.env.Package.Builtin == "command" {
		reportOutput(ctx, call, out, proc.Done())
	}
	<-proc.Done()
	defer time.AfterFunc(drainFor, func() { _ = r.Close() }).Stop()
	<-drained

	text, omitted := out.text()
	result := &wire.CommandResult{ExitCode: -1, Output: []byte(text), Omitted: omitted}
	if exit, ok := errors.AsType[*program.ExitError](proc.Err()); ok {
		result.ExitCode = int32(exit.Code)
		if exit.Code != 0 {
			result.Output = withAdvice(result.Output, spec.Vault.Mask(proc.Advice(ctx, program.Failure{Failure: advice.Failure{Text: text}})))
		}
	} else {
		result.Stopped = []byte(masker.Mask(proc.Err().Error()))
	}
	return result, nil
}

func withAdvice(output []byte, lines string) []byte {
	if lines == "" {
		return output
	}
	return fmt.Appendf(output, "\n%s\n", lines)
}
