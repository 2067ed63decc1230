// Package instance starts packages through the three mount phases and keeps them running.
package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// The mount phases, in order.
const (
	PhaseResolve = "resolve"
	PhaseMount   = "mount"
	PhaseHealth  = "health"
)

// phaseTimeout bounds the handshake, and then the health check.
const phaseTimeout = 10 * time.Second

var errPhaseTimeout = fmt.Errorf("no answer within %v", phaseTimeout)

// A Spec is all that it takes to start a package, again and again.
type Spec struct {
	Package composition.Package
	// Program opens the artifact, and Check, unless that is the host's own code, holds it to its pin.
	// Both are called for every start.
	Program func() (*os.File, error)
	Check   func(*os.File) error
	// Cleared, if set, waits for leave to run a plugin's code. An error fails the start.
	Cleared func() error
	Args    []string
	// Bundle, if set, makes Program a runtime, and reads the artifact to load into it. It too checks
	// the pin, and is called for every start.
	Bundle  func() ([]byte, error)
	Sandbox sandbox.Mode
	Logger  hclog.Logger
	// Server, if set, makes the package an MCP server, and takes the place of Program and Handler.
	Server *Server
	// Mask hides secrets in the package's output and in its failures. It may be nil.
	Mask func(string) string
	// Handler serves the package's own requests.
	Handler wire.Handler
	// OnRestart is told of each try at replacing a process, under a lock of the package's. It may be nil.
	OnRestart func(packageID string)
	// OnRestartFailure is told of each restart that fails.
	OnRestartFailure func(*MountError)

	callers *callers // of a Server, in one instance; nil where it gets no calls
}

func (s *Spec) restarting() {
	if s.OnRestart != nil {
		s.OnRestart(s.Package.Manifest.ID)
	}
}

// running is a live process that answers the plugin protocol. [process.Process] documents it.
type running interface {
	Conn() *wire.Conn
	PID() int
	GrantCPU()
	Done() <-chan struct{}
	Err() error
	Tail() []string
	Kill(reason error)
	Close()
}

// A MountError says in which phase a package failed, and each way in which it did.
type MountError struct {
	Phase  string
	Faults []manifest.Mismatch // at least one
	// Machine says that the package is not to blame: this machine could not have started any.
	Machine bool
}

func (e *MountError) Error() string { return fmt.Sprintf("%s: %s", e.Phase, e.Faults[0].Message) }

// masked returns a copy, since e may be in use as the reason for which a process was killed.
func (e *MountError) masked(mask func(string) string) *MountError {
	faults := slices.Clone(e.Faults)
	for i, f := range faults {
		faults[i].Message, faults[i].Diagnostics = mask(f.Message), nil
		for _, line := range f.Diagnostics {
			faults[i].Diagnostics = append(faults[i].Diagnostics, mask(line))
		}
	}
	return &MountError{Phase: e.Phase, Faults: faults, Machine: e.Machine}
}

func failed(phase, message string, diagnostics ...string) *MountError {
	return &MountError{Phase: phase, Faults: []manifest.Mismatch{{Message: message, Diagnostics: diagnostics}}}
}

// A healthCheck decides whether a process that has made its report may stay.
type healthCheck func(context.Context, running, *manifest.Report) *MountError

// mount is the one way in which a package starts. On failure it leaves nothing behind.
func mount(ctx context.Context, spec *Spec, healthy healthCheck) (_ running, failure *MountError) {
	defer func() {
		if failure != nil && spec.Mask != nil {
			failure = failure.masked(spec.Mask)
		}
	}()
	start := spec.startPlugin
	if spec.Server != nil {
		start = spec.startServer
	}
	proc, failure := start(ctx)
	if failure != nil {
		return nil, failure
	}

	ctx, cancel := lifetime.WithTimeout(ctx, phaseTimeout, errPhaseTimeout)
	defer cancel()
	report, failure := describe(ctx, proc)
	if failure == nil {
		failure = healthy(ctx, proc, report)
	}
	if failure != nil {
		return nil, discard(proc, failure)
	}
	return proc, nil
}

func unresolved(err error) *MountError {
	if problem, ok := errors.AsType[*composition.Problem](err); ok {
		return failed(PhaseResolve, problem.Message, problem.Diagnostics...)
	}
	return failed(PhaseResolve, err.Error())
}

func unmounted(err error) *MountError {
	if start, ok := errors.AsType[*process.StartError](err); ok {
		failure := failed(PhaseMount, start.Message, start.Diagnostics...)
		failure.Machine = start.Machine
		return failure
	}
	if problem, ok := errors.AsType[*composition.Problem](err); ok {
		return failed(PhaseMount, problem.Message, problem.Diagnostics...)
	}
	return failed(PhaseMount, err.Error())
}

