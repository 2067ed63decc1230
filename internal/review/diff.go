package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
)

const (
	contextLines = 3 // contextLines is how many unchanged lines are shown on each side of a change.
	// marks are the characters with which a diff spells what cannot be seen. Where a text itself has one of them, that
	// is spelt out too, so no two texts look alike.
	marks = "⇥␍␣⟨"
)

// A Diff shows how one text differs from another, line by line.
type Diff struct {
	// Rows are safe to print. Each begins with "-", "+" or a space, or is a heading that begins with "@@", or a note
	// that begins with a backslash. The second character is "…" in a row that continues a long line.
	Rows []string
	// Added and Removed count the lines of the texts.
	Added, Removed int

	width int
}

// Texts compares two texts for a screen that is width columns wide. It breaks long lines itself, since a line that
// the screen wrapped could pass for a row with another sign.
func Texts(before, after string, width int) *Diff {
	const narrowest = 24
	d := &Diff{width: max(width, narrowest)}
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	hunks := align(a, b, 2)
	for i, h := range hunks {
		if i > 0 && near(hunks[i-1], h) {
			d.add(' ', a[hunks[i-1].old.to:h.old.from])
		} else {
			lead := min(contextLines, h.old.from)
			d.Rows = append(d.Rows, fmt.Sprintf("@@ line %d", h.old.from-lead+1))
			d.add(' ', a[h.old.from-lead:h.old.from])
		}
		d.add('-', a[h.old.from:h.old.to])
		d.add('+', b[h.new.from:h.new.to])
		d.Removed, d.Added = d.Removed+h.old.to-h.old.from, d.Added+h.new.to-h.new.from
		if i == len(hunks)-1 || !near(h, hunks[i+1]) {
			d.add(' ', a[h.old.to:min(h.old.to+contextLines, len(a))])
		}
	}
	return d
}

// near reports whether the unchanged lines that are shown after one hunk meet those shown before the next.
func near(h, next hunk) bool { return next.old.from-h.old.to <= 2*contextLines }

func (d *Diff) add(sign byte, lines []string) {
	for _, line := range lines {
		content, ended := strings.CutSuffix(line, "\n")
		d.addLine(sign, content)
		if !ended {
			d.Rows = append(d.Rows, `\ no line break at end`)
		}
	}
}

func (d *Diff) addLine(sign byte, line string) {
	const margin = 3 // A row begins with two characters, and the second may be drawn two columns wide.
	row, used := []byte{sign, ' '}, margin
	indent, trailing := len(line)-len(strings.TrimLeft(line, " ")), len(strings.TrimRight(line, " "))
	for i, r := range line {
		shown := spellInLine(r, i >= trailing)
		if commandsCI(line, i, indent) {
			shown = spellCode(r)
		}
		if used+columns(shown) > d.width {
			d.Rows = append(d.Rows, string(row))
			row, used = append(row[:1], "…"...), margin
		}
		row, used = append(row, shown...), used+columns(shown)
	}
	d.Rows = append(d.Rows, string(row))
}

// spellInLine returns what a diff shows for r. trailing says that r is one of the spaces that end a line.
func spellInLine(r rune, trailing bool) string {
	switch {
	case r == '\t':
		return "⇥   "
	case r == '\r':
		return "␍"
	case trailing:
		return "␣"
	case !text.Visible(r) || strings.ContainsRune(marks, r):
		return spellCode(r)
	}
	return string(r)
}

func spellCode(r rune) string { return fmt.Sprintf("⟨%U⟩", r) }

// commandsCI reports whether the character at line[i] makes a command for a CI runner. Printing would escape that
// command, and the longer row would wrap.
func commandsCI(line string, i, indent int) bool {
	if line[i] == '[' {
		return strings.HasSuffix(line[:i], "##") || strings.HasSuffix(line[:i], "##vso")
	}
	return i == indent && strings.HasPrefix(line[i:], "::")
}

// columns returns the most columns that a terminal may take to draw s.
func columns(s string) (n int) {
	const firstWide = 0x1100
	for _, r := range s {
		n++
		if r >= firstWide {
			n++
		}
	}
	return n
}
