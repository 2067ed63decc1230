package edit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// An Edit puts Lines in place of a number of lines, Replaced, that come after line After. Lines count from 1.
type Edit struct {
	After    int      `json:"after"`
	Replaced int      `json:"replaced"`
	Lines    []string `json:"lines"`
}

// A line is one line of a file that is being edited.
type line struct {
	text   string
	ending string // ending is empty for a new line, and for a last line that was saved without one.
	saved  int    // saved is the line's number in the saved file, or 0 if the line is new or changed.
}

type lines []line

var linePattern = regexp.MustCompile(`([^\r\n]*)(\r\n?|\n)|([^\r\n]+)`)

func splitLines(text string) (all lines) {
	for i, m := range linePattern.FindAllStringSubmatch(text, -1) {
		all = append(all, line{text: m[1] + m[3], ending: m[2], saved: i + 1})
	}
	return all
}

// String returns the text with a line feed after every line. Offsets in this package count bytes of that text.
func (ls lines) String() string {
	var b strings.Builder
	for _, l := range ls {
		b.WriteString(l.text)
		b.WriteByte('\n')
	}
	return b.String()
}

// join returns the text with each line's own ending, and the ending usual for new lines.
func (ls lines) join(usual string, endLast bool) string {
	var b strings.Builder
	previous := ""
	for i, l := range ls {
		ending := cmp.Or(l.ending, usual)
		if previous == "\r" && l.text == "" && ending == "\n" {
			ending = "\r" // The two endings would otherwise be read as one.
		}
		b.WriteString(l.text)
		if endLast || i < len(ls)-1 {
			b.WriteString(ending)
		}
		previous = ending
	}
	return b.String()
}

// at returns the index of the line that holds an offset, and the offset at which that line begins.
func (ls lines) at(offset int) (index, start int) {
	for index < len(ls) && start+len(ls[index].text) < offset {
		start += len(ls[index].text) + 1
		index++
	}
	return index, start
}

// A span is the text from the offset start up to end.
type span struct{ start, end int }

func (s span) holds(offset int) bool { return s.start <= offset && offset < s.end }

// A splice puts text in place of a span.
type splice struct {
	span
	text string
}

func insert(at int, text string) splice { return splice{span{at, at}, text} }

// with returns the lines after splices that do not overlap. Texts for the same offset keep their order.
func (ls lines) with(splices []splice) lines {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	for _, s := range slices.Backward(splices) {
		first, start := ls.at(s.start)
		last, _ := ls.at(s.end)
		last = min(last+1, len(ls))
		old := ls[first:last].String()
		now := splitLines(old[:s.start-start] + s.text + old[s.end-start:])
		ls = slices.Concat(ls[:first], now.inPlaceOf(ls[first:last]), ls[last:])
	}
	return ls
}

// inPlaceOf marks the lines as new, except for those at either end that old has too.
func (ls lines) inPlaceOf(old lines) lines {
	rest := ls
	for len(rest) > 0 && len(old) > 0 && rest[len(rest)-1].text == old[len(old)-1].text {
		rest[len(rest)-1] = old[len(old)-1]
		rest, old = rest[:len(rest)-1], old[:len(old)-1]
	}
	for len(rest) > 0 && len(old) > 0 && rest[0].text == old[0].text {
		rest[0] = old[0]
		rest, old = rest[1:], old[1:]
	}
	for i := range rest {
		rest[i] = line{text: rest[i].text}
		if i < len(old) {
			rest[i].ending = old[i].ending
		}
	}
	return ls
}

// editsSince returns the edits that, made in order, turn the saved lines into ls.
func (ls lines) editsSince(saved lines) (edits []Edit) {
	added, kept := []string{}, 0 // kept is the saved number of the last line that is unchanged.
	for i, l := range append(slices.Clip(ls), line{saved: len(saved) + 1}) {
		if l.saved == 0 {
			added = append(added, l.text)
			continue
		}
		if replaced := l.saved - kept - 1; replaced > 0 || len(added) > 0 {
			edits = append(edits, Edit{After: i - len(added), Replaced: replaced, Lines: added})
		}
		added, kept = []string{}, l.saved
	}
	return edits
}

// savedNumber returns the number in the saved file of the line at an offset, or of the nearest saved line above it.
func (ls lines) savedNumber(offset int) int {
	i, _ := ls.at(offset)
	for _, l := range slices.Backward(ls[:min(i+1, len(ls))]) {
		if l.saved > 0 {
			return l.saved
		}
	}
	return 1
}
