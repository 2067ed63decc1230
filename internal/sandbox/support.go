package sandbox

import (
	"errors"
	"fmt"
	"strings"
)

// Support says what this system enforces on a confined program.
type Support struct {
	// Available is set if a program can be started under Required.
	Available bool `json:"available"`
	// Reason says what the system lacks if Available is false.
	Reason     string      `json:"reason,omitempty"`
	Guarantees []Guarantee `json:"guarantees"`
}

// A Guarantee is one thing that a plugin is kept from doing.
type Guarantee struct {
	Name string `json:"name"`
	// Enforced is set if this system enforces the guarantee under Required and BestEffort.
	Enforced bool   `json:"enforced"`
	Detail   string `json:"detail"`
}

// Probe reports what this system enforces. Its first call starts short-lived
// processes, to try namespaces and views.
func Probe() Support { return thisSystem().support() }

// A system describes which means of confinement this machine has.
type system struct {
	// launcher is set if the host can run its launcher before a program.
	launcher bool
	// landlock is the version of Landlock's ABI, or 0 if the kernel has no Landlock.
	landlock int
	seccomp  bool
	// missing describes, for the user, each mechanism that Required needs and the machine lacks.
	missing []string
	// trial tests whether namespaces work. It is nil if there is no launcher.
	trial func() error
	// viewTrial tests whether FUSE views work. It is nil if there is no launcher.
	viewTrial func() error
}

// namespaces returns why the system has no user namespaces, or nil. The first call starts a process.
func (s system) namespaces() error {
	if s.trial == nil {
		return errors.New(s.reason())
	}
	return s.trial()
}

// views returns why the system has no FUSE views, or nil. The first call starts a process.
func (s system) views() error {
	if s.viewTrial != nil && s.viewTrial() == nil {
		return nil
	}
	if err := s.namespaces(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoNamespaces, err)
	}
	return s.viewTrial()
}

// programSupport lists the guarantees that apply to existing programs, such as commands and MCP servers.
func (s system) programSupport() []Guarantee {
	confined := s.landlock > 0 && s.seccomp
	namespaces := Guarantee{"namespaces", confined, "commands and MCP servers can be granted http, and folders that hold protected paths"}
	if err := s.namespaces(); err != nil {
		namespaces = Guarantee{"namespaces", false, "commands and MCP servers are refused http, and folders that hold protected paths: " + err.Error()}
	}
	views := Guarantee{"views", confined, "commands and MCP servers see granted folders through FUSE, which checks each operation"}
	if err := s.views(); err != nil {
		views = Guarantee{"views", false, "commands and MCP servers get less of a folder that holds protected or hidden files, or are refused it: " + err.Error()}
	}
	return []Guarantee{
		{"commands", confined, "commands and MCP servers reach only the system's programs and their grants"},
		namespaces,
		views,
	}
}

func (s system) support() Support {
	both := s.landlock > 0 && s.seccomp
	return Support{
		Available: len(s.missing) == 0,
		Reason:    s.reason(),
		Guarantees: append([]Guarantee{
			{"environment", true, "none of the host's variables, and no standard input"},
			{"program", s.launcher, "the very file that was hashed runs, with no inherited descriptors"},
			{"files", both, "no access outside a private temporary folder (Landlock and seccomp)"},
			{"network", s.seccomp, "no connections and no datagrams (seccomp)"},
			{"processes", s.seccomp, "no new process and no other program (seccomp)"},
			{"isolation", both, "no signals to other processes, and no reading of them (Landlock and seccomp)"},
			{"privileges", s.launcher, "no capabilities, even under root"},
			{"lifetime", s.seccomp, "dies with the host, even if that is killed"},
			{"limits", s.launcher, "killed when over its memory or CPU limit"},
		}, s.programSupport()...),
	}
}

func (s system) reason() string { return strings.Join(s.missing, "; ") }

// admit returns an *UnavailableError if the mode m asks for more confinement than the system has.
func (s system) admit(m Mode) error {
	if m == BestEffort || m == Off || len(s.missing) == 0 {
		return nil
	}
	return &UnavailableError{Reason: s.reason()}
}
