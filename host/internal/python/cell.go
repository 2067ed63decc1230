package python

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// The host and a cell exchange lines of JSON. The host sends a job. The cell sends messages, the last of which is an
// ending, and the host answers each request among them with a reply, in any order.

// A job is the first line that a cell's process is sent.
type job struct {
	Code string `json:"code"`
	// State is the text of a JSON object, with no space between its tokens.
	State string `json:"state"`
	// Speculative says that the model is still writing the code.
	Speculative bool `json:"speculative"`
	// MaxMessage is the most bytes that a message may have.
	MaxMessage int `json:"maxMessage"`
}

// A message is one line from a cell. It has one of its members.
type message struct {
	Log     *entry   `json:"log"`
	Request *request `json:"request"`
	End     *ending  `json:"end"`
}

// An entry is what one call of print wrote.
type entry struct {
	Level string `json:"level"`
	Text  string `json:"text"`
	// Omitted is how many more bytes the text had.
	Omitted uint32 `json:"omitted"`
}

// An ending is the outcome of a cell.
type ending struct {
	Result json.RawMessage   `json:"result"`
	Error  *wire.ScriptError `json:"error"`
	// State is absent if the cell has not changed it. Unsaved says why a state could not be sent.
	State   json.RawMessage `json:"state"`
	Unsaved string          `json:"unsaved"`
	// Exhausted says that the cell died of a MemoryError.
	Exhausted bool `json:"exhausted"`
}

const (
	// A request counts as its bytes, or as minWeight if that is more, against maxInFlight. So a cell has up to 64 calls
	// in flight, and its other threads wait.
	minWeight   = 1 << 20
	maxInFlight = 64 << 20
)

var (
	errGone    = errors.New("the cell's process has ended")
	errGarbled = errors.New("the cell sent the host something that is not a message")
	errEndless = fmt.Errorf("the cell sent the host a message of over %d MiB", wire.MaxMessage>>20)
)

// A cell is the host's side of one run of some code.
type cell struct {
	job   job
	state script.State
	logs  script.Logs
	tools func() (script.Tools, error)
	// calls counts the requests that are being served. A cell is not over until they are.
	calls sync.WaitGroup

	// run sets the remaining fields.
	socket io.ReadWriteCloser
	// stop ends a speculative run early.
	stop    context.CancelFunc
	writing sync.Mutex
}

// newCell prepares the run of a call to run_code with these arguments.
func newCell(ctx context.Context, arguments []byte) (*cell, error) {
	var in struct {
		Code  string `json:"code"`
		Reset bool   `json:"reset"`
	}
	if err := json.Unmarshal(arguments, &in); err != nil {
		return nil, err
	}
	c := &cell{state: script.State{Reset: in.Reset}}
	c.tools = sync.OnceValues(func() (script.Tools, error) { return script.ListTools(ctx) })
	var state bytes.Buffer
	stored, err := c.state.Load(ctx)
	if err == nil {
		err = json.Compact(&state, stored)
	}
	if err != nil {
		return nil, fmt.Errorf("read state: %w", err)
	}
	c.job = job{Code: script.Unfence(in.Code), State: state.String(), Speculative: sdk.OriginOf(ctx).Speculative, MaxMessage: wire.MaxMessage}
	return c, nil
}

// run has the process behind socket run the cell, and closes socket. If ctx ends first, run calls interrupt, and
// waits for the process to say how far it got or to be killed. It does not wait for a speculative cell.
func (c *cell) run(ctx context.Context, socket io.ReadWriteCloser, interrupt func()) (end *ending, err error) {
	defer socket.Close()
	c.socket = socket
	ctx, c.stop = context.WithCancel(ctx) // The context ends with the call, and not here, since requests may outlast the process.
	served := make(chan struct{})
	go func() {
		defer close(served)
		end, err = c.serve(ctx)
	}()
	select {
	case <-served:
	case <-ctx.Done():
		if c.job.Speculative {
			_ = socket.Close()
		} else {
			interrupt()
		}
		<-served
	}
	if err != nil {
		c.stop()
	}
	return end, err
}

// serve sends the job, and acts on the cell's messages until its ending.
func (c *cell) serve(ctx context.Context) (*ending, error) {
	c.write(c.job)
	inFlight := semaphore.NewWeighted(maxInFlight)
	lines := bufio.NewScanner(c.socket)
	lines.Buffer(nil, wire.MaxMessage)
	for lines.Scan() {
		var m message
		switch err := json.Unmarshal(lines.Bytes(), &m); {
		case err != nil:
			return nil, errGarbled
		case m.End != nil:
			return m.End, nil
		case m.Log != nil:
			c.logs.AddStart(ctx, m.Log.Level, m.Log.Text, int(m.Log.Omitted))
		case m.Request != nil:
			weight := int64(max(len(lines.Bytes()), minWeight))
			if inFlight.Acquire(ctx, weight) == nil {
				c.calls.Go(func() {
					defer inFlight.Release(weight)
					c.answer(ctx, m.Request)
				})
			}
		default:
			return nil, errGarbled
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errEndless
	}
	return nil, errGone
}

// write sends the cell one line. That fails only if the cell's process is gone, which serve reports.
func (c *cell) write(line any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = json.NewEncoder(c.socket).Encode(line)
}

// finish saves the state that the cell has left, and returns its output. A cell that fails has still had its effects,
// so its state is saved too.
func (c *cell) finish(ctx context.Context, end *ending) wire.ScriptOutput {
	out := wire.ScriptOutput{Result: end.Result, Error: end.Error, Logs: c.logs.Lines()}
	if err := script.CheckResult(out.Result); err != nil {
		out.Result, out.Error = nil, &wire.ScriptError{Message: err.Error()}
	}
	unsaved := end.Unsaved
	if unsaved == "" {
		if err := c.state.Save(ctx, end.State); err != nil {
			unsaved = err.Error()
		}
	}
	if unsaved != "" {
		out.Error = cmp.Or(out.Error, &wire.ScriptError{})
		out.Error.Message = strings.TrimPrefix(out.Error.Message+"\nstate is not saved: "+unsaved, "\n")
	}
	return out
}
