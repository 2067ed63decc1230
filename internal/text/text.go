// Package text makes untrusted text safe to store and to print.
package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Cut returns the longest prefix of s that fits in limit bytes and ends on a character boundary.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit, 0)
	for back := 1; back < utf8.UTFMax && end > 0 && !utf8.RuneStart(s[end]); back++ {
		end--
	}
	return s[:end]
}

// Line escapes whatever a terminal would act on instead of showing, line breaks included.
func Line(s string) string {
	return escape(s, "")
}

// Block is like [Line] but keeps line breaks and tabs.
func Block(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")
}

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s { // ranging turns invalid bytes into U+FFFD
		if !acts(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
			continue
		}
		quoted := strconv.QuoteRuneToASCII(r)
		b.WriteString(quoted[1 : len(quoted)-1])
	}
	return b.String()
}

// acts reports whether r moves the cursor, starts an escape sequence or reorders its neighbours.
func acts(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Visible reports whether a reader sees r. Of the blanks, only the plain space counts.
func Visible(r rune) bool {
	const blankBraille = '\u2800'
	return unicode.IsPrint(r) && (r <= unicode.MaxASCII ||
		r != blankBraille && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// VisibleJSON writes each invisible character of a JSON document as a \u escape. Such characters occur only
// inside strings, so the document's value stays the same. The document must be indented with spaces, if at all.
func VisibleJSON(doc string) string {
	var b strings.Builder
	b.Grow(len(doc))
	for _, r := range doc {
		if r == '\n' || Visible(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// ShellWord quotes s, if it needs it, for a command that a user may paste into a POSIX shell.
func ShellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("./_-:@+,", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// JSON is [json.Marshal] without the escapes for <, > and &. Those escapes would hide text from a hook
// that searches for it, and cost a model tokens.
func JSON(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
