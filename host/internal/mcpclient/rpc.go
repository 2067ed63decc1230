package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxLine = wire.MaxMessage
	// edge is how much is kept of each end of a longer line.
	edge = 256
	// maxQueued has room for every call that a wire.Conn admits, with its cancellation and a ping.
	maxQueued = 1024
	// The server's own requests are answered only while the queue is this short and their ids are too.
	maxReplies, maxID = 64, 256

	codeMethodNotFound = -32601
)

// lenient accepts what JavaScript writes when it cuts a string in the middle of a character.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A message is any JSON-RPC message. Payloads stay as they were written.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *rpcError      `json:"error,omitzero"`
}

// An rpcError is a server's refusal of a request.
type rpcError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *rpcError) Error() string {
	said := fmt.Sprintf("%s (MCP error %d)", e.Message, e.Code)
	if data := respelt(e.Data); data != nil {
		said += ": " + string(data)
	}
	return said
}

type answer struct {
	result jsontext.Value
	err    error
}

// An rpc is the client's end of JSON-RPC over lines. Its invariants:
//
//   - The reader waits for nothing but the server's output, and holds one bounded line.
//   - Only the writer waits for the server to read, so a caller's context covers the queue.
//   - No line ends the connection. A request waits until its context ends, so whoever sees the server
//     end must end those.
type rpc struct {
	junk     func(line []byte)   // takes what is no message
	notified func(method string) // must not block
	queue    chan []byte

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan<- answer
}

func newRPC(junk func([]byte), notified func(string)) *rpc {
	return &rpc{junk: junk, notified: notified, queue: make(chan []byte, maxQueued), pending: map[int64]chan<- answer{}}
}

// call makes a request and decodes its result. If ctx ends first, the server is told.
func (c *rpc) call(ctx context.Context, method string, params, result any) error {
	answered := make(chan answer, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = answered
	c.mu.Unlock()
	defer c.take(id)

	if err := c.send(strconv.AppendInt(nil, id, 10), method, params); err != nil {
		return err
	}
	select {
	case a := <-answered:
		if a.err != nil {
			return a.err
		}
		if err := json.Unmarshal(a.result, result, lenient); err != nil {
			return fmt.Errorf("its answer to %s is malformed: %w", method, err)
		}
		return nil
	case <-ctx.Done():
		_ = c.send(nil, "notifications/cancelled", struct { // a server that reads nothing is replaced
			ID int64 `json:"requestId"`
		}{id})
		return context.Cause(ctx)
	}
}

// ping returns once the server has dealt with all that was sent before, or ctx has ended. A refusal
// shows that as well as an answer does.
func (c *rpc) ping(ctx context.Context) {
	if err := c.call(ctx, "ping", struct{}{}, &struct{}{}); errors.Is(err, errNotReading) {
		<-ctx.Done()
	}
}

var errNotReading = errors.New("the server has stopped reading its input")

// send queues a request, or with no id a notification.
func (c *rpc) send(id jsontext.Value, method string, params any) error {
	raw, err := json.Marshal(params, lenient)
	if err != nil {
		return err
	}
	return c.enqueue(message{ID: id, Method: method, Params: raw})
}

func (c *rpc) enqueue(m message) error {
	m.Version = "2.0"
	line, err := json.Marshal(m, lenient)
	if err != nil {
		return err
	}
	select {
	case c.queue <- append(line, '\n'):
		return nil
	default:
		return errNotReading
	}
}

// write sends what is queued until ctx ends or w fails.
func (c *rpc) write(ctx context.Context, w io.Writer) {
	for {
		select {
		case line := <-c.queue:
			if _, err := w.Write(line); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// read takes the server's output until r fails.
func (c *rpc) read(r io.Reader) {
	in := bufio.NewReaderSize(r, 64<<10)
	for {
		line, cut, err := readLine(in)
		if cut {
			c.oversized(line)
		} else {
			c.receive(line)
		}
		if err != nil {
			return
		}
	}
}

// readLine returns the next line. Of one that is over the limit it returns only the two ends.
func readLine(in *bufio.Reader) (line []byte, cut bool, err error) {
	for {
		part, err := in.ReadSlice('\n')
		line = append(line, part...)
		if cut = cut || len(line) > maxLine+len("\r\n"); cut {
			line = append(line[:edge], line[len(line)-edge:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, cut, err
		}
	}
}

// idAtEdge finds the id of an answer, which servers write either before the result or after it.
var idAtEdge = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d+),\s*"(?:jsonrpc|result|error)"` +
		`|"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2\.0")?\s*\}\s*$`)
})

func (c *rpc) oversized(ends []byte) {
	err := wire.Errorf(wire.CodeTooLarge, "the server wrote a line that is over the limit of %d MiB", maxLine>>20)
	c.junk([]byte(err.Error())) // not the ends themselves, which may hold half a secret
	if m := idAtEdge().FindSubmatch(ends); m != nil {
		c.deliver(string(m[1])+string(m[2]), answer{err: err})
	}
}

func (c *rpc) receive(line []byte) {
	// A print that lacks a newline ends up in front of the next message.
	start := max(bytes.IndexByte(line, '{'), 0)
	var m message
	if json.Unmarshal(line[start:], &m, lenient) != nil || m.Version != "2.0" {
		c.junk(line)
		return
	}
	if start > 0 {
		c.junk(line[:start])
	}
	switch {
	case m.Method != "" && m.ID == nil:
		c.notified(m.Method)
	case m.Method != "":
		c.reply(m)
	case m.Error != nil:
		c.deliver(string(m.ID), answer{err: m.Error})
	default:
		c.deliver(string(m.ID), answer{result: m.Result})
	}
}

// reply refuses every request but a ping: roots, a model and the user are not the server's to have.
func (c *rpc) reply(to message) {
	if len(c.queue) >= maxReplies || len(to.ID) > maxID {
		return
	}
	m := message{ID: to.ID, Result: jsontext.Value("{}")}
	if to.Method != "ping" {
		m.Result, m.Error = nil, &rpcError{Code: codeMethodNotFound, Message: fmt.Sprintf("frockhost does not offer %.64q to servers", to.Method)}
	}
	_ = c.enqueue(m) // dropped like those above
}

// deliver hands an answer to its caller. One that answers nothing is dropped.
func (c *rpc) deliver(id string, a answer) {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil {
		if answered := c.take(n); answered != nil {
			answered <- a
		}
	}
}

func (c *rpc) take(id int64) chan<- answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered := c.pending[id]
	delete(c.pending, id)
	return answered
}

// A list is an array of bounded length: an element of three bytes can take a hundred in memory.
type list[T any] []T

const maxElements = 4096

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (l *list[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch open, err := dec.ReadToken(); {
	case err != nil || open.Kind() == 'n':
		return err
	case open.Kind() != '[':
		return errors.New("it is not an array")
	}
	for dec.PeekKind() != ']' {
		if len(*l) == maxElements {
			return fmt.Errorf("it has more than %d elements", maxElements)
		}
		var element T
		if err := json.UnmarshalDecode(dec, &element); err != nil {
			return err
		}
		*l = append(*l, element)
	}
	_, err := dec.ReadToken()
	return err
}
