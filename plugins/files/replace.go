package files

import (
	"bytes"
	"iter"
	"strings"
)

// A replacer replaces one text by another in a file's text, in time and memory that grow only with their sizes.
//
// Models write LF whatever a file has, yet must be able to change its line endings when they mean to. So:
//
//   - An old text with no CR matches any line ending. An old text with a CR matches only itself.
//   - The new text's line endings are deliberate if it has a CRLF, if the old text has both kinds, or if the
//     two texts differ in nothing else. Then the new text is written as it is.
//   - Otherwise each new line break copies the break that it replaces, or the ending of the line that it is in.
type replacer struct {
	text     []byte
	searched []byte // searched is text, with each CRLF turned into LF if the old text matches either ending.
	from     []byte
	lines    []string // lines is the new text, split at each break that is to copy one of the file's endings.
	trailing int      // trailing counts the line breaks in the common suffix of the old and the new text.
}

var crlf = []byte("\r\n")

func newReplacer(text []byte, from, to string) *replacer {
	plain := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace
	pairs := strings.Count(from, "\r\n")
	meant := strings.Contains(to, "\r\n") || pairs > 0 && pairs < strings.Count(from, "\n") || from != to && plain(from) == plain(to)
	r := &replacer{text: text, searched: text, from: []byte(from), lines: []string{to}}
	switch {
	case lineEnd(text) == '\r':
		if !bytes.Contains(text, r.from) {
			r.from = []byte(strings.ReplaceAll(from, "\n", "\r"))
		}
		if !meant {
			r.lines[0] = strings.ReplaceAll(to, "\n", "\r")
		}
	case bytes.Contains(text, crlf):
		if strings.Contains(from, "\n") && !strings.Contains(from, "\r") {
			r.searched = bytes.ReplaceAll(text, crlf, []byte("\n"))
		}
		if !meant {
			r.lines, r.trailing = strings.Split(to, "\n"), strings.Count(commonSuffix(plain(from), to), "\n")
		}
	}
	return r
}

func commonSuffix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return a[len(a)-n:]
}

// matches yields the offset in r.searched of each occurrence, from left to right, skipping those that overlap.
func (r *replacer) matches() iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(r.from) {
			i := bytes.Index(r.searched[at:], r.from)
			at += i
			if i < 0 || !yield(at) {
				return
			}
		}
	}
}

// overlaps reports whether an occurrence begins within another.
func (r *replacer) overlaps() bool {
	if bytes.IndexByte(r.from[1:], r.from[0]) < 0 {
		return false
	}
	for at := range r.matches() {
		if bytes.Contains(r.searched[at+1:min(at+2*len(r.from)-1, len(r.searched))], r.from) {
			return true
		}
	}
	return false
}

// growth returns the most bytes that one replacement adds.
func (r *replacer) growth() int { return len(strings.Join(r.lines, "\r\n")) - len(r.from) }

// replaceAll appends the text to out, with every match replaced.
func (r *replacer) replaceAll(out []byte) []byte {
	var (
		done, seen int    // done and seen are the same position, as offsets in r.text and in r.searched.
		nextLF     = -1   // nextLF is the offset of the LF that ends the latest match's line, or else of the text's last LF.
		lastLine   bool   // lastLine says that no LF follows the latest match, so none is searched for again.
		isCRLF     []bool // isCRLF describes each line break in the match or, if it has none, the break that ends its line.
	)
	for at := range r.matches() {
		start := r.advance(done, at-seen)
		out = append(out, r.text[done:start]...)
		done, seen = r.advance(start, len(r.from)), at+len(r.from)
		out = append(out, r.lines[0]...)
		if len(r.lines) == 1 {
			continue
		}
		isCRLF = isCRLF[:0]
		for line := range bytes.Lines(r.text[start:done]) {
			if line[len(line)-1] == '\n' {
				isCRLF = append(isCRLF, bytes.HasSuffix(line, crlf))
			}
		}
		if len(isCRLF) == 0 {
			if nextLF < start && !lastLine {
				nextLF = start + bytes.IndexByte(r.text[start:], '\n')
				if nextLF < start {
					nextLF, lastLine = bytes.LastIndexByte(r.text, '\n'), true
				}
			}
			isCRLF = append(isCRLF, bytes.HasSuffix(r.text[:nextLF+1], crlf))
		}
		out = r.appendLines(out, isCRLF)
	}
	return append(out, r.text[done:]...)
}

// advance returns the offset in r.text that lies n bytes of r.searched after at.
func (r *replacer) advance(at, n int) int {
	if len(r.searched) == len(r.text) {
		return at + n
	}
	for ; n > 0; n, at = n-1, at+1 {
		if r.text[at] == '\r' && bytes.HasPrefix(r.text[at:], crlf) {
			at++
		}
	}
	return at
}

// appendLines appends the new text from its first line break on, copying each break from the old text. Breaks
// are paired from the start, except that those in the two texts' common suffix are paired from the end. That way
// the lines which the edit only repeats keep their endings.
func (r *replacer) appendLines(out []byte, isCRLF []bool) []byte {
	rest := r.lines[1:]
	for i, line := range rest {
		old := min(i, len(isCRLF)-1)
		if fromEnd := len(rest) - i; fromEnd <= r.trailing {
			old = max(len(isCRLF)-fromEnd, 0)
		}
		if isCRLF[old] {
			out = append(out, '\r')
		}
		out = append(append(out, '\n'), line...)
	}
	return out
}
