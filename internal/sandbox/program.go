package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Program describes an existing program, such as an MCP server or a command,
// and what it may reach. All paths are absolute. StartProgram closes none of
// its files.
type Program struct {
	// Argv is the command line. Argv[0] is the path to execute.
	Argv []string
	// Env is the program's whole environment.
	Env []string
	// Dir is the working directory. Naming it here grants no access to it.
	Dir string

	// Stdin, Stdout and Stderr are the program's streams, with nil for the null device.
	Stdin, Stdout, Stderr *os.File

	// Own lists the program's private folders, such as its home, which it may write. Like Read and Roots, they
	// stay open even below a hidden path.
	Own []string
	// Read lists the paths besides the system's that the program may read and execute. Missing ones are
	// skipped.
	Read []string

	// Views lists the folders that the program sees through FUSE. No two may overlap. A path in Own, Read or
	// Roots that is inside a view is mounted over it.
	Views []View
	Roots []Root
	// Protected lists the paths to guard inside Roots and Read. Inside a View, the view's server does the
	// guarding.
	Protected []Protected
	// Trusted lists the protected files that hosts load, which are the composition and the lock. See
	// [protect.Marker].
	Trusted []string

	// Sealed confines an interpreter whose forked children run hostile code. It can read only Read and the system's
	// libraries, and can make no socket but a connected pair and execute no program. Each child must apply
	// [Program.ChildFilter] to itself. A sealed program has no Own, Views, Roots, Proxy or Watch.
	Sealed bool

	// Proxy lets the program reach [ProcessTree.Sockets].
	Proxy bool
	// Watch asks for [Sockets.Names] and [Sockets.Tap], through which the host learns where the program tries to
	// connect. It opens nothing to the program, and has no effect on a system without namespaces.
	Watch bool
	// Ports lists the ports at which the program's connections reach the host, whatever address they are made to.
	// Replaced maps files of the system's resolver, such as /etc/hosts, to files that Read names, which the
	// program sees in their place. Both apply only with Proxy or Watch, in a network namespace.
	Ports    []uint16
	Replaced map[string]string
	// ProxyLogin is the USER:PASSWORD, if any, to put before the proxy's address where there is no network namespace.
	ProxyLogin string

	// Memory is the memory limit in bytes, from which each process's kernel limit is derived, as for [Command].
	Memory int64
	Mode   Mode
}

var errNoProgram = errors.New("there is no program to run")

func (p *Program) validate() error {
	paths := slices.Concat(p.Argv[:min(1, len(p.Argv))], p.Own, p.Read)
	for _, root := range p.Roots {
		paths = append(paths, root.Path)
	}
	for _, v := range p.Views {
		paths = append(paths, v.Path)
	}
	for _, protected := range p.Protected {
		paths = append(paths, protected.Path)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the sandbox needs an absolute path, and got %q", path)
		}
	}
	if slices.ContainsFunc(slices.Concat(p.Argv, p.Env), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return errors.New("an argument or a variable holds a NUL byte, which no program can be given")
	}
	return nil
}

// A Root is a granted file, or a folder and all below it.
type Root struct {
	Path  string
	Write bool
}

// A View is a granted folder that the program sees through FUSE. It needs a
// system on which [Views] returns nil.
type View struct {
	Root
	Server ViewServer
}

// A ViewServer is the file system behind a View.
type ViewServer interface {
	// Serve takes over device, an open /dev/fuse, and answers its requests until done is closed. It must let
	// the kernel look up mountPoints, even hidden ones, so that other mounts can be made on them.
	Serve(device int, mountPoints []string) (done <-chan struct{}, err error)
}

// Views returns why this system cannot give programs a FUSE [View], or nil if it can. Its first call starts a
// short-lived process.
func Views() error { return thisSystem().views() }

// ErrNoNamespaces is wrapped by the error of [Views] if the system has no user namespaces, and so cannot guard
// a folder with mounts either.
var ErrNoNamespaces = errors.New("there are no user namespaces")

// ViewRemedy tells the user how to make FUSE views work on their system.
const ViewRemedy = "Let your account read and write /dev/fuse (modprobe fuse, and chmod 666 /dev/fuse; for a container, --device /dev/fuse)."

// A Protected is a path that a program cannot change, even inside a writable Root. The path need not exist.
type Protected struct {
	Path string
	// Hidden forbids reading the path too.
	Hidden bool
}

// A NamespaceError is the refusal of a grant that only namespaces can enforce,
// on a system that does not offer them.
type NamespaceError struct {
	// Need is the grant that needs namespaces: "workspace", or "http or tcp".
	Need string
	// Path is the protected path that a workspace grant would expose. It is empty for other grants.
	Path string
	// Reason says why the system has no namespaces.
	Reason string
}

func (e *NamespaceError) Error() string {
	purpose := "to keep the program to the proxy"
	if e.Path != "" {
		purpose = "to protect " + e.Path
	}
	return fmt.Sprintf("the %s grant needs user namespaces %s, and this system has none to offer: %s", e.Need, purpose, e.Reason)
}

// Remedy tells the user how to allow namespaces, or how to do without them.
func (e *NamespaceError) Remedy() string {
	instead := "remove the grant"
	if e.Path != "" {
		instead = "grant a folder that does not hold that path, with direct: true if it is writable"
	}
	return NamespaceRemedy() + ", or " + instead +
		". If you trust the package, FROCKHOST_SANDBOX=best-effort runs it without this guard."
}

// A ProcessTree is a started Program and every process that descends from it. Its
// methods are safe for concurrent use.
type ProcessTree struct {
	child   *Child
	sockets Sockets
	done    <-chan struct{}
	kill    func()
	ask     func() // Asks the program to exit.
	measure func() (cpu time.Duration, memory int64, err error)

	mu sync.Mutex
	// cpu is the highest CPU time measured so far, which keeps Usage from going backwards.
	cpu time.Duration
}

// PID returns the id of the process from which all the program's processes descend.
func (f *ProcessTree) PID() int { return f.child.PID() }

// Kill ends all the program's processes, daemons too. It does not wait.
func (f *ProcessTree) Kill() { f.kill() }

// Terminate sends SIGTERM to the program's process group, on the systems that have signals. It does not wait.
func (f *ProcessTree) Terminate() { f.ask() }

// Done is closed when the program's first process has ended and all its other processes are gone.
func (f *ProcessTree) Done() <-chan struct{} { return f.done }

// Wait waits for Done and returns the first process's exit code. As in a
// shell, death by a signal is 128 plus its number.
func (f *ProcessTree) Wait() (exit int, err error) {
	<-f.done
	state, err := f.child.Wait()
	if err != nil {
		return -1, err
	}
	return exitCode(state), nil
}

// Usage returns the CPU time that all the processes have used, ended ones
// included, and the bytes of memory that they hold. It fails once they are gone.
func (f *ProcessTree) Usage() (cpu time.Duration, memory int64, err error) {
	cpu, memory, err = f.measure()
	select {
	case <-f.child.Done():
		// The first process has been reaped, so its id may now be another process's, and the measurement cannot
		// be trusted.
		return 0, 0, os.ErrProcessDone
	default:
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cpu = max(f.cpu, cpu)
	return f.cpu, memory, err
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
