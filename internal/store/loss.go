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
type KeyRange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Damage is one thing that is wrong with the files of a store.
type Damage struct {
	// File names the damaged file. It is empty if the damage cannot be traced to one file.
	File    string `json:"file,omitempty"`
	Problem string `json:"problem"`
}

func (d Damage) String() string {
	if d.File == "" {
		return d.Problem
	}
	return d.File + ": " + d.Problem
}

// Touches reports whether the loss may affect any key that starts with prefix.
func (l Loss) Touches(prefix string) bool {
	return l.Anywhere || slices.ContainsFunc(l.Ranges, func(r KeyRange) bool {
		return (r.From <= prefix || strings.HasPrefix(r.From, prefix)) && (r.To == "" || prefix < r.To)
	})
}
