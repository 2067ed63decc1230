package keyboard

import (
	"io"
	"os"
)

// Discard drops what has been typed and not yet read from r, a terminal or a [Keyboard]'s reader, so
// that it cannot answer a question that the person has yet to see.
func Discard(r io.Reader) {
	switch r := r.(type) {
	case *os.File:
		flush(r)
	case *reader:
		flush(r.in)
		r.chunk = chunk{}
		select {
		case <-r.typed: // the one read that was waiting to be handed over
		default:
		}
	}
}
