package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ProxyAddress is where a program finds the proxy, in its own network namespace.
const ProxyAddress = "127.0.0.1:3128"

// A Program describes an existing program, such as an MCP server or a command,
// and what it may reach. All paths are absolute. StartProgram closes none of
// its files.
type Program struct {
	Argv []string // Argv[0] is the path to execute
	Env  []string // the whole environment
	Dir  string   // the working directory, which grants nothing

	Stdin, Stdout, Stderr *os.File // nil is the null device

	// Own, Read and Roots hold even below a hidden path.
	Own  []string // private folders to write in, such as its home
	Read []string // to read and execute, besides the system's; missing ones are skipped

	Views []View // no two overlap. Own, Read and Roots hold inside them too
	Roots []Root
	// Protected paths are guarded in Roots and Read. A View's server guards its own.
	Protected []Protected
	// Trusted are the protected files that hosts load, for a [protect.Marker].
	Trusted []string

	Proxy  bool  // whether it can connect to Family.Listener
	Memory int64 // as in Command, for each process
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
	// Serve takes over device, an open /dev/fuse, and answers its requests until
	// done is closed. It lets the kernel reach mountPoints, even hidden ones.
	Serve(device int, mountPoints []string) (done <-chan struct{}, err error)
}

// Views returns why programs can have no View on this system, or nil. Its first
// call starts a short-lived process.
func Views() error { return thisSystem().views() }

// ErrNoNamespaces is wrapped by the error of [Views] where mounts are lacking too.
var ErrNoNamespaces = errors.New("there are no user namespaces")

// ViewRemedy says how to give a system views.
const ViewRemedy = "Let your account read and write /dev/fuse (modprobe fuse, and chmod 666 /dev/fuse; for a container, --device /dev/fuse)."

// A Protected path cannot be changed through any Root. It need not exist.
type Protected struct {
	Path   string
	Hidden bool // nor read
}

// A NamespaceError is the refusal of a grant that only namespaces can enforce,
// on a system that does not offer them.
type NamespaceError struct {
	Need   string // the grant: "workspace" or "http"
	Path   string // for "workspace", the protected path that the grant would expose
	Reason string // why there are no namespaces
}

func (e *NamespaceError) Error() string {
	purpose := "to keep the program to the proxy"
	if e.Path != "" {
		purpose = "to protect " + e.Path
	}
	return fmt.Sprintf("the %s grant needs user namespaces %s, and this system has none to offer: %s", e.Need, purpose, e.Reason)
}

// Remedy says what the user can do about it.
func (e *NamespaceError) Remedy() string {
	instead := "remove the grant"
	if e.Path != "" {
		instead = "grant a folder that does not hold that path, with direct: true if it is writable"
	}
	return "Allow unprivileged user namespaces (sysctl user.max_user_namespaces above 0; on Ubuntu, " +
		"kernel.apparmor_restrict_unprivileged_userns=0; in a container, a profile that permits them), or " + instead +
		". If you trust the package, FROCKHOST_SANDBOX=best-effort runs it without this guard."
}

// A Family is a started Program and every process that descends from it. Its
// methods are safe for concurrent use.
type Family struct {
	child    *Child
	listener net.Listener
	done     <-chan struct{}
	kill     func()
	measure  func() (cpu time.Duration, memory int64, err error)

	mu  sync.Mutex
	cpu time.Duration // the most that was measured
}

// PID returns the id of the process from which all the others descend.
func (f *Family) PID() int { return f.child.PID() }

// Listener returns what the program reaches as its proxy, or nil if
// Program.Proxy was not set. Its address is ProxyAddress, except where the
// program has no network namespace: Env then names the real one in its place.
// The caller closes it.
func (f *Family) Listener() net.Listener { return f.listener }

// Kill ends every process, daemons too. It does not wait.
func (f *Family) Kill() { f.kill() }

// Done is closed when the first process has ended and the others are gone.
func (f *Family) Done() <-chan struct{} { return f.done }

// Wait waits for Done and returns the first process's exit code. As in a
// shell, death by a signal is 128 plus its number.
func (f *Family) Wait() (exit int, err error) {
	<-f.done
	state, err := f.child.Wait()
	if err != nil {
		return -1, err
	}
	return exitCode(state), nil
}

// Usage returns the CPU time that all the processes have used, ended ones
// included, and the bytes of memory that they hold. It fails once they are gone.
func (f *Family) Usage() (cpu time.Duration, memory int64, err error) {
	cpu, memory, err = f.measure()
	select {
	case <-f.child.Done(): // and its id may be another's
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

// withHostProxy starts a program that has no network namespace. Its proxy, if
// any, listens on a free port of the host's, which replaces ProxyAddress in env.
func withHostProxy(p Program, start func(env []string) (*Family, error)) (*Family, error) {
	if !p.Proxy {
		return start(p.Env)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the proxy: %w", err)
	}
	env := make([]string, len(p.Env))
	for i, entry := range p.Env {
		env[i] = strings.ReplaceAll(entry, ProxyAddress, listener.Addr().String())
	}
	f, err := start(env)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	f.listener = listener
	return f, nil
}
