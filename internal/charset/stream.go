package charset

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A UTF8Stream decodes UTF-8 that arrives in pieces, which may end inside a character.
type UTF8Stream struct {
	text     strings.Builder
	decoder  *transform.Writer
	dropMark bool // dropMark is cleared after the first character, since only that can be a byte order mark.
}

// NewUTF8Stream starts a stream. A strict one refuses bytes that are not UTF-8, and any other replaces
// them with U+FFFD. A byte order mark is dropped unless keepMark is set.
func NewUTF8Stream(strict, keepMark bool) *UTF8Stream {
	// unicode.UTF8BOM would hold back a first piece of under three bytes, which may be a whole message.
	var decoder transform.Transformer = unicode.UTF8.NewDecoder()
	if strict {
		decoder = transform.Chain(encoding.UTF8Validator, decoder)
	}
	s := &UTF8Stream{dropMark: !keepMark}
	s.decoder = transform.NewWriter(&s.text, decoder)
	return s
}

// Decode returns the characters that piece completes.
func (s *UTF8Stream) Decode(piece []byte, last bool) (string, error) {
	defer s.text.Reset()
	_, err := s.decoder.Write(piece)
	if err == nil && last {
		err = s.decoder.Close()
	}
	text := s.text.String()
	if s.dropMark && text != "" {
		s.dropMark, text = false, strings.TrimPrefix(text, Mark)
	}
	return text, err
}
