package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/internal/charset"
)

// nextAnswer is how long the transport waits for requests when none of them is answered meanwhile.
const nextAnswer = time.Second

// ServeStdio serves one client, a message to a line, until in ends, out is closed or ctx ends. None of
// these is an error. When it returns, the client's calls are over and its session is closed. A read or
// write that is blocked then is left to end with its stream. opts may be nil.
func ServeStdio(ctx context.Context, h *host.Host, in io.Reader, out io.Writer, opts *Options) error {
	calls, cancelCalls := context.WithCancelCause(ctx)
	defer cancelCalls(nil)
	s := newServer(calls, h, opts, 1)
	l := &lines{
		in: in, out: out, intake: s.intake, cancelCalls: cancelCalls,
		incoming: make(chan jsonrpc.Message), writing: make(chan struct{}, 1), answered: newSignal(), labels: map[jsonrpc.ID][]label{},
	}
	defer l.discardAll()
	defer s.close()
	l.life, l.end = context.WithCancelCause(s.life)
	defer l.end(nil)
	defer context.AfterFunc(ctx, func() {
		last, cancel := context.WithTimeout(l.life, nextAnswer)
		defer cancel()
		l.answered.until(last, l.idle)
		l.end(nil)
	})()
	peer, err := s.mcp.Connect(s.life, l, nil)
	if err != nil {
		return err
	}
	_ = peer.Wait() // the cause is the more exact
	if err := context.Cause(l.life); ctx.Err() == nil && !hungUp(err) {
		return err
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.EPIPE)
}

// lines is the stdio transport. The SDK's own ends the session at the first bad or long line, drops
// the answers that are due when the input ends, and cannot give up on a client that has stopped reading.
type lines struct {
	in          io.Reader
	out         io.Writer
	intake      *intake
	cancelCalls context.CancelCauseFunc

	life context.Context
	end  context.CancelCauseFunc

	incoming chan jsonrpc.Message
	writing  chan struct{} // full while out is being written
	due      atomic.Int64  // requests that have no answer yet
	answered signal
	stuck    bool // the reader has waited in vain for the crowd of requests to thin

	mu     sync.Mutex
	labels map[jsonrpc.ID][]label // in the envelopes of the requests that are due
}

func (l *lines) Connect(context.Context) (mcp.Connection, error) {
	go func() { l.end(l.receive()) }()
	return l, nil
}

func (l *lines) SessionID() string { return "" }

func (l *lines) Close() error {
	l.end(io.EOF)
	return nil
}

func (l *lines) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-l.incoming:
		return msg, nil
	case <-l.life.Done():
		return nil, io.EOF
	}
}

var errInputEnded = errors.New("the client's input ended")

func (l *lines) receive() error {
	for r := bufio.NewReaderSize(charset.NewReader(l.in), 64<<10); l.life.Err() == nil; {
		l.holdBack()
		next := readLine(r)
		l.accept(next)
		if next.end != nil {
			l.await(l.idle)
			l.cancelCalls(errInputEnded)
			l.await(l.idle)
			return fmt.Errorf("reading from the MCP client: %w", next.end)
		}
	}
	return nil
}

// holdBack leaves the input unread while a crowd of requests is being worked off. If none is answered,
// they may all need a line that is yet to be read, so reading goes on.
func (l *lines) holdBack() {
	roomy := func() bool { return l.due.Load() < inflight.MaxWaiting && !l.intake.pool.Crowded() }
	if !l.stuck {
		l.await(roomy)
	}
	l.stuck = !roomy()
}

// A line reads up to the next line break, so that a long line need not be in memory.
type line struct {
	from *bufio.Reader
	part []byte // what has been taken from the stream and not read; it is in the stream's buffer
	more bool   // whether the line goes on after part
	end  error  // why the stream ended with this line, or nil
}

// readLine waits for the start of a line.
func readLine(r *bufio.Reader) *line {
	l := &line{from: r}
	l.advance()
	return l
}

func (l *line) advance() {
	l.part, l.end = l.from.ReadSlice('\n')
	l.more = errors.Is(l.end, bufio.ErrBufferFull)
	if l.more {
		l.end = nil
	}
}

func (l *line) Read(p []byte) (int, error) {
	if len(l.part) == 0 && l.more {
		l.advance()
	}
	if len(l.part) == 0 {
		return 0, io.EOF
	}
	n := copy(p, l.part)
	l.part = l.part[n:]
	return n, nil
}

// envelope consumes the line, and returns what the SDK is to see of it.
func (l *line) envelope(in *intake) ([]byte, []label, error) {
	if !l.more && len(l.part) <= maxDirect {
		return bytes.Clone(l.part), nil, nil
	}
	envelope, labels, err := in.receive(l)
	for l.more {
		l.advance()
	}
	return envelope, labels, err
}

// accept hands a line to the SDK, or refuses it.
func (l *lines) accept(next *line) {
	envelope, labels, err := next.envelope(l.intake)
	envelope = bytes.TrimSpace(envelope)
	switch {
	case errors.Is(err, errNotJSON), len(envelope) > 0 && !json.Valid(envelope):
		l.refuse(jsonrpc.CodeParseError, "the line is not JSON: send each message on one line")
		return
	case err != nil:
		l.refuse(jsonrpc.CodeInvalidRequest, err.Error())
		return
	case len(envelope) == 0:
		return
	}
	envelope, _ = quoteLongIDs(envelope)
	msg, err := jsonrpc.DecodeMessage(envelope)
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() {
		l.due.Add(1)
		l.keep(req.ID, labels)
	} else {
		l.intake.discard(labels)
	}
	if err != nil {
		l.refuse(jsonrpc.CodeInvalidRequest, "the line is not a single JSON-RPC 2.0 message")
		return
	}
	select {
	case l.incoming <- msg:
	case <-l.life.Done():
		l.intake.discard(labels)
	}
}

// keep remembers a request's labels, in case the SDK answers it without a handler.
func (l *lines) keep(id jsonrpc.ID, labels []label) {
	if len(labels) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.labels[id] = append(l.labels[id], labels...)
}

func (l *lines) discard(id jsonrpc.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intake.discard(l.labels[id])
	delete(l.labels, id)
}

func (l *lines) discardAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, labels := range l.labels {
		l.intake.discard(labels)
	}
}

// refuse answers a line whose id is unknown.
func (l *lines) refuse(code int, message string) {
	// A failed write has ended l.
	_ = l.writeLine(l.life, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message))
}

func (l *lines) idle() bool { return l.due.Load() <= 0 }

// await returns once done reports true, or no request has been answered for a while.
func (l *lines) await(done func() bool) {
	for !done() {
		select {
		case <-l.answered:
		case <-time.After(nextAnswer):
			return
		case <-l.life.Done():
			return
		}
	}
}

func (l *lines) Write(ctx context.Context, msg jsonrpc.Message) error {
	if res, ok := msg.(*jsonrpc.Response); ok {
		l.discard(res.ID)
		defer l.answered.raise()
		defer l.due.Add(-1)
	}
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return l.writeLine(ctx, unquoteLongIDs(line))
}

func (l *lines) writeLine(ctx context.Context, line []byte) error {
	select {
	case l.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.life.Done():
		return io.EOF
	}
	written := make(chan struct{})
	go func() {
		defer func() { <-l.writing }()
		if _, err := l.out.Write(append(line, '\n')); err != nil {
			l.end(fmt.Errorf("writing to the MCP client: %w", err))
			return
		}
		close(written)
	}()
	select {
	case <-written:
		return nil
	case <-l.life.Done():
		return io.EOF
	}
}
