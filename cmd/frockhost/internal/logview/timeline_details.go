package logview

import (
	"fmt"
	"sort"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
)

// A detail is a text that the page shows for the selected row.
type detail struct {
	Name string `json:"name"`
	Text string `json:"text"`

	size int // size is the length in bytes of the text before it was cut.
}

// An allowance bounds the bytes of detail text, such as calls' arguments and results, that the timeline page holds
// for one class of rows.
type allowance struct{ each, total int }

// The detail texts of failed rows have a byte limit of their own, since failures are what a person opens a long
// run to read.
var (
	forFailures = allowance{each: 256 << 10, total: 16 << 20}
	forOthers   = allowance{each: 4 << 10, total: 4 << 20}
)

// minDetail is how many bytes of each detail text the page keeps at least, however many texts there are.
const minDetail = 200

func (s *span) allowance() allowance {
	if s.Tone == bad || s.Tone == cut {
		return forFailures
	}
	return forOthers
}

// attach adds a named text to the span's details, unless the text is empty. Set the span's tone first, since a
// failed span keeps more of the text.
func (s *span) attach(name, value string) {
	if value != "" {
		// The clone keeps the cut text from holding the whole original in memory.
		s.Details = append(s.Details, &detail{name, strings.Clone(text.Cut(value, s.allowance().each)), len(value)})
	}
}

// fitDetails shortens the rows' detail texts to fit the page's byte limits, and escapes their control characters.
func fitDetails(rows []*span) {
	classes := map[allowance][]*detail{}
	for _, s := range rows {
		classes[s.allowance()] = append(classes[s.allowance()], s.Details...)
	}
	for a, details := range classes {
		limit := a.share(details)
		for _, d := range details {
			kept := text.Cut(d.Text, limit)
			d.Text = text.Block(kept)
			if len(kept) < d.size {
				d.Text += fmt.Sprintf("… (%d bytes in all; log --json has them)", d.size)
			}
		}
	}
}

// share returns the greatest length to which each detail text can be cut so that together they fit in a.total
// bytes. Only the longest texts are therefore cut, wherever in the run they are.
func (a allowance) share(details []*detail) int {
	return max(minDetail, sort.Search(a.each, func(limit int) bool {
		sum := 0
		for _, d := range details {
			sum += min(len(d.Text), limit+1)
		}
		return sum > a.total
	}))
}
