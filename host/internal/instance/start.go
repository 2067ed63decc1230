// Package instance starts the processes of one package, and keeps the package running when they fail.
//
// Every process, whether it is the first, a replacement or a trial, is started by one function, [start].
// A [Starter] takes the process through the resolve and mount phases, and start then checks its health:
// the process must report the tools and hooks of its manifest before it is given its config.
//
// Three types keep a package running. An [Instance] restarts one process. A [Group] has an Instance for
// each isolation key, and for each client of a server. A [Pool] gives each call a process to itself.
package instance

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// PhaseTimeout bounds a process's handshake, and then its health check.
const phaseTimeout = 10 * time.Second

var errPhaseTimeout = fmt.Errorf("no answer within %v", phaseTimeout)

// WithPhaseTimeout returns a context that ends when one phase of a mount has taken too long.
func WithPhaseTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return lifetime.WithTimeout(ctx, phaseTimeout, errPhaseTimeout)
}

// A Starter starts the processes of one kind of package, such as a plugin or a wrapped MCP server.
type Starter interface {
	// Start checks the package's code against its pin, and starts a process of it for callers. On failure
	// it leaves nothing running.
	Start(ctx context.Context, spec *Spec, callers *Callers) (Process, failure.List)
	// Recheck judges the report of a process that starts after the package has mounted.
	Recheck(spec *Spec, report *manifest.Report) failure.List
	// Opaque reports that a process uses its grants directly, and not through bindings. The host then
	// cannot see what it does, and its isolation is fixed when it starts.
	Opaque() bool
}

// A Process is a running program that answers the plugin protocol. [process.Process] documents the methods.
type Process interface {
	Conn() *wire.Conn
	GrantCPU()
	Done() <-chan struct{}
	Err() error
	Tail() []string
	Kill(reason error)
	Close()
}

// An Observer is told what happens to a package after it has mounted.
type Observer interface {
	// Restarting is called for each try at replacing a process. It must not call the package.
	Restarting()
	// RestartFailed is called for each replacement that does not mount.
	RestartFailed(failure.List)
	// MountedLate is called with the failures, if any, of a mount that outlasted [Spec.Patience].
	MountedLate(failure.List)
}

// A Spec holds all that it takes to start a package any number of times.
type Spec struct {
	Package composition.Package
	Starter Starter
	Logger  hclog.Logger
	// Mask hides secrets in the package's output and in its failures.
	Mask func(string) string
	// Observer is not needed for [Describe] and [Diagnose], which restart nothing.
	Observer Observer
	// Patience, unless it is zero, is how long [StartGroup] waits for the mount.
	Patience time.Duration
	// Install, if set, gets the package's code before [StartGroup] starts its first process. It has no time limit, and
	// its context ends when the group closes.
	Install func(context.Context) error
}

// Subject names the package in its failures.
func (s *Spec) Subject() failure.Subject { return failure.SubjectOf(&s.Package) }

// A started is a process that has passed its health check.
type started struct {
	Process
	serial int // No two processes have the same serial, which tells one crash from the next.
}

var lastSerial atomic.Int64

// A healthCheck decides whether a process that has made its report may stay.
type healthCheck func(context.Context, Process, *manifest.Report) failure.List

// start is the one way in which a process of a package starts. On failure it leaves nothing running.
func start(ctx context.Context, spec *Spec, callers *Callers, healthy healthCheck) (started, failure.List) {
	proc, failures := spec.Starter.Start(ctx, spec, callers)
	if failures != nil {
		return started{}, failures.Masked(spec.Mask)
	}
	ctx, cancel := WithPhaseTimeout(ctx)
	defer cancel()
	report, failures := spec.askForReport(ctx, proc)
	if failures == nil {
		failures = healthy(ctx, proc, report)
	}
	if failures != nil {
		discard(proc, failures)
		return started{}, failures.Masked(spec.Mask)
	}
	return started{proc, int(lastSerial.Add(1))}, nil
}

// discard ends a process that has failed to mount.
func discard(proc Process, failures failure.List) {
	proc.Kill(failures.Brief())
	proc.Close()
}

// Describe runs a package just long enough to hear what it reports, and gives it nothing, not even its config.
func Describe(ctx context.Context, spec *Spec) (report *manifest.Report, _ failure.List) {
	proc, failures := start(ctx, spec, &Callers{}, func(_ context.Context, _ Process, r *manifest.Report) failure.List {
		report = r
		return nil
	})
	if failures == nil {
		proc.Close()
	}
	return report, failures
}

// Diagnose is [Describe], and then compares the report with the package's manifest.
func Diagnose(ctx context.Context, spec *Spec) failure.List {
	report, failures := Describe(ctx, spec)
	if failures != nil {
		return failures
	}
	return spec.matchManifest(report).Masked(spec.Mask)
}
