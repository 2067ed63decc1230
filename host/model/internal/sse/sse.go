// Package sse reads server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/frockhost/frockhost/internal/charset"
)

// ErrTooLarge ends a stream that passes its limit.
var ErrTooLarge = errors.New("the stream is too large")

// Data yields the data of each event in r, and nil for each comment, which servers send as a sign of
// life. A slice is valid until the next. An error is the last item, and reading more than limit bytes is one.
//
// Unlike a browser, it yields a last event that no blank line follows, since servers do end so. The
// caller must tell from the data whether that one is whole.
func Data(r io.Reader, limit int) iter.Seq2[[]byte, error] {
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
			yield(nil, ErrTooLarge)
		case lines.Err() != nil:
			yield(nil, lines.Err())
		default:
			dispatch()
		}
	}
}

// splitLines ends a line at LF, CRLF or CR, without waiting to see what follows a CR.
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
