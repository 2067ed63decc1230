package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/schema"
)

const (
	// maxMessage bounds an MCP message. It is well above the host's own limit of 16 MiB, so that the host is
	// the one to refuse a large call, with a result that a model can read.
	maxMessage = 64 << 20
	// maxDirect is the size up to which a message goes to the MCP SDK unchanged, with its arguments in it.
	maxDirect = 16 << 10
	// These bound the bytes and the JSON values of a message apart from its large arguments, because the MCP
	// SDK decodes that part before the call has been granted any memory.
	maxEnvelope       = 256 << 10
	maxEnvelopeValues = 20_000
)

var (
	errTooLarge     = fmt.Errorf("the message is larger than %d MiB", maxMessage>>20)
	errFullEnvelope = fmt.Errorf("besides a call's arguments, a message may have %d KiB and %d JSON values", maxEnvelope>>10, maxEnvelopeValues)
	errNotJSON      = errors.New("the message is not JSON")
	errWithdrawn    = errors.New("its request ended before the call began")
)

// An intake keeps the arguments of large messages away from the MCP SDK, which would copy them a dozen times,
// and would do so for any number of calls at once. Its steps are:
//
//  1. receive moves a message's large arguments into a spool, and puts a label in their place. The rest of the
//     message, with the label, is its envelope.
//  2. The SDK decodes the envelope and starts the call's handler. From now on the call can be cancelled like
//     any other.
//  3. The handler calls claim, which waits until there is memory for the arguments and then exchanges the
//     label for them.
//
// Every spool is closed once: by claim or, if no handler claims it, by discard. An intake is safe for
// concurrent use.
type intake struct {
	pool *inflight.Pool
	// prefix begins every label that replaces large arguments. It is random, so no client's arguments begin with
	// it.
	prefix []byte

	opening sync.Mutex // opening is held while a whole large message is in memory, so that only one is at a time.

	mu     sync.Mutex
	issued int
	held   map[label]heldArguments
}

// A label is the JSON that stands in a message for arguments that have been moved to a spool. It is an object with one
// string in it, which is valid as the arguments of a prompt too.
type label string

// heldArguments are the large arguments of one call, set aside in a spool until there is memory for the call.
type heldArguments struct {
	spool  *inflight.Spool
	weight int64
}

func newIntake(pool *inflight.Pool) *intake {
	return &intake{pool: pool, prefix: []byte(`{"` + rand.Text() + `":"`), held: map[label]heldArguments{}}
}

// receive reads one MCP message, sets its large arguments aside, and returns it with placeholder labels in their
// place. The caller must discard the labels once no call's handler can claim the arguments any more.
func (in *intake) receive(r io.Reader) (envelope []byte, labels []label, err error) {
	whole := in.pool.NewSpool()
	defer whole.Close()
	if _, err := io.Copy(whole, io.LimitReader(r, maxMessage+1)); err != nil {
		return nil, nil, err
	}
	if whole.Len() > maxMessage {
		return nil, nil, errTooLarge
	}
	if whole.Len() <= maxDirect {
		envelope, err = whole.Bytes()
		return envelope, nil, err
	}
	in.opening.Lock()
	defer in.opening.Unlock()
	message, err := whole.Bytes()
	if err != nil {
		return nil, nil, err
	}
	whole.Close()
	return in.open(message)
}

// open moves the large arguments of a message into spools, and returns the message with labels in their place.
func (in *intake) open(message []byte) (envelope []byte, labels []label, err error) {
	spans, err := findArguments(message)
	if err != nil {
		return nil, nil, err
	}
	copied := 0
	for _, s := range spans {
		l, err := in.hold(message[s.start:s.end])
		if err != nil {
			in.discard(labels)
			return nil, nil, err
		}
		envelope = append(append(envelope, message[copied:s.start]...), l...)
		labels, copied = append(labels, l), s.end
	}
	envelope = append(envelope, message[copied:]...)
	if schema.ExceedsValues(envelope, maxEnvelopeValues) {
		in.discard(labels)
		return nil, nil, errFullEnvelope
	}
	return envelope, labels, nil
}

// A span is a range of bytes in a message.
type span struct{ start, end int }

