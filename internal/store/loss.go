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
