//go:build linux && (amd64 || arm64)

package launcher

import (
	"strconv"
	"syscall"
)

// variable is the environment variable that holds the encoded Plan. Its presence makes a process a launcher.
const variable = "FROCKHOST_LAUNCH"

// A launcher is started with these descriptors. The plugin inherits none of them.
const (
	// ProgramFD is the file to execute.
	ProgramFD = 3
	// StatusFD is a pipe to the host. The launcher writes "ERRNO STEP" to it on failure, and closes it with
	// nothing written on success.
	StatusFD = 4
	// RulesetFD is the Landlock ruleset to apply, if Plan.Landlock is set.
	RulesetFD = 5
	// PermitFD is a pipe on which the host sends one byte when the program may run, if Plan.AwaitPermit is set.
	PermitFD = 6
)

// StepExecute is the step that is reported when the program itself does not start.
const StepExecute = "execute the program"

// OwnPID stands for the plugin's process id as an operand in Plan.Filter,
// which is assembled before that id exists.
const OwnPID = 0x7fff_5e1f

// A Plan says how a launcher restricts itself before it becomes the program. The launcher's arguments and the
// rest of its environment pass to the program unchanged.
type Plan struct {
	// Parent is the id of the process that starts the launcher. The program is killed when that process dies.
	Parent int
	// ByPath makes the launcher execute its first argument, which may be a script, in place of ProgramFD.
	ByPath         bool
	DropPrivileges bool
	Landlock       bool
	AwaitPermit    bool
	// TimerSlack is how many nanoseconds the kernel may delay the program's timers. Zero keeps the host's
	// setting.
	TimerSlack uint64
	Limits     []Limit
	// Filter is the seccomp program to install, if any.
	Filter []syscall.SockFilter

	// Ticket is a random number that the launcher passes in the unused sixth argument of execveat. A seccomp
	// filter that requires the ticket allows this one execution and no later one, since the program that
	// replaces the launcher has no way to learn the number.
	Ticket uint64
}

// A Limit lowers a resource's soft and hard limits to Max.
type Limit struct {
	Resource int
	Max      uint64
}

// Env returns the environment entry that makes a process carry out p. The host and the launcher are the same
// binary, so the format has no version.
func (p *Plan) Env() string {
	words := []uint64{
		uint64(p.Parent), bit(p.DropPrivileges), bit(p.Landlock), p.Ticket, bit(p.ByPath), bit(p.AwaitPermit), p.TimerSlack, uint64(len(p.Limits)),
	}
	for _, l := range p.Limits {
		words = append(words, uint64(l.Resource), l.Max)
	}
	for _, f := range p.Filter {
		words = append(words, uint64(f.Code)<<48|uint64(f.Jt)<<40|uint64(f.Jf)<<32|uint64(f.K))
	}
	entry := []byte(variable + "=")
	for _, w := range words {
		entry = append(strconv.AppendUint(entry, w, 16), ',')
	}
	return string(entry)
}

func decode(value string) (*Plan, error) {
	var words []uint64
	for _, field := range split(value, ',') {
		w, err := strconv.ParseUint(field, 16, 64)
		if err != nil {
			return nil, syscall.EINVAL
		}
		words = append(words, w)
	}
	const header = 8
	if len(words) < header || words[7] > uint64(len(words)-header)/2 {
		return nil, syscall.EINVAL
	}
	p := &Plan{
		Parent: int(words[0]), DropPrivileges: words[1] != 0, Landlock: words[2] != 0, Ticket: words[3], ByPath: words[4] != 0,
		AwaitPermit: words[5] != 0, TimerSlack: words[6],
	}
	rest := words[header:]
	for range words[7] {
		p.Limits = append(p.Limits, Limit{int(rest[0]), rest[1]})
		rest = rest[2:]
	}
	for _, w := range rest {
		p.Filter = append(p.Filter, syscall.SockFilter{Code: uint16(w >> 48), Jt: uint8(w >> 40), Jf: uint8(w >> 32), K: uint32(w)})
	}
	return p, nil
}

// split returns the fields of s, each of which ends in terminator.
func split(s string, terminator byte) []string {
	var fields []string
	start := 0
	for i := range len(s) {
		if s[i] == terminator {
			fields = append(fields, s[start:i])
			start = i + 1
		}
	}
	return fields
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
