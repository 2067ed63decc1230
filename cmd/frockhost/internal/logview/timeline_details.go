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

	size int // of the whole text, in bytes
}

// An allowance bounds the bytes of detail that a page holds for one class of rows.
type allowance struct{ each, total int }

// Failures have an allowance of their own, since they are what a person opens a long run to read.
var (
	forFailures = allowance{each: 256 << 10, total: 16 << 20}
	forOthers   = allowance{each: 4 << 10, total: 4 << 20}
)

// minDetail is how much of a text is kept however many there are.
const minDetail = 200

func (s *span) allowance() allowance {
	if s.Tone == bad || s.Tone == cut {
		return forFailures
	}
	return forOthers
}

// attach adds a detail to s, unless it is empty. The tone that s has by now decides how much is kept.
func (s *span) attach(name, value string) {
	if value != "" {
		// The clone lets go of the rest of a long text.
		s.Details = append(s.Details, &detail{name, strings.Clone(text.Cut(value, s.allowance().each)), len(value)})
	}
}

// fitDetails cuts the rows' details to their allowances, and makes them fit to show.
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

// share returns the greatest length of one text at which details stay within the total. So only the
// longest texts are cut, wherever in the run they are.
func (a allowance) share(details []*detail) int {
	return max(minDetail, sort.Search(a.each, func(limit int) bool {
		sum := 0
		for _, d := range details {
			sum += min(len(d.Text), limit+1)
		}
		return sum > a.total
	}))
}
