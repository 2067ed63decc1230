// Package program runs an existing program, such as an MCP server or a command, under a package's
// grants. The kernel enforces the workspace, a proxy the http grants, and a monitor the limits.
//
// The grants are fixed at the start. Whoever holds a Process kills it when they shrink.
package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// A Spec says what to run, and for whom.
type Spec struct {
	Package  composition.Package // with the grants in force
	File     *composition.File   // says where secrets are and what is protected
	StateDir string
	Private  []string // further files that hold secrets of the host's
	Vault    *secret.Vault
	Sandbox  sandbox.Mode

	Isolation binding.Isolation
	// ReadOnly makes every root read-only, and the proxy refuse what may have effects.
	ReadOnly bool

	Argv []string // Argv[0] is looked up on the host's PATH
	Args []string // follow Argv, with ${home} and ${dir} expanded
	Read []string // to read and execute besides the workspace, such as a pinned tree
	Dir  string   // the working directory; by default the composition's folder. It follows Isolation.Tree
	Home string   // outlasts the program, which cannot change it if ReadOnly; by default it has a temporary one

	// Start closes none of these. Nil is the null device.
	Stdin, Stdout, Stderr *os.File

	// CPU is what the start and each TopUp allow. Zero is no limit.
	CPU time.Duration
	// InFlight, if set, counts the calls under way, each of which may hold a share of CPU.
	InFlight func() int
	// OneCall says that the program is started for one call and ends with it, as a command does.
	OneCall bool
	// NoSecrets puts a placeholder for a secret that is missing.
	NoSecrets bool

	Logger hclog.Logger
	// Log gets each use of the proxy, with no CallID. It is called concurrently, and not after Done.
	// The request goes out only once Log has returned nil.
	Log func(context.Context, journal.BindingUsed) error

	views func() error // says why there are none; by default the system does
}

func (s *Spec) setDefaults() {
	if s.Vault == nil {
		s.Vault = new(secret.Vault)
	}
	if s.Logger == nil {
		s.Logger = hclog.NewNullLogger()
	}
	if s.Log == nil {
		s.Log = func(context.Context, journal.BindingUsed) error { return nil }
	}
	if s.InFlight == nil {
		s.InFlight = func() int { return 0 }
	}
	if s.views == nil {
		s.views = sandbox.Views
	}
	if s.Dir == "" {
		s.Dir = s.File.Dir()
	}
	s.Dir = s.inWorktree(s.Dir)
	s.ReadOnly = s.ReadOnly || s.Isolation.ReadOnly
}

// problem returns a *composition.Problem.
func (s *Spec) problem(message string, diagnostics ...string) error {
	return &composition.Problem{Source: s.Package.Source, ID: s.Package.Manifest.ID, Message: message, Diagnostics: diagnostics}
}

// explain gives the sandbox's refusals their remedies.
func (s *Spec) explain(err error) error {
	type refusal interface {
		error
		Remedy() string
	}
	if r, ok := errors.AsType[refusal](err); ok {
		return s.problem(r.Error(), r.Remedy())
	}
	return s.problem(fmt.Sprintf("cannot start %q: %v", s.Argv[0], err))
}

// Check reports, as a *composition.Problem, what keeps the program from starting on this machine. It
// runs nothing of the package and reads no secret.
func Check(s Spec) error {
	s.setDefaults()
	confined, err := s.confine(context.Background())
	if err != nil {
		return err
	}
	if err := confined.Check(); err != nil {
		return s.explain(err)
	}
	return nil
}

// A Process is a running program and all that it starts. Its methods are safe for concurrent use.
type Process struct {
	family  *sandbox.Family
	adviser adviser
	topUps  atomic.Int64
	done    chan struct{}

	mu   sync.Mutex
	err  error // the first reason for its end
	exit int
}

// Start starts the program. ctx bounds only the start.
func Start(ctx context.Context, s Spec) (*Process, error) {
	s.setDefaults()
	confined, err := s.confine(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := s.rules()
	if err != nil {
		return nil, err
	}
	private, err := s.furnish(&confined)
	if err != nil {
		return nil, err
	}
	family, err := sandbox.StartProgram(confined)
	if err != nil {
		private.remove(s.Logger)
		return nil, s.explain(err)
	}
	closeProxy := s.serveProxy(family.Listener(), rules)
	p := &Process{family: family, adviser: s.adviser(&confined), done: make(chan struct{}), exit: -1}
	go func() {
		defer close(p.done)
		p.watch(&s)
		closeProxy()
		private.remove(s.Logger)
	}()
	return p, nil
}

// watch returns when the whole family is gone.
func (p *Process) watch(s *Spec) {
	err := process.WatchFamily(p.family, process.FamilyLimits{
		Memory: s.Package.Limits.Memory, CPU: s.CPU,
		Calls: func() (begun, open int64) { return p.topUps.Swap(0), int64(s.InFlight()) },
	})
	if err != nil {
		p.Kill(err)
	}
	exit, err := p.family.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
	case err != nil:
		p.err = fmt.Errorf("the program ended, and its status is lost: %w", err)
	default:
		p.err, p.exit = &ExitError{Code: exit}, exit
	}
}

// An ExitError is the end of a program that nobody stopped, whether it succeeded or not.
type ExitError struct{ Code int }

func (e *ExitError) Error() string { return fmt.Sprintf("the program exited with code %d", e.Code) }

// PID returns the id of the process from which all the others descend.
func (p *Process) PID() int { return p.family.PID() }

// TopUp adds a call's share of CPU time.
func (p *Process) TopUp() { p.topUps.Add(1) }

// Kill ends every process, daemons too, and does not wait. Err returns reason, unless they had ended.
func (p *Process) Kill(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.family.Done():
	default:
		if p.err == nil {
			p.err = reason
		}
		p.family.Kill()
	}
}

// Done is closed when the processes, their connections and their temporary folders are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is nil while the program runs. After Done it is a *process.LimitError, Kill's reason or an *ExitError.
func (p *Process) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// ExitCode returns the first process's exit code, or 128 plus the signal that ended it. It is -1
// unless the program has ended by itself.
func (p *Process) ExitCode() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exit
}
