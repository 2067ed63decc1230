package mcpclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxLine = wire.MaxMessage
	// maxQueued is the length of the queue of outgoing messages. It has room for every call that a wire.Conn
	// admits, each with a cancellation and a ping.
	maxQueued = 1024
	// A reply to a server's own request is queued only if fewer than maxReplies messages are.
	maxReplies = 64
)

var errNotReading = fmt.Errorf("%w: the server has stopped reading its input", errNotSent)

// A stdio is the transport to a program that reads one message from each line of its input. Its invariants:
//
//   - The reading goroutine waits for nothing but the server's output, and holds one line of bounded length.
//   - Only the writing goroutine waits for the server to read, so a caller can always give up through its
//     context.
type stdio struct{ queue chan []byte }

func newStdio() *stdio { return &stdio{queue: make(chan []byte, maxQueued)} }

func (t *stdio) send(_ context.Context, m *outgoing) error {
	// Replies may fill only part of the queue, so that a server which asks without reading cannot crowd out calls.
	if m.method == "" && len(t.queue) >= maxReplies {
		return errNotReading
	}
	select {
	case t.queue <- append(m.body, '\n'):
		return nil
	default:
		return errNotReading
	}
}

func (*stdio) carries(*descriptor, string) error { return nil }

// write sends the queued messages to the server until ctx ends or w fails.
func (t *stdio) write(ctx context.Context, w io.Writer) {
	for {
		select {
		case line := <-t.queue:
			if _, err := w.Write(line); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// readLines handles the server's output, line by line, until r fails.
func (c *rpc) readLines(r io.Reader) {
	in := bufio.NewReaderSize(r, 64<<10)
	for {
		line, cut, err := readLine(in)
		if cut {
			c.oversized(line)
		} else {
			c.receive(line, 0)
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

func (c *rpc) oversized(ends []byte) {
	err := wire.Errorf(wire.CodeTooLarge, "the server wrote a line that is over the limit of %d MiB", maxLine>>20)
	// The error is logged in place of any of the oversized line's text. Only the line's two ends were kept, and a
	// secret that was cut in half there could not be masked.
	c.junk([]byte(err.Error()))
	c.deliver(idAtEdge(ends), answer{err: err})
}
