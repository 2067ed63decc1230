// Package sandbox starts a program that is not trusted.
//
// On Linux the program can use one folder, listen on a unix socket there, and
// start threads. Landlock, a seccomp allowlist and an empty capability set deny
// the rest, with no need for root, a daemon or a container. Other systems can
// only run it unconfined, and do so only when the Mode says that they may.
//
// That is the profile for plugins, which Start applies. StartProgram applies a
// second one, for existing programs: they may start others and open what is
// granted, and namespaces enforce what Landlock cannot.
//
// docs/security.md describes the model and its gaps.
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
	Required   Mode = iota // confine fully, or refuse to start
	BestEffort             // apply whatever this system offers
	Off                    // do not confine
)

// An UnavailableError is the refusal to start a program under Required on a
// system that cannot confine it.
type UnavailableError struct{ Reason string }

func (e *UnavailableError) Error() string {
	return "this system cannot confine plugins: " + e.Reason
}

// Remedy says what the user can do about it.
func (e *UnavailableError) Remedy() string {
	return "If you trust these packages, set FROCKHOST_SANDBOX=best-effort, which confines wherever it can, or pass --no-sandbox."
}

// A Command describes a program to start. Start closes none of its files.
type Command struct {
	// Program is the executable. On Linux this very descriptor runs, whatever
	// has become of its path.
	Program *os.File
	Args    []string // with the program's name first
	Env     []string // the whole environment
	Dir     string   // the working directory, and the one place that it may write
	Stdout  *os.File
	Stderr  *os.File
	Mode    Mode

	// Permit, if set, is called while the process is being confined. Nothing
	// of the program runs until it returns nil, and its error is Start's.
	Permit func() error

	// Memory, if positive, is the limit in bytes that the caller enforces by
	// watching. The kernel is given a ceiling somewhat above it, which stops a
	// heap or a file from outgrowing the machine between two looks.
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

	mu     sync.Mutex
	reaped bool // the id may now be another process's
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

// Kill ends the process and its process group, even if they are stopped. It
// does not wait.
func (c *Child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.reaped {
		killGroup(c.process)
	}
}

// spawn starts path with no input, the command's output, and extra as
// descriptors from 3 on.
func spawn(path string, c Command, env []string, extra ...*os.File) (*Child, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return startChild(path, c.Args, &os.ProcAttr{
		Dir:   c.Dir,
		Env:   append([]string{}, env...), // nil would mean the host's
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
	killGroup(c.process) // an unconfined program may have left children
	c.reaped, c.state, c.err = true, state, err
	close(c.done)
}
