package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
	name string // name is empty for a text that the user cannot open, whose errors then give no position.
	text []byte // text is UTF-8 without a byte order mark.

	// checkSyntax sets the next two fields.
	parts      int    // parts counts the objects and booleans.
	longNumber string // longNumber is the first number that a float would round.
}

func openDocument(name string, data []byte) (*document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, MaxSize>>20)
	}
	data = charset.Decode(data)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: the file holds a NUL character, as UTF-16 with no byte order mark does; save it as UTF-8", name)
	}
	if schema.ExceedsValues(data, maxValues) {
		return nil, fmt.Errorf("%s: more than the limit of %d JSON values; split the package, or simplify its schemas", name, maxValues)
	}
	return &document{name: name, text: data}, nil
}

func (d *document) decoder(opts ...jsontext.Options) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(d.text), opts...)
}

// errorf reports a fault at a byte offset. Columns count characters.
func (d *document) errorf(offset int, format string, args ...any) error {
	if d.name == "" {
		return fmt.Errorf(format, args...)
	}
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

// checkLengths checks that none of the lists is longer than a manifest can hold. It is for use before decoding,
// because an empty element takes three bytes as JSON and a hundred as a Tool.
func (d *document) checkLengths(lists ...jsontext.Pointer) error {
	for _, list := range lists {
		if _, found := d.seek(d.decoder(lenient), element(list, maxTools)); found {
			return fmt.Errorf("%s: more than the limit of %d %s", d.name, maxTools, list.LastToken())
		}
	}
	return nil
}

// checkSyntax checks that the document is one JSON object within the limits.
func (d *document) checkSyntax() error {
	if len(bytes.Trim(d.text, whiteSpace)) == 0 {
		return d.errorf(0, "empty; want a JSON object")
	}
	dec := d.decoder()
	for first := true; first || dec.StackDepth() > 0; first = false {
		offset := d.next(dec)
		tok, err := dec.ReadToken()
		if k := tok.Kind(); k == '{' || k == 't' || k == 'f' {
			d.parts++
		}
		switch {
		case err != nil:
			return d.syntaxError(err)
		case first && tok.Kind() != '{':
			return d.errorf(offset, "want a JSON object")
		case dec.StackDepth() > maxDepth:
			return d.errorf(offset, "nested deeper than the limit of %d levels", maxDepth)
		case d.parts > maxParts:
			return d.errorf(offset, "more than the limit of %d objects and booleans; split the package, or simplify its schemas", maxParts)
		case tok.Kind() == '0':
			n, ok := parseDecimal(tok.String())
			if !ok {
				return d.errorf(offset, "the number %s is out of range: its digits and its exponent may be %d at most", clip(tok.String()), maxDigits)
			}
			if _, exact := n.float(); !exact && d.longNumber == "" {
				d.longNumber = tok.String()
			}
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
