package speculate

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A decoder extracts "language", "code" and "reset" from run_code's arguments while they arrive. It looks at each byte
// once, so it does not matter where the pieces are split. The code only ever grows, by whole characters.
//
// The decoder checks no more of the syntax than it needs, since the pipeline parses the finished arguments.
type decoder struct {
	code     []byte
	language []byte
	named    bool // All of the language has arrived.
	reset    bool
	closed   bool // The arguments have ended, so a member that has not arrived is absent.
	broken   bool // The text so far cannot be the start of a script's arguments.

	depth   int
	inValue bool // The decoder is in the value of a top-level member, and not in its name.
	fresh   bool // The last byte that counted was a member's colon.
	seen    bool // The member "code" has been seen, so a second one is an error.
	name    []byte

	inString bool
	into     *[]byte // The buffer that the current string is decoded into, or nil to skip the string.
	held     []byte  // The bytes of an escape or a character that is not complete yet.
}

func (d *decoder) write(piece string) {
	for i := 0; i < len(piece) && !d.broken; i++ {
		if d.inString {
			d.stringByte(piece[i])
		} else {
			d.structureByte(piece[i])
		}
	}
}

func (d *decoder) structureByte(b byte) {
	if b == ' ' || b == '\t' || b == '\r' || b == '\n' {
		return
	}
	first := d.fresh
	d.fresh = false
	switch {
	case d.depth == 0 && (b != '{' || d.closed):
		d.broken = true
	case b == '{' || b == '[':
		d.depth++
	case b == '}' || b == ']':
		d.depth--
		d.closed = d.depth == 0
	case b == '"':
		d.openString(first)
	case d.depth > 1:
	case b == ':':
		d.inValue, d.fresh = true, true
	case b == ',':
		d.inValue = false
	case first && b == 't' && string(d.name) == "reset":
		d.reset = true
	}
}

func (d *decoder) openString(isValue bool) {
	d.inString, d.into = true, nil
	switch {
	case !d.inValue:
		d.name, d.into = d.name[:0], &d.name
	case isValue && string(d.name) == "code":
		d.into, d.broken, d.seen = &d.code, d.seen, true
	case isValue && string(d.name) == "language":
		d.into, d.broken = &d.language, d.named // The pipeline refuses a call that gives a member twice.
	}
}

func (d *decoder) stringByte(b byte) {
	if b == '"' && len(d.held) == 0 {
		d.inString, d.named = false, d.named || d.into == &d.language
		return
	}
	d.held = append(d.held, b)
	switch r := character(d.held); r {
	case unfinished:
	case invalid:
		d.broken = true
	default:
		d.held = d.held[:0]
		if d.into != nil {
			*d.into = utf8.AppendRune(*d.into, r)
		}
	}
}

const (
	unfinished rune = -1
	invalid    rune = -2
)

// character decodes s as one character of a JSON string. It returns unfinished if more bytes are needed, or invalid.
func character(s []byte) rune {
	switch {
	case s[0] == '\\':
		return escape(s)
	case !utf8.FullRune(s):
		return unfinished
	case s[0] < ' ' || !utf8.Valid(s):
		return invalid
	}
	r, _ := utf8.DecodeRune(s)
	return r
}

func escape(s []byte) rune {
	const unit = len(`\u0000`)
	if len(s) == 2 && s[1] != 'u' {
		if i := strings.IndexByte(`"\/bfnrt`, s[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i])
		}
		return invalid
	}
	if len(s)%unit != 0 {
		return unfinished
	}
	r := codeUnit(s[:unit])
	switch {
	case !utf16.IsSurrogate(r):
		return r
	case len(s) == unit:
		return unfinished
	}
	r = utf16.DecodeRune(r, codeUnit(s[unit:]))
	if r == utf8.RuneError {
		return invalid
	}
	return r
}

func codeUnit(s []byte) rune {
	n, err := strconv.ParseUint(string(s[2:]), 16, 16)
	if err != nil || string(s[:2]) != `\u` {
		return invalid
	}
	return rune(n)
}
