package mcpclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A transport carries JSON-RPC messages to a server. It passes each message from the server to [rpc.receive].
// It is safe for concurrent use.
type transport interface {
	// send passes one message to the server. For a request, ctx ends when the caller no longer waits for the
	// answer.
	//
	// A transport that gives each request a stream of its own may block while it reads that stream, and returns an
	// error if the stream ends without the answer. An error wraps errNotSent if the server cannot have acted on
	// the message. After any other error the server may have done so, and the message is never sent again.
	send(ctx context.Context, m *outgoing) error
	// carries returns an error if the transport could not carry a call of the tool in a revision of MCP.
	carries(tool *descriptor, revision string) error
}

var (
	errNotSent = errors.New("nothing was sent")
	// errSessionLost says that the server refused a message because it has forgotten the handshake. The adapter
	// then shakes hands again, and compares the tools again, before it repeats the request once.
	errSessionLost = fmt.Errorf("%w: the server has ended the session", errNotSent)
)

// A requestID identifies one of the client's requests. The first is 1, so zero stands for no request.
type requestID int64

// An outgoing is a message for a server, with the facts about it that HTTP repeats in headers.
type outgoing struct {
	// body is the whole message, as one line of JSON without its newline.
	body []byte
	// id is zero for a notification, and for a reply to one of the server's requests.
	id requestID
	// method is empty for a reply.
	method string
	params jsontext.Value
	// protocol is the revision of MCP in which the message is written. It is empty for initialize, which has yet
	// to agree on one.
	protocol string
	// tool describes the tool that a tools/call names, as the server listed it. It is nil for other messages.
	tool *descriptor
}