// discard ends a process that failed to mount, and returns the failure.
func discard(proc running, failure *MountError) *MountError {
	proc.Kill(failure)
	proc.Close()
	return failure
}

func describe(ctx context.Context, proc running) (*manifest.Report, *MountError) {
	const what = "it did not report its tools and hooks"
	var description wire.Description
	if err := proc.Conn().Call(ctx, wire.MethodDescribe, &wire.Empty{}, &description); err != nil {
		return nil, unhealthy(proc, what, err)
	}
	report, err := manifest.ParseReport(description.GetReport())
	if err != nil {
		return nil, unhealthy(proc, what, err)
	}
	return report, nil
}

func unhealthy(proc running, what string, err error) *MountError {
	if errors.Is(err, wire.ErrClosed) {
		<-proc.Done() // a process is killed when its connection ends
		err = proc.Err()
	}
	var diagnostics []string
	for _, line := range proc.Tail() {
		diagnostics = append(diagnostics, "output: "+line)
	}
	return failed(PhaseHealth, fmt.Sprintf("%s: %v", what, err), diagnostics...)
}

// compare returns the ways in which report differs from pinned. Those quote pieces of the report, which
// could split a secret, so they are worded from a masked copy.
func (s *Spec) compare(pinned *manifest.Manifest, report *manifest.Report) []manifest.Mismatch {
	faults := pinned.Compare(report)
	if len(faults) == 0 || s.Mask == nil {
		return faults
	}
	masked := *report
	masked.Tools = slices.Clone(report.Tools)
	for i := range masked.Tools {
		t := &masked.Tools[i]
		t.Description = s.Mask(t.Description)
		for _, schema := range []*json.RawMessage{&t.InputSchema, &t.OutputSchema} {
			if *schema != nil {
				*schema = []byte(s.Mask(string(*schema)))
			}
		}
	}
	faults = pinned.Compare(&masked)
	if len(faults) == 0 {
		return []manifest.Mismatch{{Message: "a tool has a secret where its manifest has a mask"}}
	}
	return faults
}

// matchesManifest is the check that a package is what it declares.
func (s *Spec) matchesManifest(_ context.Context, _ running, report *manifest.Report) *MountError {
	faults := s.compare(s.Package.Manifest, report)
	if len(faults) == 0 {
		return nil
	}
	remedy := s.remedy()
	if m := s.Package.Manifest; m.ID != report.ID || m.Version != report.Version {
		remedy = fmt.Sprintf("Give the code and %s the same id and version, then run: frockhost lock", manifest.FileName)
	}
	last := &faults[len(faults)-1]
	last.Diagnostics = append(last.Diagnostics, remedy)
	return &MountError{Phase: PhaseHealth, Faults: faults}
}

func (s *Spec) remedy() string {
	return fmt.Sprintf("If the change is meant, run: frockhost manifest %s && frockhost lock", text.ShellWord(s.Package.Source))
}

// ready is the check before a package may serve. Only one that matches its manifest sees its config.
func (s *Spec) ready(ctx context.Context, proc running, report *manifest.Report) *MountError {
	if failure := s.matchesManifest(ctx, proc, report); failure != nil {
		return failure
	}
	return s.configure(ctx, proc)
}

// readyAgain is ready for a package that has mounted before. A plugin's report comes from its pinned
// code, so it must be the same. A server's may come from anywhere, and costs it the tools that differ.
func (s *Spec) readyAgain(ctx context.Context, proc running, report *manifest.Report) *MountError {
	if s.Server == nil {
		return s.ready(ctx, proc, report)
	}
	s.review(report.Tools)
	return s.configure(ctx, proc)
}

func (s *Spec) configure(ctx context.Context, proc running) *MountError {
	if err := proc.Conn().Call(ctx, wire.MethodStart, &wire.Start{Config: s.Package.Config}, &wire.Empty{}); err != nil {
		return unhealthy(proc, "it did not start with its config", err)
	}
	return nil
}

// Describe runs a package just long enough to hear what it reports. The error is a [*MountError].
func Describe(ctx context.Context, spec *Spec) (*manifest.Report, error) {
	var report *manifest.Report
	proc, failure := mount(ctx, spec, func(_ context.Context, _ running, r *manifest.Report) *MountError {
		report = r
		return nil
	})
	if failure != nil {
		return nil, failure
	}
	proc.Close()
	return report, nil
}

// Diagnose compares a package with its manifest and gives it nothing, not even its config. The
// error is a [*MountError].
func Diagnose(ctx context.Context, spec *Spec) error {
	proc, failure := mount(ctx, spec, spec.matchesManifest)
	if failure != nil {
		return failure
	}
	proc.Close()
	return nil
}
