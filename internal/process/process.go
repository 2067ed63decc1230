// Package process runs one plugin: it starts the program confined, completes
// go-plugin's handshake, opens the stream, holds the program to its memory and
// CPU limits, and leaves nothing behind when it ends.
//
// Health checks, deadlines and restarts are left to the host.
package process

import (
	"cmp"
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
	// hangUpGrace is how long a plugin may live on after it has closed its end of the stream. Such a plugin is
	// nearly always exiting, and its exit status explains more than the stream's error does.
	hangUpGrace = 250 * time.Millisecond
)

// ErrClosed is the error of a process that [Process.Close] ended.
var ErrClosed = errors.New("the plugin was shut down")

// A Spec describes a plugin to start.
type Spec struct {
	// Name is the program's argv[0].
	Name string
	// Program is the executable. Start runs this very file, and does not close it.
	Program *os.File
	// Args are the arguments after argv[0].
	Args    []string
	Sandbox sandbox.Mode
	// Memory is the memory limit in bytes. Zero means no limit.
	Memory int64
	// CPU is the CPU time that the plugin gets at its start and at each [Process.GrantCPU]. Zero means no
	// limit.
	CPU time.Duration
	// Logger, if set, receives the plugin's output.
	Logger hclog.Logger
	// Handler, if set, serves the plugin's requests to the host.
	Handler wire.Handler
	// Permit, if set, must return nil before any instruction of the program runs, as in [sandbox.Command].
	Permit func() error
	// Mask hides secrets in each line of output, before it is logged or kept. It may be nil.
	Mask func(string) string
}

// A Process is a running plugin. Its invariants:
//
//   - The process and its Conn end together, whichever ends first.
//   - The host never depends on the plugin to exit. Every wait for the plugin ends in a kill.
//   - Once Done is closed, the process is reaped, its output is read, and its folder and descriptors are gone.
//
// Its methods are safe for concurrent use.
type Process struct {
	spec   Spec
	folder *Folder
	output *output
	link   link
	// child is nil until the program has started.
	child *sandbox.Child
	// cpuGrants counts the calls of GrantCPU since the monitor last measured the process.
	cpuGrants atomic.Int64
	// tasks tracks the goroutines of the monitor and of the removal of abandoned folders.
	tasks sync.WaitGroup

	mu sync.Mutex
	// conn is nil until Start succeeds.
	conn *wire.Conn
	// reason is the first reason that was given for ending the process.
	reason  error
	closing bool

	done chan struct{}
	// err says why the process ended. It is set before done is closed.
	err error
}

// Start runs a plugin and connects to it. ctx bounds only the start. On
// failure the error is a *StartError, and no process or file is left.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	spec.Logger = cmp.Or(spec.Logger, hclog.NewNullLogger())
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

// GrantCPU gives the plugin the CPU time of one more call. It costs only an atomic addition.
func (p *Process) GrantCPU() { p.cpuGrants.Add(1) }

// Done is closed when the process has been reaped and its folder and descriptors are gone.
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

// Tail returns the first and last lines of the plugin's output, safe to print.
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
		// The process has already ended by itself, so its exit status is reported in place of the caller's reason.
		return
	default:
	}
	p.reason = cmp.Or(p.reason, reason)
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

// afterStream makes sure that a process whose stream has ended also exits. If the plugin closed the stream and
// then keeps running, afterStream returns the error to report once it has been killed.
func (p *Process) afterStream() error {
	p.mu.Lock()
	closing := p.closing
	p.mu.Unlock()
	switch err := p.conn.Err(); {
	case closing:
		// The plugin is killed after closeGrace, since go-plugin's shutdown request has no deadline of its own.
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

// release kills the process if it is running, frees all that it holds, and returns why it ended. If the process
// shows no other cause of death, release returns suspected.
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
	if err := p.folder.Remove(); err != nil {
		p.spec.Logger.Warn("cannot remove the plugin's temporary folder", "error", err)
	}
	return why
}
