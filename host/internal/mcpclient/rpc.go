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
	// edge is how many bytes are kept from each end of a server's output line that is longer than maxLine. The
	// message's id is looked for in those bytes, so that the request that it answers can be failed.
	edge = 256
	// maxQueued is the length of the queue of outgoing messages. It has room for every call that a wire.Conn
	// admits, each with a cancellation and a ping.
	maxQueued = 1024
	// A server's own request is answered only if fewer than maxReplies messages are queued and its id has at
	// most maxID bytes.
	maxReplies, maxID = 64, 256

	codeMethodNotFound = -32601
)

// lenient holds the JSON options for a server's messages. It accepts duplicate names, and the half of a
// surrogate pair that JavaScript writes when it cuts a string in the middle of a character.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A message is any JSON-RPC message. Its params and result are kept as raw JSON, so that large numbers are not
// rounded.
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
	if data := normalized(e.Data); data != nil {
		said += ": " + string(data)
	}
	return said
}

type answer struct {
	result jsontext.Value
	err    error
}

// An rpc is the client's end of a JSON-RPC connection with one message on each line. Its invariants:
//
//   - The reading goroutine waits for nothing but the server's output, and holds one line of bounded length.
//   - Only the writing goroutine waits for the server to read, so a caller can always give up through its
//     context.
//   - No malformed line ends the connection. A request waits until its context ends, so whoever sees the server
//     exit must end the contexts of the open requests.
type rpc struct {
	// junk is given the server's output that is not a JSON-RPC message.
	junk func(line []byte)
	// notified is given the method of each notification from the server. It must not block.
	notified func(method string)
	queue    chan []byte

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan<- answer
}

func newRPC(junk func([]byte), notified func(string)) *rpc {
	return &rpc{junk: junk, notified: notified, queue: make(chan []byte, maxQueued), pending: map[int64]chan<- answer{}}
}

// call sends a request and decodes its result. If ctx ends first, call tells the server that the request is
// cancelled.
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
		// Sending the cancellation fails only if the server has stopped reading, and the host replaces such a
		// server.
		_ = c.send(nil, "notifications/cancelled", struct {
			ID int64 `json:"requestId"`
		}{id})
		return context.Cause(ctx)
	}
}

// ping returns once the server has dealt with every earlier message, or ctx has ended. An error from the server
// proves that as well as an answer does.
func (c *rpc) ping(ctx context.Context) {
	if err := c.call(ctx, "ping", struct{}{}, &struct{}{}); errors.Is(err, errNotReading) {
		<-ctx.Done()
	}
}

var errNotReading = errors.New("the server has stopped reading its input")

// send queues a request, or a notification if id is nil.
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

// write sends the queued messages to the server until ctx ends or w fails.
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

// read handles the server's output, line by line, until r fails.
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

// readLine returns the next line. If the line is over maxLine, it returns only the line's two ends and sets
// cut.
func readLine(in *bufio.Reader) (line []byte, cut bool, err error) {
	for {
		part, err := in.ReadSlice('\n')
		line = append(line, part...)
		cut = cut || len(line) > maxLine+len("\r\n")
		if cut {
			line = append(line[:edge], line[len(line)-edge:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, cut, err
		}
	}
}

// idAtEdge matches the id of an answer at the start or the end of a line, since servers write the id either
// before the result or after it.
var idAtEdge = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d+),\s*"(?:jsonrpc|result|error)"` +
		`|"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2\.0")?\s*\}\s*$`)
})

func (c *rpc) oversized(ends []byte) {
	err := wire.Errorf(wire.CodeTooLarge, "the server wrote a line that is over the limit of %d MiB", maxLine>>20)
	// The error is logged in place of any of the oversized line's text. Only the line's two ends were kept, and a
	// secret that was cut in half there could not be masked.
	c.junk([]byte(err.Error()))
	if m := idAtEdge().FindSubmatch(ends); m != nil {
		c.deliver(string(m[1])+string(m[2]), answer{err: err})
	}
}

func (c *rpc) receive(line []byte) {
	// If the server printed something without a newline, that text comes in front of the next message, so the
	// message is taken to start at the first brace.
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

// reply answers a request from the server. It refuses all but ping, since a server may not ask for the roots,
// the model or the user.
func (c *rpc) reply(to message) {
	if len(c.queue) >= maxReplies || len(to.ID) > maxID {
		return
	}
	m := message{ID: to.ID, Result: jsontext.Value("{}")}
	if to.Method != "ping" {
		m.Result, m.Error = nil, &rpcError{Code: codeMethodNotFound, Message: fmt.Sprintf("frockhost does not offer %.64q to servers", to.Method)}
	}
	// If the queue is full, the server is not reading, and the reply is dropped.
	_ = c.enqueue(m)
}

// deliver hands an answer to the caller that waits for it. An answer whose id matches no open request is
// dropped.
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

// A list is a JSON array with at most maxElements elements. The limit is needed because an element of three
// bytes can take a hundred in memory.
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
