// Package sandbox starts programs that are not trusted.
//
// # The problem
//
// A package's code must reach nothing but what the host hands it. The sandbox has to enforce that for an
// ordinary user, with no root, daemon or container, and has to start a plugin in milliseconds. Go can run no
// code of its own between fork and exec, so the restrictions are applied by the host's own binary, executed
// again as a small helper process.
//
// There are two profiles. [Start] runs a plugin, which can use one folder, listen on a unix socket there, and
// start threads. [StartProgram] runs an existing program, such as an MCP server or a command, which may also
// start other programs and open the folders that it is granted. A sealed program (sealed_linux.go) is
// started in the same way, but has no more rights than a plugin. Only Linux can confine any of them. Other systems
// run them unconfined, and only if the [Mode] allows that.
//
// # Invariants
//
//   - No instruction of the program runs until all its restrictions are in place. A step that fails ends the
//     process, so under [Required] a program is confined fully or does not run.
//   - The policy is worked out here, in the host. The helper processes, in packages launcher and supervisor,
//     only carry out a plan.
//   - A program gets only the environment and the descriptors that it is given, and no capabilities.
//   - Every process of a confined program dies with the host, even if the host is killed.
//
// # Steps
//
//  1. The host checks the Mode against what the kernel offers (support.go).
//  2. It builds a Landlock ruleset of the paths that may be opened (landlock_linux.go), and a seccomp filter of
//     the system calls that may be made (syscalls_linux.go). For an existing program it also plans the mounts
//     that guard what Landlock cannot (layout_linux.go).
//  3. For an existing program, the host starts a supervisor in new namespaces (program_linux.go). The
//     supervisor makes the mounts, sends the host the FUSE devices and the proxy's socket, and stays as the
//     ancestor of all the program's processes.
//  4. The host, or the supervisor, starts a launcher (start_linux.go). The launcher drops its capabilities,
//     applies the ruleset, the filter and the resource limits to itself, and executes the program.
//  5. The host reads a status pipe. The pipe closes empty when the program is executed, and otherwise names the
//     step that failed.
//
// # Why the seccomp filter is assembled here
//
// libseccomp's Go binding needs cgo, and the host is a static binary. The pure Go elastic/go-seccomp-bpf cannot
// compare a masked argument with a value, which the rules for clone, open and socket need. Each such rule would
// become several tests of single bits, which are harder to review than the short assembler in seccomp_linux.go.
//
// docs/security.md describes the security model and its gaps.
package sandbox

import (
	"os"
	"runtime"
	"sync"
)

// Mode says how much confinement a program must have. In every mode it gets
// only the given environment and no input, and on Linux it dies with the host.
type Mode int

const (
	// Required confines a program fully, or refuses to start it.
	Required Mode = iota
	// BestEffort applies whatever confinement this system offers.
	BestEffort
	// Off does not confine a program.
	Off
)

// String returns "required", "best-effort" or "off".
func (m Mode) String() string {
	switch m {
	case BestEffort:
		return "best-effort"
	case Off:
		return "off"
	}
	return "required"
}

// An UnavailableError is the refusal to start a program under Required on a
// system that cannot confine it.
type UnavailableError struct{ Reason string }

func (e *UnavailableError) Error() string {
	return "this system cannot confine plugins: " + e.Reason
}

// Remedy tells the user how to run packages on a system that cannot confine them.
func (e *UnavailableError) Remedy() string {
	return "If you trust these packages, set FROCKHOST_SANDBOX=best-effort, which confines wherever it can, or pass --no-sandbox."
}

// A Command describes a program to start. Start closes none of its files.
type Command struct {
	// Program is the executable. On Linux this very descriptor runs, whatever
	// has become of its path.
	Program *os.File
	// Args is the command line, with the program's name first.
	Args []string
	// Env is the program's whole environment.
	Env []string
	// Dir is the working directory, and the only place where the program may write.
	Dir    string
	Stdout *os.File
	Stderr *os.File
	Mode   Mode

	// Permit, if set, is called while the process is being confined. No instruction of the program runs until
	// Permit returns nil. If Permit fails, Start returns its error.
	Permit func() error

	// Memory, if positive, is the limit in bytes that the caller enforces by measuring the process from time to
	// time. The kernel is given a ceiling somewhat above it, which stops a heap or a file from outgrowing the
	// machine between two measurements.
	Memory int64
}

func (c Command) permit() error {
	if c.Permit == nil {
		return nil
	}
	return c.Permit()
}

// A Child is a started program. Its methods are safe for concurrent use.
type Child struct {
	process *os.Process
	done    chan struct{}

	mu sync.Mutex
	// reaped is set once the process has been waited for. Its id may then be another process's, and must not be
	// signalled.
	reaped bool
	state  *os.ProcessState
	err    error
}

// PID returns the process id.
func (c *Child) PID() int { return c.process.Pid }

// Done is closed when the process has ended and has been reaped.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait waits for Done and returns how the process ended.
func (c *Child) Wait() (*os.ProcessState, error) {
	<-c.done
	return c.state, c.err
}

// Kill ends the process and its process group, even if they are stopped. It does not wait.
func (c *Child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.reaped {
		killGroup(c.process)
	}
}

// spawn starts the executable at path with no input and with c's output streams. The files in extra become its
// descriptors from 3 on.
func spawn(path string, c Command, env []string, extra ...*os.File) (*Child, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return startChild(path, c.Args, &os.ProcAttr{
		Dir: c.Dir,
		// The slice is never nil, since nil would pass on the host's environment.
		Env:   append([]string{}, env...),
		Files: append([]*os.File{null, c.Stdout, c.Stderr}, extra...),
		Sys:   detached(),
	})
}

func startChild(path string, args []string, attr *os.ProcAttr) (*Child, error) {
	child := &Child{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked
		// ends, so that thread is kept for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		process, err := os.StartProcess(path, args, attr)
		child.process = process
		started <- err
		if err == nil {
			child.reap()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

func (c *Child) reap() {
	state, err := c.process.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	// The process group is killed because an unconfined program may have left children behind.
	killGroup(c.process)
	c.reaped, c.state, c.err = true, state, err
	close(c.done)
}
