// Package python runs the Python cells of builtin:code.
//
// # The problem
//
// A cell is hostile code in a language that cannot be confined from inside: it can rewrite anything in its process,
// and leave threads and patched modules behind. So each cell needs a new process. But Python takes over ten
// milliseconds to start, and its sandbox takes more, which is too slow for cells that come back to back.
//
// # Invariants
//
//   - A process runs one cell, and is killed before the next cell of its interpreter is sent.
//   - The interpreter itself runs no cell, and never sees a cell's code or data, so a fork inherits neither.
//   - A cell can reach nothing but its own socket to the host. See [sandbox.Program.Sealed].
//   - Nothing that a cell sends is trusted. Its requests go through the package's bindings, as those of JavaScript
//     do, and a message that breaks the protocol ends that cell's interpreter.
//
// # Steps
//
//  1. A [Starter] starts the machine's Python, sealed, and sends it the driver, which is the files in driver/.
//  2. The interpreter forks a child, and passes the host a socket to it. It then forks a spare (driver/parent.py).
//  3. The host makes the interpreter look like a plugin (interpreter.go), so an [instance.Pool] gives it calls and
//     deadlines as it does for JavaScript.
//  4. For a call, the host sends the cell's code on the socket, and serves its requests (cell.go, driver/cell.py).
//  5. The interpreter kills the child, and passes on the spare's socket.
package python

import (
	"context"
	"sync"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

// A Starter is the [instance.Starter] of interpreters. It is safe for concurrent use.
type Starter struct {
	// Program names the package, its composition and its sandbox. The Starter adds the rest.
	Program program.Spec
	// Cleared waits until the package's code may run. An error fails the start.
	Cleared func() error
	// Handler serves the requests of cells to the host.
	Handler wire.Handler

	mu sync.Mutex
	// path is where Python was found. It is kept because asking a version manager's shim is slow.
	path string
}

// Opaque reports false, since a cell has no authority but the package's bindings.
func (*Starter) Opaque() bool { return false }

// Recheck accepts any report, since the host makes an interpreter's report from the manifest.
func (*Starter) Recheck(*instance.Spec, *manifest.Report) failure.List { return nil }

// Start starts an interpreter, and waits until it has a child ready. Its failures are temporary, since they are the
// machine's, and end when a working Python is installed.
func (s *Starter) Start(ctx context.Context, spec *instance.Spec, _ *instance.Callers) (instance.Process, failure.List) {
	path, err := s.find(ctx)
	if err == nil {
		err = s.Cleared()
	}
	if err != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, err).MarkTemporary()
	}
	ctx, cancel := instance.WithPhaseTimeout(ctx)
	defer cancel()
	started, err := startInterpreter(ctx, s.Program, path, s.Handler, spec.Logger)
	if err != nil {
		s.forget()
		return nil, spec.Subject().FailedWith(failure.Mount, err).MarkTemporary()
	}
	return started, nil
}

func (s *Starter) find(ctx context.Context) (_ string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path == "" {
		s.path, err = program.FindPython3(ctx, s.Program)
	}
	return s.path, err
}

// forget makes the next start look for Python again, in case an upgrade has moved it.
func (s *Starter) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.path = ""
}
