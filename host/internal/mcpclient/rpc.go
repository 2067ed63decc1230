package mcpclient

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	// codeVisitURL is the error by which a server has its client send the user to a web page.
	codeVisitURL = -32042

	// sendTimeout bounds the sending of a notification that no caller waits for. A reply to one of the server's
	// requests gets replyTimeout, since it may hold a person's answer and need a new connection.
	sendTimeout, replyTimeout = time.Second, 30 * time.Second
)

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

// An rpcError is the refusal of a request.
type rpcError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *rpcError) Error() string {
	said := fmt.Sprintf("%s (MCP error %d)", e.Message, e.Code)
	if e.Data != nil {
		said += ": " + string(e.Data)
	}
	return said
}

// UnmarshalJSON accepts any value, since an error in the wrong shape still says that the request failed, and why.
func (e *rpcError) UnmarshalJSON(data []byte) error {
	o := objectOf(data)
	*e = rpcError{Code: codeInternal, Message: stringOf(o.get("message")), Data: normalized(o.get("data"))}
	code, err := strconv.Atoi(string(o.get("code")))
	switch {
	case e.Message == "" && data[0] == '"':
		e.Message = stringOf(data)
	case e.Message == "" || err != nil:
		e.Message = string(normalized(data))
	}
	if err == nil {
		e.Code = code
	}
	return nil
}

// A request is one of the client's requests to a server.
type request struct {
	method string
	params object
	// meta holds the members of the params' _meta.
	meta object
	// tool is set for tools/call.
	tool *descriptor
	// call is the host's call for which the request is made. It is nil for the adapter's own requests.
	call *call
	// acknowledged is set for subscriptions/listen, and gets a value when the server has begun the subscription.
	acknowledged chan struct{}

	answered chan answer
}

type answer struct {
	result jsontext.Value
	err    error
}

// An inbox takes what a server says unasked. Its methods must not block. In each, on is the request on whose stream
// the message arrived, or nil.
type inbox interface {
	notified(m *message, on *request)
	requested(m *message, on *request)
	// shared reports whether the server has had calls from more than one client.
	shared() bool
}

// An rpc is the client's end of a JSON-RPC connection. No malformed message ends the connection. A request waits
// until its context ends, so whoever sees the server go must end the contexts of the open requests.
type rpc struct {
	transport transport
	inbox     inbox
	// junk is given the server's output that is not a JSON-RPC message.
	junk func(line []byte)

	mu       sync.Mutex
	protocol string
	lastID   requestID
	pending  map[requestID]*request
}

func newRPC(t transport, in inbox, junk func([]byte)) *rpc {
	return &rpc{transport: t, inbox: in, junk: junk, pending: map[requestID]*request{}}
}

// speak sets the revision of MCP that later messages are marked with.
func (c *rpc) speak(protocol string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.protocol = protocol
}

// do sends a request, and returns its result, which is a JSON object. If ctx ends first, do tells the server that
// the request is cancelled.
func (c *rpc) do(ctx context.Context, r request) (jsontext.Value, error) {
	r.answered = make(chan answer, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = &r
	c.mu.Unlock()
	defer c.take(id)

	rawID, meta := strconv.AppendInt(nil, int64(id), 10), r.meta
	if r.call != nil {
		// Progress is asked for even if no client will see it, since it keeps the call within its deadline.
		meta = meta.with("progressToken", rawID)
	}
	params := r.params.with("_meta", meta.encodeOrNil()).encode()
	err := c.send(ctx, &outgoing{id: id, tool: r.tool}, message{ID: rawID, Method: r.method, Params: params})
	if err != nil && len(r.answered) == 0 && ctx.Err() == nil {
		return nil, err
	}
	select {
	case a := <-r.answered:
		if a.err == nil && a.result.Kind() != '{' {
			return nil, malformed(r.method, "it has neither an error nor a result that is an object")
		}
		return a.result, a.err
	case <-ctx.Done():
	}
	// Until the handshake is over, a server need not understand a cancellation.
	if r.method != methodInitialize && r.method != methodDiscover {
		c.post(message{Method: "notifications/cancelled", Params: object{{"requestId", rawID}}.encode()})
	}
	return nil, context.Cause(ctx)
}

// malformed returns the error for a server's answer that breaks the protocol.
func malformed(method string, why any) error {
	return fmt.Errorf("its answer to %s is malformed: %v", method, why)
}

// notify sends a notification that has no params.
func (c *rpc) notify(ctx context.Context, method string) error {
	return c.send(ctx, &outgoing{}, message{Method: method, Params: object{}.encode()})
}

// post sends a message for which nobody waits. That fails only if the server has gone or has stopped reading, which
// the next request finds out.
func (c *rpc) post(m message) {
	limit := sendTimeout
	if m.Method == "" {
		limit = replyTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_ = c.send(ctx, &outgoing{}, m)
}

// send completes out with m, and hands it to the transport.
func (c *rpc) send(ctx context.Context, out *outgoing, m message) (err error) {
	m.Version = "2.0"
	out.body, err = json.Marshal(m, lenient)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	c.mu.Lock()
	out.method, out.params, out.protocol = m.Method, m.Params, c.protocol
	c.mu.Unlock()
	return c.transport.send(ctx, out)
}

// open returns the request with an id, or nil if it is not waiting for an answer.
func (c *rpc) open(id requestID) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[id]
}

// take is like open, and also makes sure that no other answer reaches the request.
func (c *rpc) take(id requestID) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[id]
	delete(c.pending, id)
	return r
}
