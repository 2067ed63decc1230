package files

import (
	"bytes"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/charset"
)

const (
	sniffSize     = 8 << 10
	lineEndWindow = 64 << 10
)

// lineEnd returns the byte that ends the lines of a decoded text. That is LF, unless the text's start has CR
// and no LF, as spreadsheets on a Mac save it.
func lineEnd(text []byte) byte {
	head := text[:min(len(text), lineEndWindow)]
	cr := bytes.IndexByte(head, '\r')
	if bytes.IndexByte(head, '\n') < 0 && cr >= 0 && cr < lineEndWindow-1 {
		return '\r'
	}
	return '\n'
}

func isBinary(decoded []byte) bool {
	return bytes.IndexByte(decoded[:min(len(decoded), sniffSize)], 0) >= 0
}

// beginsAsUTF8 reports whether head is UTF-8 text. head is a whole file or its first limit bytes, which may end
// within a character.
func beginsAsUTF8(head []byte, limit int) bool {
	return !isBinary(head) && utf8.Valid(head[:boundary(head, min(len(head), limit-1))])
}

// isSevenBit reports whether an encoding writes all text as ASCII, so that its files pass for UTF-8.
func isSevenBit(e charset.Encoding) bool { return e.String() == "iso-2022-jp" }

// boundary returns the nearest offset at or before i that does not split a character.
func boundary(text []byte, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for back := 1; back < utf8.UTFMax && i > 0 && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return max(i, 0)
}

func printable(text []byte) string { return string(bytes.ToValidUTF8(text, []byte("\uFFFD"))) }
