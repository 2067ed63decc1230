package python

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

//go:embed driver/*.py
var driver embed.FS

// bootstrap is the interpreter's program. It reads a setup from its standard input, and imports the driver's modules
// from there, since the interpreter can open no file of the host's.
const bootstrap = `# frockhost's Python cells
import importlib.machinery, json, sys
setup = json.loads(sys.stdin.buffer.readline())
class Driver:
    def find_spec(name, *_): return importlib.machinery.ModuleSpec(name, Driver) if name in setup["modules"] else None
    def create_module(spec): pass
    def exec_module(module): exec(compile(setup["modules"][module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Driver)
import frockhost_parent
frockhost_parent.main(setup["filter"])`

// A setup is the first line that an interpreter is sent.
type setup struct {
	// Modules holds the source of each driver/NAME.py, under the name frockhost_NAME.
	Modules map[string]string `json:"modules"`
	Filter  []byte            `json:"filter"`
}

// An order tells the interpreter what to do with the child whose socket it has passed last.
type order byte

const (
	// interrupt has the child report its logs and the line that it has reached.
	interrupt order = 'i'
	// replace kills the child. The interpreter answers with a socket to the next child.
	replace order = 'r'
	// quit kills the child, and has the interpreter exit with the child's exit code.
	quit order = 'q'
)

// maxOutput bounds the bytes kept of what an interpreter prints when it fails.
const maxOutput = 4 << 10

// An interpreter is a sealed Python that forks a child for each cell, together with the host's adapter that makes it
// answer the plugin protocol. It is an [instance.Process], and must be given one call at a time.
type interpreter struct {
	program *program.Process
	memory  int64
	control *net.UnixConn
	conn    *wire.Conn
	// first is the socket to the first child, until a cell takes it. Later sockets wait in control.
	first  atomic.Pointer[os.File]
	output string // output is what the interpreter wrote to its standard error. It is set before done is closed.
	done   chan struct{}
}

func startInterpreter(ctx context.Context, spec program.Spec, path string, host wire.Handler, logger hclog.Logger) (*interpreter, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	in := &interpreter{control: control, memory: spec.Package.Limits.Memory, done: make(chan struct{})}
	in.conn = in.adapt(&spec.Package, host)
	// The flags keep out the user's variables and site packages, and the locale.
	spec.Argv = []string{path, "-I", "-S", "-B", "-X", "utf8", "-c", bootstrap}
	spec.Stdin, spec.Logger = theirs, logger
	err = in.launch(ctx, spec)
	_ = theirs.Close()
	if err != nil {
		in.conn.Close(err)
		_ = control.Close()
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { in.Kill(context.Cause(ctx)) })
	err = in.load()
	if !stop() || err != nil {
		<-in.done
		return nil, &composition.Problem{
			Message:     fmt.Sprintf("python3 (%s) did not start: %v", path, in.Err()),
			Diagnostics: append(in.Tail(), "Python cells need a CPython with its standard library, including ctypes. Put one first on the PATH."),
		}
	}
	return in, nil
}

// adapt returns the host's end of a connection to a plugin, in memory, whose one tool runs a cell.
func (in *interpreter) adapt(pkg *composition.Package, host wire.Handler) *wire.Conn {
	plugin, tool := guest.New(pkg.Manifest.ID, pkg.Manifest.Version), pkg.Manifest.Tools[0]
	plugin.AddTool(tool.Name, tool, func(ctx context.Context, arguments []byte) *wire.ToolResult {
		result, err := in.runCell(ctx, arguments)
		if err != nil {
			// The call is left unanswered, so that its caller is told of the effects that had begun.
			in.Kill(err)
			<-in.done
		}
		return wire.EncodeResult(&result)
	})
	conn, _ := wire.Pipe(host, plugin.Handler(slog.Default()))
	return conn
}

