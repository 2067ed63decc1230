package commands

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/secret"
)

// A compiler's first error and a test run's summary are what a reader needs.
const (
	headSize = 8 << 10
	tailSize = 24 << 10
)

// An output keeps the two ends of a stream. Each end is kept with a margin as long as the longest
// secret, so that one which lies across a cut is still found.
type output struct {
	masker     secret.Masker
	margin     int
	head, tail []byte // tail holds only what came after head
	size       int64
}

func newOutput(masker secret.Masker) *output {
	return &output{masker: masker, margin: max(masker.Margin(), utf8.UTFMax)}
}

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	n := min(len(p), headSize+o.margin-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[n:]...)
	if keep := tailSize + o.margin; len(o.tail) > 2*keep {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keep:]...)
	}
	return len(p), nil
}

// text returns the two ends as masked UTF-8, and the number of bytes between them.
func (o *output) text() (text string, omitted int64) {
	kept := string(o.head) + string(o.tail)
	if o.size <= headSize+tailSize {
		return strings.ToValidUTF8(o.masker.Mask(kept), "\uFFFD"), 0
	}
	headEnd, tailStart := boundary(kept, headSize, -1), boundary(kept, len(kept)-tailSize, +1)
	omitted = o.size - int64(headEnd+len(kept)-tailStart)
	head, tail := o.masker.Excerpt(kept, 0, headEnd), o.masker.Excerpt(kept, tailStart, len(kept))
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes omitted]\n%s", head, omitted, tail), "\uFFFD"), omitted
}

// boundary moves at by steps until it splits no character.
func boundary(data string, at, step int) int {
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(data[at]) {
			at += step
		}
	}
	return at
}
