// Package process runs one plugin: it starts the program confined, completes
// go-plugin's handshake, opens the stream, holds the program to its memory and
// CPU limits, and leaves nothing behind when it ends.
//
// Health, deadlines and restarts are the host's business.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	// closeGrace is how long Close lets a plugin take to exit.
	closeGrace = time.Second
	// hangUpGrace is how long a plugin may outlive its end of the stream.
	// Nearly always it is exiting, and its status says more than the stream does.
	hangUpGrace = 250 * time.Millisecond
)

// ErrClosed is why a process ended if Close ended it.
var ErrClosed = errors.New("the plugin was shut down")

// A Spec describes a plugin to start.
type Spec struct {
	Name    string   // the program's argv[0]
	Program *os.File // Start runs this very file and does not close it
	Args    []string // after argv[0]
	Sandbox sandbox.Mode
	Memory  int64         // in bytes; 0 is no limit
	CPU     time.Duration // what the start and each TopUp allow; 0 is no limit
	Logger  hclog.Logger  // takes the plugin's output; may be nil
	Handler wire.Handler  // serves the plugin's requests; may be nil
	// Permit, if set, holds the program back, as in [sandbox.Command].
	Permit func() error
	// Mask hides secrets in each line of output, before it is logged or kept. It may be nil.
	Mask func(string) string
}

// A Process is a running plugin. Its invariants:
//
//   - The process and its Conn end together, whichever ends first.
//   - It is never left to the plugin to end: every wait for it has a kill behind it.
//   - Once Done is closed, the process is reaped, its output is read, and its
//     folder and descriptors are gone.
//
// Its methods are safe for concurrent use.
type Process struct {
	spec   Spec
	folder *folder
	output *output
	link   link
	child  *sandbox.Child // nil until the program has started
	topUps atomic.Int64   // since the monitor last looked
	tasks  sync.WaitGroup // the monitor and the sweep

	mu      sync.Mutex
	conn    *wire.Conn // nil until Start succeeds
	reason  error      // the first one given for ending it
	closing bool

	done chan struct{}
	err  error // set before done is closed
}

// Start runs a plugin and connects to it. ctx bounds only the start. On
// failure the error is a *StartError, and no process or file is left.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if spec.Logger == nil {
		spec.Logger = hclog.NewNullLogger()
	}
	if ctx.Err() != nil {
		return nil, &StartError{Message: "the plugin was not started: " + context.Cause(ctx).Error(), cause: context.Cause(ctx)}
	}
	folder, err := newFolder()
	if err != nil {
		return nil, &StartError{
			Message:     "cannot make the plugin's temporary folder: " + err.Error(),
			Diagnostics: []string{"Set TMPDIR to a folder that you can write to."},
			Machine:     true,
			cause:       err,
		}
	}
	p := &Process{spec: spec, folder: folder, output: newOutput(spec.Logger), done: make(chan struct{})}
	if spec.Mask != nil {
		p.output.mask = spec.Mask
	}
	p.tasks.Go(func() { sweepOnce(spec.Logger) })

	conn, err := p.connect(ctx)
	if err != nil {
		return nil, p.abandon(ctx, err)
	}
	p.mu.Lock()
	p.conn = conn
	p.mu.Unlock()
	go p.supervise()
	return p, nil
}

// Conn returns the stream to the plugin. If the plugin dies, calls may fail
// with a bare transport error a moment before Done is closed; Err then says why.
func (p *Process) Conn() *wire.Conn { return p.conn }

// PID returns the process id.
func (p *Process) PID() int { return p.child.PID() }

// TopUp grants the CPU time of one more call. It is one atomic addition.
func (p *Process) TopUp() { p.topUps.Add(1) }

// Done is closed when the process has been reaped and cleaned up after.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err returns nil until Done is closed, and then why the process ended: a
// *LimitError, the reason given to Kill, ErrClosed, the error that ended its
// Conn, or an account of its exit.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Tail returns the last lines of the plugin's output, safe to print.
func (p *Process) Tail() []string { return p.output.tail() }

// Kill ends the process at once, and fails its calls with reason. It does not wait.
func (p *Process) Kill(reason error) {
	if reason == nil {
		reason = errors.New("the plugin was killed")
	}
	p.mu.Lock()
	p.endLocked(reason)
	p.mu.Unlock()
	p.child.Kill()
}

// Close asks the plugin to exit, kills it if it has not within a second, and
// waits for Done. It may be called more than once.
func (p *Process) Close() {
	p.mu.Lock()
	p.closing = true
	p.endLocked(ErrClosed)
	p.mu.Unlock()
	<-p.done
}

func (p *Process) endLocked(reason error) {
	select {
	case <-p.child.Done():
		return // it ended by itself, which is the truer reason
	default:
	}
	if p.reason == nil {
		p.reason = reason
	}
	if p.conn != nil {
		p.conn.Close(p.reason)
	}
}

// supervise waits for the process or its stream to end, and ends the other.
func (p *Process) supervise() {
	var lingered error
	select {
	case <-p.child.Done():
	case <-p.conn.Done():
		lingered = p.afterStream()
	}
	p.err = p.release(lingered)
	close(p.done)
}

// afterStream ends a process whose stream has ended. If the plugin hung up and
// then had to be killed, it returns that as the likely reason.
func (p *Process) afterStream() error {
	p.mu.Lock()
	closing := p.closing
	p.mu.Unlock()
	switch err := p.conn.Err(); {
	case closing:
		// go-plugin's shutdown request has no deadline of its own.
		timer := time.AfterFunc(closeGrace, p.child.Kill)
		defer timer.Stop()
		p.link.close()
	case errors.Is(err, io.EOF) || status.Code(err) == codes.Unavailable:
		if !p.exitsWithin(hangUpGrace) {
			return fmt.Errorf("the plugin hung up and was killed: %w", err)
		}
	default:
		p.Kill(err)
	}
	return nil
}

func (p *Process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.child.Done():
		return true
	case <-time.After(d):
		return false
	}
}

// release kills the process if it is running, frees all that it holds, and
// returns why it ended. suspected is the reason if nothing but this kill explains it.
func (p *Process) release(suspected error) error {
	why := suspected
	if p.child != nil {
		p.child.Kill()
		<-p.child.Done()
		p.output.drain()
		why = p.explain(suspected)
	}
	p.mu.Lock()
	if p.conn != nil {
		p.conn.Close(why)
	}
	p.mu.Unlock()
	p.tasks.Wait()
	p.link.close()
	p.output.flush()
	if err := p.folder.remove(); err != nil {
		p.spec.Logger.Warn("cannot remove the plugin's temporary folder", "error", err)
	}
	return why
}