// launch starts the interpreter's process, and sees to it that the process and the connection end together.
func (in *interpreter) launch(ctx context.Context, spec program.Spec) error {
	output, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stderr.Close()
	spec.Stderr, spec.Sealed, spec.Dir = stderr, true, "/"
	spec.Package.Grants, spec.CPU, spec.InFlight = composition.Grants{}, spec.Package.Limits.CPU, in.conn.InFlight
	in.program, err = program.Start(ctx, spec)
	if err != nil {
		_ = output.Close()
		return err
	}
	go func() {
		defer close(in.done)
		defer output.Close()
		select {
		case <-in.program.Done():
		case <-in.conn.Done():
			in.program.Kill(in.conn.Err())
			<-in.program.Done()
		}
		in.conn.Close(in.program.Err())
		_ = in.control.Close()
		unused := in.first.Swap(nil)
		if unused != nil {
			_ = unused.Close()
		}
		printed, _ := io.ReadAll(io.LimitReader(output, maxOutput)) // What was read before an error still helps.
		in.output = string(printed)
	}()
	return nil
}

// load sends the driver, and waits for the first child. If it fails, the interpreter has ended or is about to.
func (in *interpreter) load() error {
	s := setup{Modules: map[string]string{}, Filter: in.program.ChildFilter()}
	files, _ := fs.ReadDir(driver, "driver") // The folder and its files are embedded, so reading them cannot fail.
	for _, file := range files {
		source, _ := fs.ReadFile(driver, "driver/"+file.Name())
		s.Modules["frockhost_"+strings.TrimSuffix(file.Name(), ".py")] = string(source)
	}
	if err := json.NewEncoder(in.control).Encode(s); err != nil {
		return err
	}
	socket, err := receiveSocket(in.control)
	in.first.Store(socket)
	return err
}

// takeChild returns the socket to a child that has run nothing. The caller must close it, and order a replacement.
func (in *interpreter) takeChild() (*os.File, error) {
	socket := in.first.Swap(nil)
	if socket != nil {
		return socket, nil
	}
	return receiveSocket(in.control)
}

// send gives the interpreter an order. That fails only if the interpreter has ended, which its watcher reports.
func (in *interpreter) send(o order) { _, _ = in.control.Write([]byte{byte(o)}) }

// runCell serves one call to run_code. The error is for a cell that gave no answer.
func (in *interpreter) runCell(ctx context.Context, arguments []byte) (sdk.Result, error) {
	c, err := newCell(ctx, arguments)
	if err != nil {
		return *sdk.ErrorResult(sdk.KindFatal, "%v", err), nil
	}
	socket, err := in.takeChild()
	if err != nil {
		return sdk.Result{}, err
	}
	end, err := c.run(ctx, socket, func() { in.send(interrupt) })
	if errors.Is(err, errGone) && !c.job.Speculative {
		in.send(quit)
		<-in.done
	} else {
		in.send(replace)
	}
	c.calls.Wait()
	switch {
	case c.job.Speculative:
		return sdk.Result{}, nil // The real run will meet and report whatever went wrong here.
	case err != nil:
		return sdk.Result{}, err
	case end.Exhausted:
		return sdk.Result{}, process.AllocationError(in.memory)
	}
	return script.Result(ctx, c.finish(ctx, end))
}

// Conn returns the connection to the adapter.
func (in *interpreter) Conn() *wire.Conn { return in.conn }

// GrantCPU gives the interpreter and its children the CPU time for one more cell.
func (in *interpreter) GrantCPU() { in.program.GrantCPU() }

// Done is closed when the interpreter and its children are gone.
func (in *interpreter) Done() <-chan struct{} { return in.done }

// Err returns why the interpreter ended, or nil while it runs.
func (in *interpreter) Err() error { return in.program.Err() }

// Tail returns what the interpreter printed, once it has ended. No cell can write there.
func (in *interpreter) Tail() (lines []string) {
	select {
	case <-in.done:
		for line := range strings.Lines(in.output) {
			lines = append(lines, text.Line(strings.TrimSpace(line)))
		}
	default:
	}
	return lines
}

// Kill ends the interpreter and its children, and does not wait.
func (in *interpreter) Kill(reason error) {
	in.program.Kill(reason)
	in.conn.Close(reason)
}

// Close ends the interpreter and its children, and waits until they are gone.
func (in *interpreter) Close() {
	in.Kill(failure.ErrStopped)
	<-in.done
}
