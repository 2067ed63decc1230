// Package caller says on whose behalf a tool or a hook is called.
package caller

import (
	"fmt"

	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
)

// The types of run. A tool's admission may name the types that it serves.
const (
	Chat       = "chat"
	Automation = "automation"
	Subagent   = "subagent"
)

// A Caller says who is calling. It is a value that is always passed whole. The caller of a step, a nested
// call, a speculative call or a sub-agent is a copy with a few fields changed, so a field that is added
// here reaches all of those, and policy, hooks and bindings too.
type Caller struct {
	// Session and Run are the ids of the log that the call is written to, and of the run that makes it.
	Session, Run string
	// Step counts the agent's steps from 1. It is 0 outside the agent.
	Step int
	// Generation is the id of the generation that the run stays on.
	Generation string
	// Type is Chat, Automation or Subagent. Only a Subagent has a Role.
	Type, Role string
	Isolation  Isolation
	// Client is nil if nobody is at the far end of the run, as for a schedule.
	Client *Client
	// Nested reports that a tool, a script or a hook makes the call.
	Nested bool
	// Speculative reports that the call is made ahead of a script that may never ask for it.
	Speculative bool
}

// Child returns the caller of a sub-agent that c starts, in a new run with a session of its own.
func (c Caller) Child(session, role string, isolation Isolation) Caller {
	c.Session, c.Run, c.Step = session, journal.NewID(), 0
	c.Type, c.Role, c.Isolation = Subagent, role, isolation
	return c
}

// Origin returns the part of c that packages are told.
func (c Caller) Origin() *wire.Origin {
	return &wire.Origin{
		Session: c.Session, Run: c.Run, Step: uint32(c.Step), Generation: c.Generation,
		RunType: c.Type, Role: c.Role, Nested: c.Nested, Speculative: c.Speculative,
	}
}

// Isolation narrows what bindings do for a whole run, beyond any grant. The zero value narrows nothing.
// Runs that differ in their isolation never share a process of a package that has bindings.
type Isolation struct {
	// ReadOnly refuses the effects of every tool, even of one that declares none. Hooks may still have
	// effects, except on the workspace, tcp connections and schedules.
	ReadOnly bool
	// Tree, if set, replaces its repository in the workspace. The rest of the workspace is then read-only.
	Tree *worktree.Tree
}

// Key returns a string that two isolations share if and only if they are equal.
func (i Isolation) Key() string {
	switch {
	case i.Tree != nil:
		return fmt.Sprintf("%q read-only=%t", i.Tree.Dir, i.ReadOnly)
	case i.ReadOnly:
		return "read-only"
	}
	return ""
}
