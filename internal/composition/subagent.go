package composition

import (
	"cmp"
	"regexp"
)

// A Subagent is a kind of child that the agent may start.
type Subagent struct {
	Name        string
	Description string
	Role        string
	// Tools holds the patterns that narrow the parent's tools. Nil keeps them all, and empty none.
	Tools     []string
	Isolation Isolation
	Inherit   Inheritance
	// System follows whatever system prompt the child inherits.
	System string
	// MaxSteps is zero if the parent's applies.
	MaxSteps   int
	Milestones Milestones
}

// Isolation says how far a child's effects reach.
type Isolation string

// The kinds of isolation.
const (
	IsolationShared   Isolation = "shared"
	IsolationReadOnly Isolation = "read_only"
	IsolationWorktree Isolation = "worktree"
)

// Inheritance says what a child is told of its parent's conversation.
type Inheritance string

// The kinds of inheritance.
const (
	InheritNone   Inheritance = "none"
	InheritSystem Inheritance = "system_only"
	InheritFull   Inheritance = "full"
)

var namePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)

func (v value) name() string {
	return v.matching(namePattern, "a letter and up to 63 letters, digits, _ and -")
}

func decodeSubagents(v value) (all []Subagent) {
	v.each(func(key, item value) {
		s := Subagent{Name: key.name()}
		item.fields(fields{
			"description": func(v value) { s.Description, _ = v.str() },
			"role":        func(v value) { s.Role = v.oneOf("explore", "plan", "implement", "verify", "custom") },
			"tools":       func(v value) { s.Tools = append([]string{}, listOf(v, value.toolPattern)...) },
			"isolation":   func(v value) { s.Isolation = decodeIsolation(v) },
			"inherit":     func(v value) { s.Inherit = Inheritance(v.oneOf("none", "system_only", "full")) },
			"system":      func(v value) { s.System, _ = v.str() },
			"maxSteps":    func(v value) { s.MaxSteps = v.positive() },
			"milestones":  s.Milestones.decode,
		})
		s.Role, s.Isolation, s.Inherit = cmp.Or(s.Role, "custom"), cmp.Or(s.Isolation, IsolationShared), cmp.Or(s.Inherit, InheritSystem)
		all = append(all, s)
	})
	return all
}

func decodeIsolation(v value) Isolation {
	if v.text == "remote" {
		v.errorf("remote isolation needs a second host, which this frockhost cannot use; choose shared, read_only or worktree")
		return ""
	}
	return Isolation(v.oneOf("shared", "read_only", "worktree"))
}
