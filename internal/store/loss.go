package store

import (
	"slices"
	"strings"
)

// A Loss says which keys a repair of the store may have failed to recover. Such a key may be absent, may have
// an older value, or may exist again although it had been deleted.
type Loss struct {
	// Anywhere says that whole commits may be gone and that nothing shows what they wrote, so any key may be
	// affected.
	Anywhere bool
	// Ranges holds the keys that may be affected. The ranges are sorted and do not overlap.
	Ranges []KeyRange
}

// A KeyRange is the keys from From up to, and not including, To. An empty To means that the range has no
// upper end.
type KeyRange struct{ From, To string }

// Touches reports whether the loss may affect any key that starts with prefix.
func (l Loss) Touches(prefix string) bool {
	return l.Anywhere || slices.ContainsFunc(l.Ranges, func(r KeyRange) bool {
		return (r.From <= prefix || strings.HasPrefix(r.From, prefix)) && (r.To == "" || prefix < r.To)
	})
}
