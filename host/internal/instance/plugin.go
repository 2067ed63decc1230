package instance

import (
	"context"
	"math"
	"os"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/wire"
)

// hashLife is how long a hash vouches for a file that could be rewritten in place: about as long as any start takes.
const hashLife = 20 * time.Millisecond

// startPlugin takes a plugin through the phases before health.
func (s *Spec) startPlugin(ctx context.Context) (running, *MountError) {
	program, bundle, err := s.open()
	if err != nil {
		return nil, unresolved(err)
	}
	defer program.Close()

	// Hashing and confining each take milliseconds, so they overlap. The clock starts after both.
	permit := sync.OnceValue(func() error { return s.permit(program) })
	go permit() //nolint:errcheck // the result is read below
	starting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := lifetime.AfterFunc(math.MaxInt64, func() { cancel(errPhaseTimeout) })
	defer timeout.Stop()
	proc, err := process.Start(starting, process.Spec{
		Name: s.Package.Manifest.ID, Program: program, Args: s.Args, Sandbox: s.Sandbox,
		Memory: s.Package.Limits.Memory, CPU: s.Package.Limits.CPU,
		Logger: s.Logger, Handler: s.Handler, Mask: s.Mask,
		Permit: func() error {
			defer timeout.Reset(phaseTimeout)
			return permit()
		},
	})
	if refusal := permit(); refusal != nil { // whatever else a wrong file has caused
		return nil, unresolved(refusal)
	}
	if err != nil {
		return nil, unmounted(err)
	}
	if s.Bundle != nil {
		if failure := load(ctx, proc, bundle); failure != nil {
			return nil, discard(proc, failure)
		}
	}
	return proc, nil
}

// permit returns nil once program may run.
func (s *Spec) permit(program *os.File) error {
	check := func() error {
		if s.Check == nil {
			return nil
		}
		return s.Check(program)
	}
	if err := check(); err != nil || s.Cleared == nil {
		return err
	}
	checked := time.Now()
	if err := s.Cleared(); err != nil || time.Since(checked) <= hashLife {
		return err
	}
	return check()
}

// open returns the code to start. The bundle has been checked against its pin, and the program has not.
func (s *Spec) open() (program *os.File, bundle []byte, err error) {
	if s.Bundle != nil {
		if bundle, err = s.Bundle(); err != nil {
			return nil, nil, err
		}
	}
	program, err = s.Program()
	return program, bundle, err
}

// load runs a bundle's top level, which is to a runtime what starting is to a program.
func load(ctx context.Context, proc running, bundle []byte) *MountError {
	ctx, cancel := lifetime.WithTimeout(ctx, phaseTimeout, errPhaseTimeout)
	defer cancel()
	err := proc.Conn().Call(ctx, wire.MethodLoad, &wire.Load{Bundle: bundle}, &wire.Empty{})
	if err == nil {
		return nil
	}
	failure := unhealthy(proc, "its code did not load", err)
	failure.Phase = PhaseMount
	return failure
}
