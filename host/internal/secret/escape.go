package secret

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// hasUnusualEscape reports whether text has JSON escapes that could hide a secret from a search for its known
// forms: the optional escapes that an encoder may choose, and those of text that was escaped twice.
func hasUnusualEscape(text string) bool {
	for {
		_, rest, found := strings.Cut(text, `\`)
		if !found || rest == "" {
			return false
		}
		if rest[0] == 'u' || rest[0] == '/' || rest[0] == '\\' {
			return true
		}
		text = rest
	}
}

// readEscape returns the character and the length of the JSON escape that text starts with. The length is zero
// if text starts with no escape.
func readEscape(text string) (r rune, length int) {
	const letters, meanings, unit = `"\/bfnrt`, "\"\\/\b\f\n\r\t", len(`\u0000`)
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(letters, text[1]); i >= 0 {
		return rune(meanings[i]), 2
	}
	first, ok := readCodeUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, unit
	}
	// If no second escape follows, second is zero, which completes no surrogate pair.
	second, _ := readCodeUnit(text[unit:])
	r = utf16.DecodeRune(first, second)
	if r == utf8.RuneError {
		return r, unit
	}
	return r, 2 * unit
}

func readCodeUnit(text string) (rune, bool) {
	digits, ok := strings.CutPrefix(text, `\u`)
	if !ok || len(digits) < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(digits[:4], 16, 16)
	return rune(unit), err == nil
}

// unescape returns text with its JSON escapes undone. A backslash that starts no escape is kept.
func unescape(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			out.WriteString(text)
			return out.String()
		}
		out.WriteString(text[:i])
		r, length := readEscape(text[i:])
		if length == 0 {
			r, length = '\\', 1
		}
		out.WriteRune(r)
		text = text[i+length:]
	}
}

// toEscapedOffsets takes the places where secrets were found in unescape(text), and rewrites their offsets to
// point into text itself, which still has its JSON escapes.
func toEscapedOffsets(text string, spans []span) {
	escaped, unescaped := 0, 0
	seek := func(offset int) int {
		for unescaped < offset {
			r, length := readEscape(text[escaped:])
			if length == 0 {
				escaped, unescaped = escaped+1, unescaped+1
			} else {
				escaped, unescaped = escaped+length, unescaped+utf8.RuneLen(r)
			}
		}
		return escaped
	}
	for i, s := range spans {
		spans[i].start = seek(s.start)
		spans[i].end = seek(s.end)
	}
}

// widen moves the ends of spans, the ranges of text that will be masked, outwards until none splits a JSON escape
// or a UTF-8 character of text.
func widen(text string, spans []span) []span {
	var (
		widened []span
		at      int
	)
	unit := func() int {
		_, escape := readEscape(text[at:])
		_, character := utf8.DecodeRuneInString(text[at:])
		return max(escape, character)
	}
	for _, s := range spans {
		for at+unit() <= s.start {
			at += unit()
		}
		s.start = min(s.start, at)
		for at < s.end {
			at += unit()
		}
		s.end = at
		widened = merge(widened, s)
	}
	return widened
}
