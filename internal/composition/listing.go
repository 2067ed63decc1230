package composition

import (
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/suggest"
)

// FindTool and CallTool are the names of the two tools that the host lists in place of the others, if
// [Listing.Search] is set.
const (
	FindTool = "find_tools"
	CallTool = "call_tool"
)

// Listing says which tools a model is shown. It grants and forbids nothing. The zero value shows every tool.
type Listing struct {
	// Search leaves it to the model to find the tools that it needs.
	Search bool
	// Always holds patterns of the tools that are listed even so.
	Always []string
	// Limit is the most tools that the agent's model can be given, or zero if there is no limit. It comes from the
	// model's provider, and not from the file.
	Limit int
}

// For returns the listing that applies to so many tools. Past the limit, that is one with search.
func (l Listing) For(tools int) Listing {
	l.Search = l.Search || l.Limit > 0 && tools > l.Limit
	return l
}

// Listing returns the file's settings for lists of tools.
func (f *File) Listing() Listing { return f.listing }

func (l *Listing) decode(v value) {
	v.fields(fields{
		"mode":   func(v value) { l.Search = v.oneOf("all", "search") == "search" },
		"always": func(v value) { l.Always = listOf(v, value.toolPattern) },
	})
}

// Reserves reports whether the listing takes name for a tool of the host's.
func (l Listing) Reserves(name string) bool {
	return l.Search && (name == FindTool || name == CallTool)
}

func (p *planner) lintListing() {
	listing := p.file.listing
	if !listing.Search && len(listing.Always) > 0 {
		p.warnAboutFile("listing.always does nothing while every tool is listed", "Add mode: search to listing.")
	}
	for _, pattern := range listing.Always {
		if len(matching(p.tools, pattern)) == 0 {
			p.warnAboutFile(fmt.Sprintf("%q in listing.always matches no tool%s", pattern, suggest.Hint(pattern, p.tools)), patternRemedy)
		}
	}
	if i := slices.IndexFunc(p.tools, listing.Reserves); i >= 0 {
		p.warnAboutFile(fmt.Sprintf("a package's tool %s cannot be called, because listing's search takes that name", p.tools[i]),
			"Give the package a prefix.")
	}
}
