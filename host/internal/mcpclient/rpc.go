package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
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

// An rpc is the client's end of a JSON-RPC connection. No malformed message ends the connection. A request waits
// until its context ends, so whoever sees the server go must end the contexts of the open requests.
type rpc struct {
	transport transport
	// junk is given the server's output that is not a JSON-RPC message.
	junk func(line []byte)
	// notified is given the method of each notification from the server. It must not block.
	notified func(method string)

	mu       sync.Mutex
	protocol string
	lastID   requestID
	pending  map[requestID]chan<- answer
}

func newRPC(t transport, junk func([]byte), notified func(string)) *rpc {
	return &rpc{transport: t, junk: junk, notified: notified, pending: map[requestID]chan<- answer{}}
}

// speak sets the revision of MCP that later messages are marked with.
func (c *rpc) speak(protocol string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.protocol = protocol
}

// call sends a request and decodes its result. If ctx ends first, call tells the server that the request is
// cancelled.
func (c *rpc) call(ctx context.Context, method string, tool *descriptor, params, result any) error {
	answered := make(chan answer, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = answered
	c.mu.Unlock()
	defer c.take(id)

	err := c.send(ctx, &outgoing{id: id, method: method, tool: tool}, params)
	if err != nil && len(answered) == 0 && ctx.Err() == nil {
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
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		// Sending the cancellation fails only if the server has stopped reading, and the host replaces such a
		// server.
		_ = c.send(late, &outgoing{method: "notifications/cancelled"}, struct {
			ID requestID `json:"requestId"`
		}{id})
		return context.Cause(ctx)
	}
}

// ping returns once the server has dealt with every earlier message, or ctx has ended. An error from the server
// proves that as well as an answer does.
func (c *rpc) ping(ctx context.Context) {
	if err := c.call(ctx, "ping", nil, struct{}{}, &struct{}{}); errors.Is(err, errNotReading) {
		<-ctx.Done()
	}
}

// send sends out with params. It is a request, or a notification if its id is zero.
func (c *rpc) send(ctx context.Context, out *outgoing, params any) (err error) {
	out.params, err = json.Marshal(params, lenient)
	if err != nil {
		return err
	}
	m := message{Method: out.method, Params: out.params}
	if out.id != 0 {
		m.ID = strconv.AppendInt(nil, int64(out.id), 10)
	}
	return c.transmit(ctx, out, m)
}

func (c *rpc) transmit(ctx context.Context, out *outgoing, m message) (err error) {
	m.Version = "2.0"
	out.body, err = json.Marshal(m, lenient)
	if err != nil {
		return err
	}
	c.mu.Lock()
	out.protocol = c.protocol
	c.mu.Unlock()
	return c.transport.send(ctx, out)
}

// receive handles one message from the server. stream is the request on whose own stream the message arrived, or
// zero if the transport does not tell. receive reports whether that request has now been answered.
func (c *rpc) receive(line []byte, stream requestID) (answered bool) {
	c.dispatch(line)
	c.mu.Lock()
	defer c.mu.Unlock()
	return stream != 0 && c.pending[stream] == nil
}

func (c *rpc) dispatch(line []byte) {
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
	if len(to.ID) > maxID {
		return
	}
	m := message{ID: to.ID, Result: jsontext.Value("{}")}
	if to.Method != "ping" {
		m.Result, m.Error = nil, &rpcError{Code: codeMethodNotFound, Message: fmt.Sprintf("frockhost does not offer %.64q to servers", to.Method)}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// If the server is not reading, the reply is dropped.
	_ = c.transmit(ctx, &outgoing{}, m)
}

// deliver hands an answer to the caller that waits for it. An answer whose id matches no open request is
// dropped.
func (c *rpc) deliver(id string, a answer) {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil {
		if answered := c.take(requestID(n)); answered != nil {
			answered <- a
		}
	}
}

func (c *rpc) take(id requestID) chan<- answer {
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
