package review

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/frockhost/frockhost/internal/text"
)

const (
	// sameWords is the fewest unchanged words that keep two changes apart.
	sameWords = 4
	// contextWords is how many unchanged words are shown on each side of a change.
	contextWords = 8
)

// prose writes how a text has changed, word by word. What is new stands on lines of its own, however long the
// sentence that it was put into.
func (p *page) prose(depth int, before, after string) {
	old, now := words(before), words(after)
	done := 0
	for i, h := range align(old, now, sameWords) {
		p.unchanged(depth, now[done:h.new.from], i > 0, true)
		p.marked(depth, "- ", old[h.old.from:h.old.to])
		p.marked(depth, "+ ", now[h.new.from:h.new.to])
		done = h.new.to
	}
	p.unchanged(depth, now[done:], true, false)
}

// unchanged writes the words of a stretch that are near a change, and counts the others.
func (p *page) unchanged(depth int, stretch []string, afterChange, beforeChange bool) {
	from, to := 0, len(stretch)
	if afterChange {
		from += contextWords
	}
	if beforeChange {
		to -= contextWords
	}
	if to-from <= contextWords {
		p.marked(depth, "  ", stretch)
		return
	}
	p.marked(depth, "  ", stretch[:from])
	p.line(depth, fmt.Sprintf("  (%d unchanged words)", to-from))
	p.marked(depth, "  ", stretch[to:])
}

func (p *page) marked(depth int, mark string, stretch []string) {
	if len(stretch) == 0 {
		return
	}
	for _, line := range quoteLines(strings.Join(stretch, "")) {
		p.line(depth, mark+line)
	}
}

// unspaced holds the scripts that put no spaces between words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// words splits s into pieces that join to s again. Each word takes the blanks before it, so that appending to a text
// leaves its last word as it was. A character that is invisible, or of a script without spaces, counts as a word.
func words(s string) (pieces []string) {
	start, inWord, alone := 0, false, false
	for i, r := range s {
		single := r > unicode.MaxASCII && (!text.Visible(r) || unicode.In(r, unspaced...))
		if inWord && (alone || single || isBlank(r)) {
			pieces, start = append(pieces, s[start:i]), i
		}
		inWord, alone = !isBlank(r), single
	}
	if start < len(s) {
		pieces = append(pieces, s[start:])
	}
	return pieces
}
