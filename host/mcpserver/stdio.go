package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/jsoncount"
)

// lastAnswers is how long requests may go on after the input or the context ends, so that they are answered.
const lastAnswers = time.Second

// ServeStdio serves one client, a message to a line, until in ends, out is closed or ctx ends. None of
// these is an error. When it returns, the client's calls are over and its session is closed. A read or
// write that is blocked then is left to end with its stream. opts may be nil.
func ServeStdio(ctx context.Context, h *host.Host, in io.Reader, out io.Writer, opts *Options) error {
	s := newServer(ctx, h, opts, 1)
	defer s.close()
	l := &lines{in: in, out: out, incoming: make(chan jsonrpc.Message), writing: make(chan struct{}, 1), answered: newSignal()}
	l.life, l.end = context.WithCancelCause(s.life)
	defer l.end(nil)
	defer context.AfterFunc(ctx, func() {
		l.awaitAnswers()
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
	in  io.Reader
	out io.Writer

	life context.Context
	end  context.CancelCauseFunc

	incoming chan jsonrpc.Message
	writing  chan struct{} // full while out is being written
	due      atomic.Int64  // requests that have no answer yet
	answered signal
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

func (l *lines) receive() error {
	for r := bufio.NewReaderSize(l.in, 64<<10); l.life.Err() == nil; {
		line, err := readLine(r)
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			l.accept(line)
		}
		switch {
		case errors.Is(err, errLongLine):
			l.refuse(jsonrpc.CodeInvalidRequest, err.Error())
		case err != nil:
			l.awaitAnswers()
			return fmt.Errorf("reading from the MCP client: %w", err)
		}
	}
	return nil
}

var errLongLine = fmt.Errorf("the message is larger than %d MiB", maxMessage>>20)

// readLine consumes a line that is too long without keeping it.
func readLine(r *bufio.Reader) (line []byte, err error) {
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		if size += len(part); size <= maxMessage {
			line = append(line, part...)
		}
	}
	if size > maxMessage {
		return nil, errLongLine
	}
	return line, err
}

func (l *lines) accept(line []byte) {
	if !json.Valid(line) {
		l.refuse(jsonrpc.CodeParseError, "the line is not JSON: send each message on one line")
		return
	}
	if jsoncount.Exceeds(line, maxValues) {
		l.refuse(jsonrpc.CodeInvalidRequest, errManyValues.Error())
		return
	}
	msg, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		l.refuse(jsonrpc.CodeInvalidRequest, "the line is not a single JSON-RPC 2.0 message")
		return
	}
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() {
		l.due.Add(1)
	}
	select {
	case l.incoming <- msg:
	case <-l.life.Done():
	}
}

// refuse answers a line whose id is unknown.
func (l *lines) refuse(code int, message string) {
	// A failed write has ended l.
	_ = l.writeLine(l.life, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message))
}

func (l *lines) awaitAnswers() {
	ctx, cancel := context.WithTimeout(l.life, lastAnswers)
	defer cancel()
	l.answered.until(ctx, func() bool { return l.due.Load() <= 0 })
}

func (l *lines) Write(ctx context.Context, msg jsonrpc.Message) error {
	if _, ok := msg.(*jsonrpc.Response); ok {
		defer l.answered.raise()
		defer l.due.Add(-1)
	}
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return l.writeLine(ctx, line)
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
