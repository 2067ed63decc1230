package api

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/frockhost/frockhost/internal/charset"
)

// errStreamTooLarge is the error for a stream of events that exceeds its limit.
var errStreamTooLarge = errors.New("the stream is too large")

// eventData yields the data of each server-sent event in r, and nil for each comment, which servers send as a
// sign of life. Each slice is valid only until the next is yielded. An error ends the sequence, and reading
// more than limit bytes is an error.
//
// Unlike a browser, eventData yields a last event that no blank line follows, since some servers end their
// streams so. The caller must tell from the data whether that event is complete.
func eventData(r io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		limited := &io.LimitedReader{R: r, N: int64(limit) + 1}
		lines := bufio.NewScanner(charset.NewReader(limited))
		lines.Buffer(nil, limit+2)
		lines.Split(splitLines())

		var data []byte
		dispatch := func() bool {
			event := bytes.TrimSpace(data)
			data = data[:0]
			return len(event) == 0 || yield(event, nil)
		}
		for lines.Scan() {
			line := lines.Bytes()
			field, value, _ := bytes.Cut(line, []byte(":"))
			switch {
			case len(line) == 0:
				if !dispatch() {
					return
				}
			case len(field) == 0:
				if !yield(nil, nil) {
					return
				}
			case string(field) == "data":
				data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
			}
		}
		switch {
		case limited.N == 0:
			yield(nil, errStreamTooLarge)
		case lines.Err() != nil:
			yield(nil, lines.Err())
		default:
			dispatch()
		}
	}
}

// splitLines returns a split function that ends a line at LF, CRLF or CR. It does not wait to see what follows
// a CR, which would delay the event.
func splitLines() bufio.SplitFunc {
	afterCR := false
	return func(b []byte, atEOF bool) (advance int, line []byte, err error) {
		if afterCR && len(b) > 0 && b[0] == '\n' {
			advance, b = 1, b[1:]
		}
		switch i := bytes.IndexAny(b, "\r\n"); {
		case i >= 0:
			afterCR = b[i] == '\r'
			return advance + i + 1, b[:i], nil
		case atEOF && len(b) > 0:
			return advance + len(b), b, nil
		}
		return 0, nil, nil
	}
}
