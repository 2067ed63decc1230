package binding

import (
	"fmt"

	"github.com/frockhost/frockhost/host/internal/worktree"
)

// Isolation narrows what bindings do for a whole run, beyond any grant. The zero value narrows nothing.
// Runs that differ in it never share a process of a package that has bindings.
type Isolation struct {
	// ReadOnly refuses the effects of every tool, whatever it says of itself. Hooks keep theirs, but
	// for the workspace, tcp and schedules.
	ReadOnly bool
	// Tree, if set, stands in for its repository in the workspace, and the rest of that is read-only.
	Tree *worktree.Tree
}

// Key is equal for two isolations if and only if they are.
func (i Isolation) Key() string {
	switch {
	case i.Tree != nil:
		return fmt.Sprintf("%q read-only=%t", i.Tree.Dir, i.ReadOnly)
	case i.ReadOnly:
		return "read-only"
	}
	return ""
}
