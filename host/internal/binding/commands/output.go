package commands

import (
	"bytes"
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
// secret, so that a cut can be moved off one: half a secret would not be masked.
type output struct {
	vault      *secret.Vault
	margin     int
	head, tail []byte // tail holds only what came after head
	size       int64
}

func newOutput(vault *secret.Vault) *output {
	o := &output{vault: vault, margin: utf8.UTFMax}
	for _, form := range vault.Forms() {
		o.margin = max(o.margin, len(form))
	}
	return o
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
	kept := append(bytes.Clone(o.head), o.tail...)
	if o.size <= headSize+tailSize {
		return o.clean(kept), 0
	}
	head, tail := kept[:o.cut(kept, headSize, -1)], kept[o.cut(kept, len(kept)-tailSize, +1):]
	omitted = o.size - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", o.clean(head), omitted, o.clean(tail)), omitted
}

// cut moves at by steps until it splits no character and no secret.
func (o *output) cut(data []byte, at, step int) int {
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(data[at]) {
			at += step
		}
	}
	for moved := true; moved; {
		moved = false
		for _, form := range o.vault.Forms() {
			// Whatever fits in this window has a byte on each side of the cut.
			from, to := max(0, at-len(form)+1), min(len(data), at+len(form)-1)
			if i := bytes.Index(data[from:to], []byte(form)); i >= 0 {
				if at, moved = from+i, true; step > 0 {
					at += len(form)
				}
			}
		}
	}
	return at
}

func (o *output) clean(data []byte) string {
	return strings.ToValidUTF8(o.vault.Mask(string(data)), "\uFFFD")
}
