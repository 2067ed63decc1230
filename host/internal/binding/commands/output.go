package commands

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/secret"
)

// Both ends of a long output are kept, since a compiler's first error is at the start and a test run's summary
// is at the end.
const (
	headSize = 8 << 10
	tailSize = 24 << 10
)

// An output keeps the start and the end of what a command prints. Each part is kept with a margin as long as
// the longest secret, so that a secret which lies across a cut is still found and masked.
type output struct {
	masker secret.Masker
	margin int

	mu sync.Mutex // mu lets latestLine read the fields below while the command is printing.
	// head is the start of the stream, and tail is the end of what came after head.
	head, tail []byte
	size       int64
}

func newOutput(masker secret.Masker) *output {
	return &output{masker: masker, margin: max(masker.Margin(), utf8.UTFMax)}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.size += int64(len(p))
	n := min(len(p), headSize+o.margin-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[n:]...)
	if keep := tailSize + o.margin; len(o.tail) > 2*keep {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keep:]...)
	}
	return len(p), nil
}

// text returns the start and the end of the output as masked UTF-8, and how many bytes between them were left
// out.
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

// boundary moves the offset at, in the direction of step, until it no longer splits a UTF-8 character.
func boundary(data string, at, step int) int {
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(data[at]) {
			at += step
		}
	}
	return at
}
