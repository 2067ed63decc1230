package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/schema"
)

const whiteSpace = " \t\r\n"

// A document is the JSON text of a manifest or report, with methods that find the line and column of a place in
// it.
type document struct {
	name string
	text []byte // text is UTF-8 without a byte order mark.
}

func openDocument(name string, data []byte) (*document, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, maxSize>>20)
	}
	data = charset.Decode(data)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: the file holds a NUL character, as UTF-16 with no byte order mark does; save it as UTF-8", name)
	}
	if schema.ExceedsValues(data, maxValues) {
		return nil, fmt.Errorf("%s: more than the limit of %d JSON values; split the package, or simplify its schemas", name, maxValues)
	}
	return &document{name, data}, nil
}

func (d *document) decoder(opts ...jsontext.Options) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(d.text), opts...)
}

// errorf reports a fault at a byte offset. Columns count characters.
func (d *document) errorf(offset int, format string, args ...any) error {
	before := d.text[:min(offset, len(d.text))]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("%s:%d:%d: %s", d.name, line, column, fmt.Sprintf(format, args...))
}

// next returns the offset of the token that dec reads next.
func (d *document) next(dec *jsontext.Decoder) int {
	return len(d.text) - len(bytes.TrimLeft(d.text[dec.InputOffset():], whiteSpace+",:"))
}

// locate returns the offset of the member or element that the JSON pointer p names. If that is missing, it
// returns the offset of the nearest parent that exists.
func (d *document) locate(p jsontext.Pointer) int {
	offset, _ := d.seek(d.decoder(), p)
	return offset
}

// seek is like locate, but reads with the caller's decoder. If it finds p, it leaves the decoder just before p's
// value.
func (d *document) seek(dec *jsontext.Decoder, p jsontext.Pointer) (offset int, found bool) {
	offset = d.next(dec)
	for want := range p.Tokens() {
		open, err := dec.ReadToken()
		kind := open.Kind()
		if err != nil || kind != '{' && kind != '[' {
			return offset, false
		}
		for i := 0; ; i++ {
			if k := dec.PeekKind(); k == '}' || k == ']' {
				return offset, false
			}
			start, name := d.next(dec), strconv.Itoa(i)
			if kind == '{' {
				key, err := dec.ReadToken()
				if err != nil {
					return offset, false
				}
				name = key.String()
			}
			if name == want {
				offset = start
				break
			}
			if dec.SkipValue() != nil {
				return offset, false
			}
		}
	}
	return offset, true
}

// checkSyntax checks that the document is one JSON object within the limits, and that its canonical form would
// round none of its numbers.
func (d *document) checkSyntax() error {
	if len(bytes.Trim(d.text, whiteSpace)) == 0 {
		return d.errorf(0, "empty; want a JSON object")
	}
	dec, parts := d.decoder(), 0
	for first := true; first || dec.StackDepth() > 0; first = false {
		offset := d.next(dec)
		tok, err := dec.ReadToken()
		if k := tok.Kind(); k == '{' || k == 't' || k == 'f' {
			parts++
		}
		switch {
		case err != nil:
			return d.syntaxError(err)
		case first && tok.Kind() != '{':
			return d.errorf(offset, "want a JSON object")
		case dec.StackDepth() > maxDepth:
			return d.errorf(offset, "nested deeper than the limit of %d levels", maxDepth)
		case parts > maxParts:
			return d.errorf(offset, "more than the limit of %d objects and booleans; split the package, or simplify its schemas", maxParts)
		case tok.Kind() == '0' && !exact(tok.String()):
			return d.errorf(offset, "the number %s would be rounded in the manifest's hash; use one that a 64-bit float holds, or a string",
				clip(tok.String()))
		}
	}
	if rest := bytes.TrimLeft(d.text[dec.InputOffset():], whiteSpace); len(rest) > 0 {
		if isComment(rest) {
			return d.errorf(len(d.text)-len(rest), noComments)
		}
		return d.errorf(len(d.text)-len(rest), "text after the closing brace")
	}
	return nil
}

const noComments = "JSON has no comments; remove this one"

var trailingComma = regexp.MustCompile(`^,\s*[}\]]`)

func (d *document) syntaxError(err error) error {
	bad, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return d.errorf(len(d.text), "the text ends too soon; a closing quote, brace or bracket is missing")
	}
	offset := min(int(bad.ByteOffset), len(d.text))
	rest := d.text[offset:]
	switch r, size := utf8.DecodeRune(rest); {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return d.errorf(offset, "duplicate key %s; keep one", quote(bad.JSONPointer.LastToken()))
	case isComment(rest):
		return d.errorf(offset, noComments)
	case trailingComma.Match(rest):
		return d.errorf(offset, "JSON allows no trailing comma; remove it")
	case r == utf8.RuneError && size == 1:
		return d.errorf(offset, "invalid UTF-8; save the file as UTF-8")
	}
	return d.errorf(offset, "%v", bad.Err)
}

func isComment(text []byte) bool {
	return bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("/*")) || bytes.HasPrefix(text, []byte("#"))
}

// exact reports whether a number keeps its value in RFC 8785's canonical form, which is the shortest text of the
// nearest float64. 0.1 keeps its value, and 2^53+1 does not.
func exact(number string) bool {
	const maxLength = 1000 // Since the float is finite, maxLength bounds the cost of the exact arithmetic below.
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || len(number) > maxLength {
		return false
	}
	if f == 0 {
		mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(mantissa, "-0.") == ""
	}
	shortest := strconv.FormatFloat(f, 'g', -1, 64)
	if shortest == number {
		return true
	}
	written, ok1 := new(big.Rat).SetString(number)
	canonical, ok2 := new(big.Rat).SetString(shortest)
	return ok1 && ok2 && written.Cmp(canonical) == 0
}

// place formats a JSON pointer as people write a path, such as tools[0].name.
func place(p jsontext.Pointer) string {
	var b strings.Builder
	for token := range p.Tokens() {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			b.WriteString("[" + token + "]")
		} else {
			b.WriteString("." + word(token))
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

var plainWord = regexp.MustCompile(`^[\w$/+-][\w$/+.-]{0,79}$`)

// word formats untrusted text for a message. It adds quotes unless the text is a short, plain word.
func word(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return quote(s)
}

// quote makes untrusted text short and safe for a terminal.
func quote(s string) string { return strconv.Quote(clip(s)) }

func clip(s string) string {
	const maxRunes = 80
	if short := fmt.Sprintf("%.*s", maxRunes, s); len(short) < len(s) {
		return short + "…"
	}
	return s
}
