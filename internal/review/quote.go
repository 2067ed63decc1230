package review

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/text"
)

const (
	// lineWidth is about how many bytes of a package's text go on one line.
	lineWidth = 90
	// maxBlanks is the longest run of blanks that is written out. A longer one could push text out of sight.
	maxBlanks = 8
	// A Unicode tag is an invisible copy of the ASCII character that is tagOffset below it. Models can read tags.
	tagOffset = 0xE0000
)

func isBlank(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }
func isTag(r rune) bool   { return ' ' <= r-tagOffset && r-tagOffset <= '~' }

// quote returns a package's text in double quotes, on one line.
func quote(s string) string { return strings.Join(quoteLines(s), " ") }

// quoteLines returns a package's text in double quotes, with Go's escapes, in as many lines as it takes. A long run of
// blanks is counted, and text in Unicode tags is decoded. Those notes stand outside the quotes, where no text can.
func quoteLines(s string) (lines []string) {
	for s != "" {
		var piece string
		blanks, tags := leading(s, isBlank), leading(s, isTag)
		switch {
		case len(blanks) > maxBlanks:
			piece, lines = blanks, append(lines, fmt.Sprintf("(%d blanks)", len(blanks)))
		case tags != "":
			piece = tags
			for part := range slices.Chunk([]byte(strings.Map(func(r rune) rune { return r - tagOffset }, tags)), lineWidth) {
				lines = append(lines, "(invisible, in Unicode tags) "+escape(string(part)))
			}
		default:
			piece = firstLine(s)
			lines = append(lines, escape(piece))
		}
		s = s[len(piece):]
	}
	if lines == nil {
		return []string{`""`}
	}
	return lines
}

// leading returns the characters at the start of s that are of one kind.
func leading(s string, kind func(rune) bool) string {
	return s[:len(s)-len(strings.TrimLeftFunc(s, kind))]
}

// firstLine returns as much of s as belongs in one pair of quotes. A line ends after a line break, before whatever gets
// a note, and where it is full. It ends between words if it can.
func firstLine(s string) string {
	end, width, lastGap := 0, 0, 0
	for end < len(s) {
		r, size := utf8.DecodeRuneInString(s[end:])
		blanks := leading(s[end:], isBlank)
		switch {
		case isTag(r) || len(blanks) > maxBlanks:
			return s[:end]
		case strings.Contains(blanks, "\n"):
			return s[:end+strings.LastIndexByte(blanks, '\n')+1]
		case blanks != "":
			lastGap = end
		}
		if width >= lineWidth && lastGap > 0 {
			return s[:lastGap]
		} else if width >= lineWidth {
			return s[:end]
		}
		end, width = end+size, width+len(spell(r))
	}
	return s
}

func escape(s string) string {
	var b strings.Builder
	for _, r := range s {
		b.WriteString(spell(r))
	}
	return `"` + b.String() + `"`
}

// spell returns a character as it is written between double quotes.
func spell(r rune) string {
	if r != '"' && r != '\\' && text.Visible(r) {
		return string(r)
	}
	quoted := strconv.QuoteToASCII(string(r))
	return quoted[1 : len(quoted)-1]
}
