package composition

import (
	"cmp"
	"time"
)

const (
	defaultDeadline    = 15 * time.Second
	defaultMaxDeadline = 10 * time.Minute
	defaultMemory      = 512 << 20
	defaultCPU         = 5 * time.Second
	defaultSubRequests = 50
)

// builtin:code has higher default limits, because one script makes many calls.
const (
	scriptDeadline    = 30 * time.Second
	scriptSubRequests = 1000
)

// DefaultLimits returns the limits of a package whose entry sets none.
func DefaultLimits() Limits { return Limits{}.withDefaults() }

func (l *Limits) decode(v value) {
	v.fields(fields{
		"deadline":    func(v value) { l.Deadline = v.duration() },
		"maxDeadline": func(v value) { l.MaxDeadline = v.durationUpTo(24*time.Hour, "24h") },
		"memory":      func(v value) { l.Memory = v.size() },
		"cpu":         func(v value) { l.CPU = v.duration() },
		"subRequests": func(v value) { l.SubRequests = v.positive() },
		"processes":   func(v value) { l.Processes = v.positive() },
		"deadlines": func(v value) {
			v.each(func(tool, deadline value) {
				if l.ToolDeadlines == nil {
					l.ToolDeadlines = make(map[string]time.Duration)
				}
				l.ToolDeadlines[tool.toolName()] = deadline.duration()
			})
		},
	})
}

// Ceiling returns how long a tool call may take in all, if its reports of progress keep renewing its deadline.
func (l Limits) Ceiling() time.Duration { return cmp.Or(l.MaxDeadline, defaultMaxDeadline) }

func (l Limits) withDefaults() Limits {
	l.Deadline = cmp.Or(l.Deadline, defaultDeadline)
	if l.MaxDeadline == defaultMaxDeadline {
		l.MaxDeadline = 0
	}
	l.Memory = cmp.Or(l.Memory, defaultMemory)
	l.CPU = cmp.Or(l.CPU, defaultCPU)
	l.SubRequests = cmp.Or(l.SubRequests, defaultSubRequests)
	if l.Processes == defaultProcesses { // Both spellings of the default must give the same generation id.
		l.Processes = 0
	}
	return l
}

// limits returns the member's limits, with the defaults for those that it leaves unset.
func (m *Member) limits() Limits {
	l := m.Limits
	if m.RunsScripts() {
		l.Deadline = cmp.Or(l.Deadline, scriptDeadline)
		l.SubRequests = cmp.Or(l.SubRequests, scriptSubRequests)
		// A script may compute until its deadline while the garbage collector uses a second core, so the default
		// CPU limit of builtin:code is at least twice its deadline.
		l.CPU = cmp.Or(l.CPU, max(2*l.DeadlineOf(codeTool), defaultCPU))
	}
	if l.Deadline == 0 {
		for _, c := range m.Grants.Commands {
			l.Deadline = max(l.Deadline, c.Deadline+commandGrace, defaultDeadline)
		}
	}
	return l.withDefaults()
}
