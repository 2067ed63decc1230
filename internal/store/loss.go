package store

import (
	"slices"
	"strings"
)

// A Loss says where a repair could not read what had been written. A key there
// may be absent, may have an older value, or may be back after its deletion.
type Loss struct {
	// Anywhere says that whole commits may be gone, which could have written any key.
	Anywhere bool
	// Ranges are in order, and do not overlap.
	Ranges []KeyRange
}

// A KeyRange is the keys from From up to, and not including, To. An empty To is
// past every key.
type KeyRange struct{ From, To string }

// Touches reports whether a key that starts with prefix may be among the lost.
func (l Loss) Touches(prefix string) bool {
	return l.Anywhere || slices.ContainsFunc(l.Ranges, func(r KeyRange) bool {
		return (r.From <= prefix || strings.HasPrefix(r.From, prefix)) && (r.To == "" || prefix < r.To)
	})
}

// rangesOf returns the parts of spans that hold users' keys, merged.
func rangesOf(spans []span) (ranges []KeyRange) {
	users := span{userSpace, string(prefixEnd([]byte(userSpace)))}
	slices.SortFunc(spans, func(a, b span) int { return strings.Compare(a.start, b.start) })
	var merged []span
	for _, s := range spans {
		s = span{max(s.start, users.start), min(s.end, users.end)}
		switch last := len(merged) - 1; {
		case s.start >= s.end:
		case last >= 0 && s.start <= merged[last].end:
			merged[last].end = max(merged[last].end, s.end)
		default:
			merged = append(merged, s)
		}
	}
	for _, s := range merged {
		ranges = append(ranges, KeyRange{s.start[len(userSpace):], s.end[len(userSpace):]})
	}
	return ranges
}
