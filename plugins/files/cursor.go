package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/guest"
)

// A point is a line and a character in it, both counted from 1.
type point struct{ line, column int }

// A span is a part of a file's text.
type span struct {
	text  []byte // In text, any secret that crosses an end of the span is masked.
	next  point  // next is where the text after the span starts, or zero at the file's end.
	short bool   // short says that the requested lines did not all fit in the size limit.
}

// A cursor takes one span from a stream of text, in memory that does not grow with what it skips. It keeps
// the text on both sides of the span, without which the host could not see that a cut goes through a secret.
type cursor struct {
	r       *bufio.Reader
	lineEnd byte
	cutter  guest.Cutter
	before  []byte // before holds the last bytes that were skipped, for the host to check for secrets.
}

func (c *cursor) skipped(ctx context.Context, text []byte) {
	if margin := c.cutter.Margin(ctx); margin > 0 {
		c.before = append(c.before, text...)
		c.before = c.before[max(len(c.before)-margin, 0):]
	}
}

func (c *cursor) skipLine(ctx context.Context) error {
	for {
		text, err := c.r.ReadSlice(c.lineEnd)
		c.skipped(ctx, text)
		if err == nil || errors.Is(err, io.EOF) {
			return nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// skipTo moves from the start of the text to a line and column, and fails if the text ends first.
func (c *cursor) skipTo(ctx context.Context, to point) error {
	for lines := 0; to.line > 1; lines++ {
		if _, err := c.r.Peek(1); errors.Is(err, io.EOF) {
			return fmt.Errorf("offset %d is past the end: the file has %s", to.line, count(lines, "line"))
		}
		if lines == to.line-1 {
			break
		}
		if err := c.skipLine(ctx); err != nil {
			return err
		}
	}
	for column := 1; column < to.column; column++ {
		next, err := c.r.Peek(utf8.UTFMax)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(next) == 0 || next[0] == c.lineEnd {
			return fmt.Errorf("column %d is past the end: line %d has %s", to.column, to.line, count(column-1, "character"))
		}
		_, size := utf8.DecodeRune(next)
		c.skipped(ctx, next[:size])
		_, _ = c.r.Discard(size) // Discard cannot fail, because Peek has buffered these bytes.
	}
	return nil
}

// take returns up to limit lines in at most size bytes, from the cursor's position at. It cuts within a
// line only if the first line does not fit.
func (c *cursor) take(ctx context.Context, at point, limit, size int) (span, error) {
	text, from := bytes.NewBuffer(c.before), len(c.before)
	for lines := 0; lines < limit && text.Len()-from <= size; {
		line, err := c.r.ReadSlice(c.lineEnd)
		text.Write(line)
		if err == nil {
			lines++
		} else if errors.Is(err, io.EOF) {
			break
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return span{}, err
		}
	}
	taken := text.Bytes()[from:]
	s := span{short: len(taken) > size}
	if s.short {
		end := bytes.LastIndexByte(taken[:size], c.lineEnd) + 1
		if end == 0 {
			end = boundary(taken, size)
		}
		taken = taken[:end]
	}
	if _, err := c.r.Peek(1); errors.Is(err, io.EOF) && !s.short && at == (point{1, 1}) {
		return span{text: taken}, nil // The text is the whole file, so no secret can be cut in two at its ends.
	}
	next := point{at.line + bytes.Count(taken, []byte{c.lineEnd}), 1}
	if next.line == at.line {
		next.column = at.column + utf8.RuneCount(taken)
	}
	to := from + len(taken)
	_, err := text.ReadFrom(io.LimitReader(c.r, int64(c.cutter.Margin(ctx))+1))
	if err != nil {
		return span{}, err
	}
	if text.Len() > to {
		s.next = next
	}
	s.text, err = c.cutter.Cut(ctx, text.Bytes(), from, to)
	return s, err
}
