package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/wire"
)

var errTooLarge = wire.Errorf(wire.CodeTooLarge, "the server sent a message that is over the limit of %d MiB", maxLine>>20)

// A cursor is what a client remembers of a stream of server-sent events, so that it can go on after a break.
type cursor struct {
	// lastID is the id of the last whole event, or "" if the server gives its events no ids.
	lastID string
	// retry is how long the server wants a client to wait before it comes back, or 0 if it has not said.
	retry time.Duration
}

// events yields the data of each message event in r, and keeps the cursor up to date. It ends with an error unless
// the stream ends cleanly. An event that the end of the stream cuts short is dropped.
func (c *cursor) events(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		in := bufio.NewReader(r)
		var data []byte
		id, kind := c.lastID, ""
		for {
			line, cut, err := readLine(in)
			if cut || len(data) > maxLine {
				err = errTooLarge
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			line = bytes.TrimRight(bytes.TrimPrefix(line, []byte(charset.Mark)), "\r\n")
			field, value, _ := bytes.Cut(line, []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch string(field) {
			case "data":
				data = append(append(data, value...), '\n')
			case "id":
				id = string(value)
			case "event":
				kind = string(value)
			case "retry":
				if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
					c.retry = time.Duration(ms) * time.Millisecond
				}
			}
			if len(line) > 0 {
				continue
			}
			c.lastID, data = id, bytes.TrimSpace(data)
			if len(data) > 0 && (kind == "" || kind == "message") && !yield(data, nil) {
				return
			}
			data, kind = nil, ""
		}
	}
}
