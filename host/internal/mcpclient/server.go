// Package mcpclient runs an MCP server in the sandbox and makes it look like a plugin to the host, so that
// health checks, deadlines, retirement and restarts are the same for both.
//
// The package does not use the MCP SDK's client. That client decodes schemas and structured results into
// float64, which rounds large integers, and it ends the session at the first line that is not JSON.
package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/wire"
)

// exitGrace is how long a server may take to exit once its input or its output is closed, and again after SIGTERM.
const exitGrace = 500 * time.Millisecond

var (
	errClosed = errors.New("the server was shut down")
	errHungUp = errors.New("the server closed its output and was killed")
)

// A Server is a running MCP server. Its invariants:
//
//   - The program and the Conn end together, whichever ends first.
//   - Once Done is closed, the program and its children are gone, and so are its descriptors.
//
// It is safe for concurrent use.
type Server struct {
	*program.Process
	*adapter
	output *process.Capture
	stdin  *os.File
	done   chan struct{}
	// ended holds the error for Err once the server has ended.
	ended atomic.Pointer[error]
}

// Start runs a server and completes MCP's handshake. It sets the standard streams of spec, and ctx bounds only
// the start. On failure no process or file is left, and the error comes from [program.Start] or is a
// [*process.StartError].
func Start(ctx context.Context, spec program.Spec, config Config) (*Server, error) {
	s, err := start(ctx, spec, config, false)
	_, failed := errors.AsType[*process.StartError](err)
	if failed && ctx.Err() == nil && config.offerFor(config.Audience.Client()).revision == statelessRevision {
		// Some servers exit if their first message is not the handshake.
		return start(ctx, spec, config, true)
	}
	return s, err
}

// GeneralRemedy ends the diagnostics of a failed handshake, for want of a known cause.
const GeneralRemedy = "Check that its command and args start an MCP server on stdio, and that its grants cover what it needs to start."

// start is one try at [Start]. With handshakeFirst, the stateless revision is not the first to be tried.
func start(ctx context.Context, spec program.Spec, config Config, handshakeFirst bool) (*Server, error) {
	s, stdout, err := launch(ctx, spec)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	lines := newStdio()
	a := newAdapter(life, config, lines, s.output.Line)
	if handshakeFirst {
		a.offer.revision = defaultRevision
	}
	a.adviser = s.Process
	s.adapter = a
	go s.supervise(lines, stdout, end)

	ctx, cancel := lifetime.Within(ctx, life)
	defer cancel()
	if err := a.initialize(ctx); err != nil {
		ended := life.Err() != nil
		s.Kill(err)
		<-s.done
		if ended {
			err = s.Err()
		}
		failure := &process.StartError{Message: fmt.Sprintf("it did not complete the MCP handshake: %v", err)}
		for _, line := range s.Tail() {
			failure.Diagnostics = append(failure.Diagnostics, "output: "+line)
		}
		failure.Diagnostics = append(failure.Diagnostics, s.StartAdvice(err)...)
		failure.Diagnostics = append(failure.Diagnostics, GeneralRemedy)
		return nil, failure
	}
	s.Observe("")
	return s, nil
}

// launch starts the server's program with pipes for its streams, and returns the read end of its standard
// output.
func launch(ctx context.Context, spec program.Spec) (_ *Server, stdout *os.File, err error) {
	s := &Server{done: make(chan struct{})}
	s.output, spec.Stderr, err = process.NewCapture(spec.Logger, spec.Vault.For(spec.Package.Grants).Mask)
	if err != nil {
		return nil, nil, err
	}
	spec.Stdin, s.stdin, err = os.Pipe()
	if err == nil {
		stdout, spec.Stdout, err = os.Pipe()
	}
	if err == nil {
		s.Process, err = program.Start(ctx, spec)
	}
	closeAll(spec.Stdin, spec.Stdout, spec.Stderr)
	if err != nil {
		closeAll(s.stdin, stdout)
		s.output.Close()
		return nil, nil, err
	}
	return s, stdout, nil
}

// closeAll closes pipes, which may be nil or closed already.
func closeAll(pipes ...*os.File) {
	for _, p := range pipes {
		_ = p.Close()
	}
}

// supervise runs the adapter until the program has ended, and then frees everything.
func (s *Server) supervise(lines *stdio, stdout *os.File, end context.CancelFunc) {
	defer close(s.done)
	var tasks sync.WaitGroup
	hungUp := make(chan struct{})
	tasks.Go(s.watch)
	tasks.Go(func() { lines.write(s.life, s.stdin) })
	tasks.Go(func() {
		defer close(hungUp)
		s.rpc.readLines(stdout)
	})

	select {
	case <-s.Process.Done():
	case <-hungUp:
		s.killAfter(exitGrace, errHungUp)
	case <-s.conn.Done():
		// MCP asks a server to exit by closing its input, and then with SIGTERM. Some save their data only on the signal.
		closeAll(s.stdin)
		terminate := time.AfterFunc(exitGrace, s.Terminate)
		s.killAfter(2*exitGrace, errClosed)
		terminate.Stop()
	}
	// The server's last output is awaited only briefly, since without a sandbox a child process may hold the
	// pipe open.
	select {
	case <-hungUp:
	case <-time.After(exitGrace):
	}
	s.conn.Close(s.Err())
	end()
	closeAll(s.stdin, stdout)
	tasks.Wait()
	s.output.Close()
	s.ended.Store(new(s.explainCrash()))
}

// Err returns why the server has ended, as [program.Process.Err] does. Once Done is closed, it has any advice too.
func (s *Server) Err() error {
	if ended := s.ended.Load(); ended != nil {
		return *ended
	}
	return s.Process.Err()
}

// killAfter waits for the program to end, and kills it if that takes longer than grace.
func (s *Server) killAfter(grace time.Duration, reason error) {
	defer time.AfterFunc(grace, func() { s.Process.Kill(reason) }).Stop()
	<-s.Process.Done()
}

// Conn returns the connection on which the server answers as a plugin does.
func (s *Server) Conn() *wire.Conn { return s.conn }

// Done is closed when the server has ended and its pipes and folders are gone.
func (s *Server) Done() <-chan struct{} { return s.done }

// Tail returns the first and last lines that the server printed apart from its MCP messages, in a form that is safe to
// print.
func (s *Server) Tail() []string { return s.output.Tail() }

// Kill ends the server at once, and fails its calls with reason. It does not wait.
func (s *Server) Kill(reason error) {
	s.Process.Kill(reason)
	s.conn.Close(reason)
}

// Close asks the server to exit, kills it if it does not, and waits for Done. It is idempotent.
func (s *Server) Close() {
	s.conn.Close(errClosed)
	<-s.done
}
