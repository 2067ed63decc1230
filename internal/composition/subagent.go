package composition

import (
	"cmp"
	"regexp"
)

// A Subagent describes a kind of sub-agent that the agent may start.
type Subagent struct {
	Name        string
	Description string
	Role        string
	// Tools holds patterns that choose among the parent's tools. A nil list keeps them all, and an empty list
	// keeps none.
	Tools     []string
	Isolation Isolation
	Inherit   Inheritance
	// System is appended to whatever system prompt the sub-agent inherits.
	System string
	// MaxSteps is zero if the parent's limit applies.
	MaxSteps   int
	Milestones Milestones
}

// Isolation says whether a sub-agent shares its parent's folders, may only read them, or gets a git worktree of
// its own.
type Isolation string

const (
	IsolationShared   Isolation = "shared"
	IsolationReadOnly Isolation = "read_only"
	IsolationWorktree Isolation = "worktree"
)

// Inheritance says how much of its parent's conversation a sub-agent is given.
type Inheritance string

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
