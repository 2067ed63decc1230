// Package charset is the one place where bytes become text. It believes a byte order mark or a name that
// it is given, takes UTF-8 otherwise, and guesses nothing.
package charset

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// byMark decodes as a byte order mark says, and drops the mark. Bytes without one pass as they are, so
// that a parser can say where they are not UTF-8.
func byMark() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns a file of the host's own formats as UTF-8 with no byte order mark, however an editor or
// a shell has saved it.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(byMark(), data) // These decoders replace invalid bytes, and never fail.
	return text
}

// NewReader is [Decode] for a stream.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, byMark()) }
