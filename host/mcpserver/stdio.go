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

// nextAnswer is how long the stdio transport waits for the next answer to any open request before it gives up
// waiting.
const nextAnswer = time.Second

// ServeStdio serves one MCP client, with one message to a line, until in ends, out is closed or ctx ends. None
// of these is an error. When ServeStdio returns, the client's calls are over and its session is closed. A read
// of in or a write to out that is still blocked then goes on until its stream is closed. opts may be nil.
func ServeStdio(ctx context.Context, h *host.Host, in io.Reader, out io.Writer, opts *Options) error {
	calls, cancelCalls := context.WithCancelCause(ctx)
	defer cancelCalls(nil)
	s := newServer(calls, h, opts, 1)
	l := &stdioTransport{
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
	// Wait's error is ignored, because the cause with which l.life was cancelled says more exactly why the
	// connection ended.
	_ = peer.Wait()
	if err := context.Cause(l.life); ctx.Err() == nil && !hungUp(err) {
		return err
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.EPIPE)
}

// stdioTransport carries MCP messages over a pair of streams. It replaces the MCP SDK's own, which ends the
// session at the first bad or long line, drops the answers that are due when the input ends, and cannot give
// up on a client that has stopped reading.
type stdioTransport struct {
	in          io.Reader
	out         io.Writer
	intake      *intake
	cancelCalls context.CancelCauseFunc

	life context.Context
	end  context.CancelCauseFunc

	incoming chan jsonrpc.Message
	// writing is a lock on the output stream. It is a channel, so that a writer can give up waiting for it, and
	// holds a value during a write.
	writing  chan struct{}
	due      atomic.Int64 // due counts the requests that have no answer yet.
	answered signal
	// stuck says that holdBack has already paused reading once, and too many requests were still open afterwards.
	stuck bool

	mu sync.Mutex
	// labels holds, for each open request, the labels under which its large arguments have been set aside.
	labels map[jsonrpc.ID][]label
}

func (l *stdioTransport) Connect(context.Context) (mcp.Connection, error) {
	go func() { l.end(l.receive()) }()
	return l, nil
}

func (l *stdioTransport) SessionID() string { return "" }

func (l *stdioTransport) Close() error {
	l.end(io.EOF)
	return nil
}

func (l *stdioTransport) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-l.incoming:
		return msg, nil
	case <-l.life.Done():
		return nil, io.EOF
	}
}

var errInputEnded = errors.New("the client's input ended")

func (l *stdioTransport) receive() error {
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

// holdBack delays reading the input while too many requests are open. If none of them is answered meanwhile,
// they may all be waiting for a line that is yet to be read, such as an approval, so reading goes on.
func (l *stdioTransport) holdBack() {
	roomy := func() bool { return l.due.Load() < inflight.MaxWaiting && !l.intake.pool.Crowded() }
	if !l.stuck {
		l.await(roomy)
	}
	l.stuck = !roomy()
}

// A line is an io.Reader for one line of a stream, so that a long line need not be in memory at once.
type line struct {
	from *bufio.Reader
	part []byte // part has been taken from the stream but not yet read. It points into the stream's buffer.
	more bool   // more says that the line goes on after part.
	end  error  // end is why the stream ended with this line. It is nil if the stream goes on.
}

// readLine waits for the start of the next line of r.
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

// envelope reads the whole line, sets its large arguments aside, and returns the line with placeholder labels in
// their place.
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

// accept passes a line's message to the MCP SDK, or answers with an error if the line is not a valid message.
func (l *stdioTransport) accept(next *line) {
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

// keep remembers the labels under which a request's large arguments were set aside, so that those are freed even
// if the MCP SDK answers the request without calling a handler.
func (l *stdioTransport) keep(id jsonrpc.ID, labels []label) {
	if len(labels) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.labels[id] = append(l.labels[id], labels...)
}

func (l *stdioTransport) discard(id jsonrpc.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intake.discard(l.labels[id])
	delete(l.labels, id)
}

func (l *stdioTransport) discardAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, labels := range l.labels {
		l.intake.discard(labels)
	}
}

// refuse answers a bad line with a JSON-RPC error that has no request id.
func (l *stdioTransport) refuse(code int, message string) {
	// A failed write ends the transport by itself, so its error needs no handling here.
	_ = l.writeLine(l.life, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message))
}

func (l *stdioTransport) idle() bool { return l.due.Load() <= 0 }

// await returns once done reports true, or once no request has been answered for the time nextAnswer.
func (l *stdioTransport) await(done func() bool) {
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

func (l *stdioTransport) Write(ctx context.Context, msg jsonrpc.Message) error {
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

func (l *stdioTransport) writeLine(ctx context.Context, line []byte) error {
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
