package composition

import (
	"cmp"
	"time"
)

const (
	codeBuiltin = "code"
	codeTool    = "run_code"

	scriptDeadline    = 30 * time.Second
	scriptSubRequests = 1000
)

// RunsScripts reports whether the member is builtin:code.
func (m *Member) RunsScripts() bool { return m.Builtin == codeBuiltin }

// limits returns the member's limits, with the defaults for those that it leaves unset.
func (m *Member) limits() Limits {
	l := m.Limits
	if m.RunsScripts() {
		l.Deadline = cmp.Or(l.Deadline, scriptDeadline)
		l.SubRequests = cmp.Or(l.SubRequests, scriptSubRequests)
		// A script may compute until its deadline, with the garbage collector on a second core.
		l.CPU = cmp.Or(l.CPU, max(2*l.DeadlineOf(codeTool), defaultCPU))
	}
	if l.Deadline == 0 {
		for _, c := range m.Grants.Commands {
			l.Deadline = max(l.Deadline, c.Deadline+commandGrace, defaultDeadline)
		}
	}
	return l.withDefaults()
}
