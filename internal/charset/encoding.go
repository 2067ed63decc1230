package charset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mark is the byte order mark, as text.
const Mark = "\uFEFF"

// An Encoding is how a user's file stores its text, so that the file can be written back in the same way.
// The zero value is UTF-8 with no byte order mark.
type Encoding struct {
	codec encoding.Encoding // codec is nil for UTF-8, whose bytes pass as they are.
	mark  string            // mark holds the bytes of the file's byte order mark, if it has one.
}

// marked holds the encodings that a file can declare by its first bytes.
var marked = []Encoding{
	{nil, Mark},
	{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\xFF\xFE"},
	{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\xFE\xFF"},
}

// Named returns the encoding that a browser knows by name. The empty name is UTF-8.
func Named(name string) (Encoding, error) {
	codec, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	switch {
	case err != nil, codec == encoding.Replacement:
		return Encoding{}, fmt.Errorf("the encoding %q is not known; use a name such as windows-1252, shift_jis, gbk or utf-16le", name)
	case codec == unicode.UTF8:
		return Encoding{}, nil
	}
	return Encoding{codec: codec}, nil
}

// For returns the encoding of a file that begins with head: that of its byte order mark, or else e.
func (e Encoding) For(head []byte) Encoding {
	for _, m := range marked {
		if bytes.HasPrefix(head, []byte(m.mark)) {
			return m
		}
	}
	return e
}

// ForNewFile returns e with a byte order mark if it is UTF-16, which few programs can read without one.
func (e Encoding) ForNewFile() Encoding {
	for _, m := range marked {
		if e.codec != nil && m.codec == e.codec {
			return m
		}
	}
	return e
}

// HasMark reports whether a file in this encoding begins with a byte order mark.
func (e Encoding) HasMark() bool { return e.mark != "" }

// String returns a name that [Named] accepts.
func (e Encoding) String() string {
	if e.codec == nil {
		return "utf-8"
	}
	name, _ := htmlindex.Name(e.codec) // Every codec that an Encoding can hold has a name in the index.
	return name
}

// Decode returns the text of a file, or of its start, as UTF-8 without the byte order mark. The result may
// share data's memory. Invalid bytes are kept if e is UTF-8, and become U+FFFD in any other encoding.
func (e Encoding) Decode(data []byte) []byte {
	data = bytes.TrimPrefix(data, []byte(e.mark))
	if e.codec == nil {
		return data
	}
	text, _ := e.codec.NewDecoder().Bytes(data) // A decoder replaces invalid bytes, and never fails.
	return text
}

// NewReader is [Encoding.Decode] for a stream. The stream must begin at the start of its file.
func (e Encoding) NewReader(r io.Reader) io.Reader {
	if e.codec == nil || e.HasMark() {
		return NewReader(r)
	}
	return transform.NewReader(r, e.codec.NewDecoder())
}

// Doubtful reports whether text, which e has decoded, may stand for bytes that are not valid in e. It can
// be wrong only about a U+FFFD that the file really holds, and [Encoding.DecodeExactly] settles that.
func (e Encoding) Doubtful(text []byte) bool {
	if e.codec == nil {
		return !utf8.Valid(text)
	}
	return bytes.Contains(text, []byte(string(utf8.RuneError)))
}

// ErrRespelt means that a file is valid but would change if it were written back, because its encoding has two
// byte sequences for one of its characters.
var ErrRespelt = errors.New("holds a character that would be written back with other bytes")

// DecodeExactly is [Encoding.Decode], and fails unless encoding the text gives data again.
func (e Encoding) DecodeExactly(data []byte) ([]byte, error) {
	text := e.Decode(data)
	encoder := encoding.UTF8Validator
	if e.codec != nil {
		encoder = e.codec.NewEncoder()
	}
	rest := remainder(bytes.TrimPrefix(data, []byte(e.mark)))
	_, err := io.Copy(&rest, transform.NewReader(bytes.NewReader(text), encoder))
	if err == nil && len(rest) == 0 {
		return text, nil
	}
	line := 1 + bytes.Count(e.Decode(data[:len(data)-len(rest)]), []byte("\n"))
	if !e.Doubtful(text) {
		return nil, fmt.Errorf("line %d %w in %s", line, ErrRespelt, e)
	}
	return nil, fmt.Errorf("line %d is not %s", line, e)
}

// A remainder holds the bytes that a stream is still expected to write, and fails at the first that differs. It
// compares a re-encoded file with the original without keeping a second copy.
type remainder []byte

func (r *remainder) Write(p []byte) (int, error) {
	n := 0
	for n < min(len(p), len(*r)) && p[n] == (*r)[n] {
		n++
	}
	*r = (*r)[n:]
	if n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

// Encode returns the bytes of a file that holds text, and may share text's memory. If e cannot store a
// character, the error names it.
func (e Encoding) Encode(text []byte) ([]byte, error) {
	if e.codec == nil && !e.HasMark() {
		return text, nil
	}
	data := append(make([]byte, 0, len(e.mark)+len(text)), e.mark...)
	if e.codec == nil {
		return append(data, text...), nil
	}
	data, n, err := transform.Append(e.codec.NewEncoder(), data, text)
	if err != nil {
		r, _ := utf8.DecodeRune(text[n:])
		return nil, fmt.Errorf("%s has no character %q (%U)", e, r, r)
	}
	return data, nil
}
