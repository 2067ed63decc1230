package model

import (
	"slices"

	"github.com/frockhost/frockhost/internal/journal"
)

// A Mend is a change to requests that an API has turned out to need. Often a refusal is the only way to learn what a
// server accepts. A provider keeps no such knowledge itself: it sets [Error.Mend], and the host hands the mend back in
// [Request.Mends]. If the request then succeeds, the mend is logged and holds for the rest of the session, for
// sub-agents and in later processes too.
//
// The fields are stored in the log, so they are short, keep their meaning, and hold no part of the conversation:
//
//   - Name string: what changes, such as "no_images".
//   - Value string: a detail, such as a limit or a tool's name. It may be empty.
type Mend = journal.RequestMend

// Mends is a list of mends, oldest first. A name may occur with several values.
type Mends []Mend

// Has reports whether there is a mend of that name.
func (m Mends) Has(name string) bool {
	return slices.ContainsFunc(m, func(mend Mend) bool { return mend.Name == name })
}

// Values returns the values of the mends of that name, oldest first.
func (m Mends) Values(name string) []string {
	var values []string
	for _, mend := range m {
		if mend.Name == name {
			values = append(values, mend.Value)
		}
	}
	return values
}
