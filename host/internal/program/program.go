// Package program runs an existing program, such as an MCP server or a command, under a package's
// grants. The kernel enforces the workspace, a proxy the http and tcp grants, and a monitor the limits.
//
// A program's grants are fixed when it starts. Whoever holds a [Process] must kill it when the grants shrink.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// A Spec says which program to run, and under which package's grants.
type Spec struct {
	// Package is the package that the program runs for, with the grants that are in force.
	Package composition.Package
	// File is the composition, which says where secrets are kept and which paths no grant may open.
	File     *composition.File
	StateDir string
	// Private lists files with the host's own secrets, beyond those that the composition declares.
	Private []string
	Vault   *secret.Vault
	Sandbox sandbox.Mode

	Isolation caller.Isolation
	// ReadOnly makes every granted folder read-only, and makes the proxy refuse requests that may have effects.
	ReadOnly bool

	// Argv is the command line. Argv[0] is looked up on the host's PATH.
	Argv []string
	// Args are further arguments after Argv, in which ${home}, ${dir} and ${secret:NAME} are expanded.
	Args []string
	// Read lists the paths outside the workspace that the program may read and execute, such as the locked copy of
	// its package's files.
	Read []string
	// Tree is the path among Read that holds a server's own files.
	Tree string
	// Dir is the working directory, by default the composition's folder. In a worktree, its copy there is used.
	Dir string
	// Home is a home folder that outlasts the program, and that a ReadOnly program cannot change. If Home is
	// empty, the program gets a temporary home.
	Home string

	// Stdin, Stdout and Stderr are the program's streams, with nil for the null device. Start closes none of
	// them.
	Stdin, Stdout, Stderr *os.File

	// CPU is the CPU time that the program gets at its start and at each [Process.GrantCPU]. Zero means no
	// limit.
	CPU time.Duration
	// InFlight, if set, returns the number of tool calls that the program is serving. The CPU limit lets it keep
	// the unused CPU time of that many calls.
	InFlight func() int
	// OneCall says that the program is started for one call and ends with it, as a command does.
	OneCall bool
	// Sealed runs an interpreter under [sandbox.Program.Sealed]. It gets no home, no temporary folder and no variable.
	Sealed  bool
	Secrets SecretMode

	// Refusals, if set, keeps what the program is refused.
	Refusals *advice.Record

	Logger hclog.Logger
	// Log is told of each request to the proxy, without a CallID. It is called concurrently, and never after
	// Done is closed. A request goes out only once Log has returned nil.
	Log func(context.Context, journal.BindingUsed) error

	// views returns why the system has no FUSE views, or nil. It is [sandbox.Views] except in tests.
	views func() error
	// network is [egress.System] except in tests.
	network egress.Network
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
	if s.network.Connect == nil {
		s.network = egress.System()
	}
	s.Dir = s.inWorktree(cmp.Or(s.Dir, s.File.Dir()))
	s.ReadOnly = s.ReadOnly || s.Isolation.ReadOnly
}

// problem returns a *composition.Problem about the package, with diagnostics as its remedies.
func (s *Spec) problem(message string, diagnostics ...string) error {
	return &composition.Problem{Source: s.Package.Source, ID: s.Package.Manifest.ID, Message: message, Diagnostics: diagnostics}
}

// explain turns an error from the sandbox into a problem for the user, with the remedy if the error has one.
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
	tree        *sandbox.ProcessTree
	childFilter []byte
	adviser     *adviser
	cpuGrants   atomic.Int64
	done        chan struct{}

	mu sync.Mutex
	// err is the first reason that was recorded for the program's end.
	err error
}

// Start starts the program. ctx bounds only the start, and its later end does not stop the program.
func Start(ctx context.Context, s Spec) (*Process, error) {
	s.setDefaults()
	confined, err := s.confine(ctx)
	if err != nil {
		return nil, err
	}
	proxy, err := s.newProxy()
	if err != nil {
		return nil, err
	}
	private, err := s.prepareEnvironment(&confined, proxy)
	if err != nil {
		return nil, err
	}
	tree, err := sandbox.StartProgram(confined)
	if err != nil {
		private.remove(s.Logger)
		return nil, s.explain(err)
	}
	if proxy != nil {
		proxy.Serve(tree.Sockets())
	}
	p := &Process{
		tree: tree, childFilter: confined.ChildFilter(),
		adviser: s.adviser(&confined, proxy, tree.Sockets()), done: make(chan struct{}),
	}
	go func() {
		defer close(p.done)
		p.watch(&s)
		if proxy != nil {
			proxy.Close()
			p.Observe("")
		}
		private.remove(s.Logger)
	}()
	return p, nil
}

// watch enforces the program's limits, and records why it ended. It returns when all its processes are gone.
func (p *Process) watch(s *Spec) {
	err := process.WatchTree(p.tree, process.TreeLimits{
		Memory: s.Package.Limits.Memory, CPU: s.CPU,
		Calls: func() (begun, open int64) { return p.cpuGrants.Swap(0), int64(s.InFlight()) },
	})
	if err != nil {
		p.Kill(err)
	}
	exit, err := p.tree.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
	case err != nil:
		p.err = fmt.Errorf("the program ended, and its status is lost: %w", err)
	default:
		p.err = &ExitError{Code: exit}
	}
}

// An ExitError reports that a program exited by itself, whether it succeeded or not. As in a shell, the Code
// for death by a signal is 128 plus the signal's number.
type ExitError struct{ Code int }

func (e *ExitError) Error() string { return fmt.Sprintf("the program exited with code %d", e.Code) }

// PID returns the id of the process from which all the program's processes descend.
func (p *Process) PID() int { return p.tree.PID() }

// ChildFilter returns the program's [sandbox.Program.ChildFilter].
func (p *Process) ChildFilter() []byte { return p.childFilter }

// GrantCPU adds Spec.CPU to the CPU time that the program may use. It is called for each new tool call.
func (p *Process) GrantCPU() { p.cpuGrants.Add(1) }

// Terminate asks the program to exit, with SIGTERM, and does not wait.
func (p *Process) Terminate() { p.tree.Terminate() }

// Kill ends all the program's processes, daemons too, and does not wait. Err then returns reason, unless the
// program had already ended.
func (p *Process) Kill(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.tree.Done():
	default:
		p.err = cmp.Or(p.err, reason)
		p.tree.Kill()
	}
}

// Done is closed when the processes, their connections and their temporary folders are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err returns nil while the program runs. After Done is closed it returns a *process.LimitError, the reason
// given to Kill, or an *ExitError.
func (p *Process) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
