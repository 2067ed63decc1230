package instance

import (
	"context"
	"math"
	"os"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// hashLife is how long a hash is trusted for a file that could be rewritten in place. It is about as long
// as any start takes.
const hashLife = 20 * time.Millisecond

// A Plugin is the [Starter] of a program that speaks the plugin protocol itself. Its functions are called
// for every start.
type Plugin struct {
	// Open opens the program, which is started with Args.
	Open func() (*os.File, error)
	Args []string
	// Check compares the program with its pin. It is nil if the program is the host's own.
	Check func(*os.File) error
	// Bundle, if set, reads a script and checks it against its pin. The program is then a runtime, and
	// the script is loaded into it.
	Bundle func() ([]byte, error)
	// Cleared, if set, waits until the package's code may run. An error fails the start.
	Cleared func() error
	Sandbox sandbox.Mode
	// Handler serves the plugin's requests to the host. If it is nil, all of them are refused.
	Handler wire.Handler
}

// Opaque reports false, since a plugin has no authority but its bindings.
func (*Plugin) Opaque() bool { return false }

// Recheck demands the report of the manifest, since a plugin's report comes from its pinned code.
func (*Plugin) Recheck(spec *Spec, report *manifest.Report) failure.List {
	return spec.matchManifest(report)
}

// Start starts the program, confined, and loads the bundle if there is one.
func (p *Plugin) Start(ctx context.Context, spec *Spec, _ *Callers) (Process, failure.List) {
	program, bundle, err := p.open()
	if err != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, err)
	}
	defer program.Close()

	// Hashing the program and confining the process each take milliseconds, so they overlap. The phase's
	// timeout starts when both are done.
	permit := sync.OnceValue(func() error { return p.permit(program) })
	go permit() //nolint:errcheck // The result is read below.
	starting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := lifetime.AfterFunc(math.MaxInt64, func() { cancel(errPhaseTimeout) })
	defer timeout.Stop()
	proc, err := process.Start(starting, process.Spec{
		Name: spec.Package.Manifest.ID, Program: program, Args: p.Args, Sandbox: p.Sandbox,
		Memory: spec.Package.Limits.Memory, CPU: spec.Package.Limits.CPU,
		Logger: spec.Logger, Handler: p.Handler, Mask: spec.Mask,
		Permit: func() error {
			defer timeout.Reset(phaseTimeout)
			return permit()
		},
	})
	// A program that fails its hash may have failed to start too, and the hash is the better explanation.
	if refusal := permit(); refusal != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, refusal)
	}
	if err != nil {
		return nil, spec.Subject().FailedWith(failure.Mount, err)
	}
	if p.Bundle == nil {
		return proc, nil
	}
	if failures := load(ctx, spec, proc, bundle); failures != nil {
		discard(proc, failures)
		return nil, failures
	}
	return proc, nil
}

// permit returns nil once program may run. It hashes the program again if the wait for that was long.
func (p *Plugin) permit(program *os.File) error {
	if err := p.check(program); err != nil || p.Cleared == nil {
		return err
	}
	checked := time.Now()
	if err := p.Cleared(); err != nil || time.Since(checked) <= hashLife {
		return err
	}
	return p.check(program)
}

func (p *Plugin) check(program *os.File) error {
	if p.Check == nil {
		return nil
	}
	return p.Check(program)
}

// open returns the code to start. The bundle has been checked against its pin, and the program has not.
func (p *Plugin) open() (program *os.File, bundle []byte, err error) {
	if p.Bundle != nil {
		bundle, err = p.Bundle()
		if err != nil {
			return nil, nil, err
		}
	}
	program, err = p.Open()
	return program, bundle, err
}

// load has a runtime run the top level of a bundle, which counts as part of the mount phase.
func load(ctx context.Context, spec *Spec, runtime Process, bundle []byte) failure.List {
	ctx, cancel := WithPhaseTimeout(ctx)
	defer cancel()
	if err := runtime.Conn().Call(ctx, wire.MethodLoad, &wire.Load{Bundle: bundle}, &wire.Empty{}); err != nil {
		return spec.misbehaved(runtime, failure.Mount, "its code did not load", err)
	}
	return nil
}