// findArguments returns where the large arguments are in a request, or in a batch of requests. It accepts the
// same JSON as the MCP SDK does, and leaves it to the host to judge the arguments.
func findArguments(message []byte) (spans []span, err error) {
	const worthHolding = 1 << 10
	dec := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	lifted := 0
	for first := true; first || dec.StackDepth() > 0; first = false {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, errNotJSON
		}
		if int(dec.InputOffset())-lifted > maxEnvelope {
			return nil, errFullEnvelope
		}
		if token.Kind() != '"' || token.String() != "arguments" || !atArguments(dec) {
			continue
		}
		arguments, err := dec.ReadValue()
		if err != nil {
			return nil, errNotJSON
		}
		if end := int(dec.InputOffset()); len(arguments) > worthHolding {
			spans, lifted = append(spans, span{end - len(arguments), end}), lifted+len(arguments)
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errNotJSON
	}
	if len(message)-lifted > maxEnvelope {
		return nil, errFullEnvelope
	}
	return spans, nil
}

// atArguments reports whether the string that dec has just read is the name of a member of a request's params
// object.
func atArguments(dec *jsontext.Decoder) bool {
	depth := 2
	if root, _ := dec.StackIndex(min(dec.StackDepth(), 1)); root == '[' {
		depth++
	}
	within, read := dec.StackIndex(dec.StackDepth())
	return dec.StackDepth() == depth && within == '{' && read%2 == 1 && dec.StackPointer().Parent().LastToken() == "params"
}

func (in *intake) hold(arguments []byte) (label, error) {
	p := heldArguments{spool: in.pool.NewSpool(), weight: inflight.Weigh(arguments)}
	if _, err := p.spool.Write(arguments); err != nil {
		p.spool.Close()
		return "", err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.issued++
	l := label(string(in.prefix) + strconv.Itoa(in.issued) + `"}`)
	in.held[l] = p
	return l, nil
}

func (in *intake) take(l label) (heldArguments, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	p, ok := in.held[l]
	delete(in.held, l)
	return p, ok
}

// discard frees the arguments that were set aside under these labels, unless a call's handler has claimed them.
func (in *intake) discard(labels []label) {
	for _, l := range labels {
		if p, ok := in.take(l); ok {
			p.spool.Close()
		}
	}
}

// claim waits until the client's share of memory has room for a call, and returns the call's real arguments. given
// is what the MCP SDK took for the arguments, which may be a label that stands for large ones. The caller must
// release the ticket, which holds the memory.
func (in *intake) claim(ctx context.Context, client *inflight.Client, given json.RawMessage) (json.RawMessage, *inflight.Ticket, error) {
	if !bytes.HasPrefix(given, in.prefix) {
		ticket, err := client.Admit(ctx, inflight.Weigh(given))
		return given, ticket, err
	}
	p, ok := in.take(label(given))
	if !ok {
		return nil, nil, errWithdrawn
	}
	defer p.spool.Close()
	ticket, err := client.Admit(ctx, p.weight)
	if err != nil {
		return nil, nil, err
	}
	arguments, err := p.spool.Bytes()
	if err != nil {
		ticket.Release()
		return nil, nil, err
	}
	return arguments, ticket, nil
}

// digest returns the [pipeline.Digest] of arguments that no call will use, or "" if they cannot be read. given may be
// a label. It does not wait for memory, which the call that the arguments repeat may be holding.
func (in *intake) digest(given json.RawMessage) string {
	p, held := in.take(label(given))
	if !held {
		return pipeline.Digest(given)
	}
	defer p.spool.Close()
	in.opening.Lock()
	defer in.opening.Unlock()
	arguments, err := p.spool.Bytes()
	if err != nil {
		return ""
	}
	return pipeline.Digest(arguments)
}

// receiveBody is [intake.receive] for the body of an HTTP request. A body that is known to be small is read
// directly, and takes none of the memory that is shared for buffering large messages.
func (in *intake) receiveBody(r *http.Request) (envelope []byte, labels []label, err error) {
	if r.ContentLength < 0 || r.ContentLength > maxDirect {
		return in.receive(r.Body)
	}
	envelope = make([]byte, r.ContentLength)
	_, err = io.ReadFull(r.Body, envelope)
	return envelope, nil, err
}

// envelopes is HTTP middleware that sets each request's large arguments aside, and passes the request to next with
// placeholder labels in their place.
func (in *intake) envelopes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		envelope, labels, err := in.receiveBody(r)
		switch {
		case errors.Is(err, errTooLarge), errors.Is(err, errFullEnvelope):
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		case errors.Is(err, inflight.ErrNoSpace):
			w.Header().Set("Retry-After", "1")
			http.Error(w, "unavailable: "+err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, "reading the request: "+err.Error(), http.StatusBadRequest)
		default:
			defer in.discard(labels)
			envelope, quoted := quoteLongIDs(envelope)
			if quoted {
				w = longIDWriter{w}
			}
			// The request is copied, because the HTTP server still needs the original's body.
			r = r.WithContext(r.Context())
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(envelope)), int64(len(envelope))
			next.ServeHTTP(w, r)
		}
	})
}
