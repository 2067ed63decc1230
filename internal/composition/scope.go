package composition

import (
	"cmp"
	"fmt"
)

// A Scope says which clients share a process of an MCP server.
type Scope string

const (
	// ScopeSession gives each client a process of its own. It is the default, and so the zero value.
	ScopeSession Scope = ""
	// ScopePrincipal shares a process among the clients of one principal. All clients of a host are one principal.
	ScopePrincipal Scope = "principal"
	// ScopeHost shares a process among all clients.
	ScopeHost Scope = "host"
)

const defaultProcesses = 16

// PerClient reports whether each client has a process of its own.
func (s Scope) PerClient() bool { return s == ScopeSession }

func (s *Scope) decode(v value) {
	const session = "session"
	if word := v.oneOf(session, string(ScopePrincipal), string(ScopeHost)); word != session {
		*s = Scope(word)
	}
}

// MaxProcesses returns the most processes that an MCP server may have at once.
func (l Limits) MaxProcesses() int { return cmp.Or(l.Processes, defaultProcesses) }

func (p *planner) checkScope(pkg *Package) {
	if !pkg.isServer() && (pkg.Scope != ScopeSession || pkg.Limits.Processes != 0) {
		p.fail(pkg, "has scope or limits.processes, which only an MCP server takes",
			fmt.Sprintf("Remove it from the package at %s; a plugin is told the session of each call.", pkg.Position))
	}
}
