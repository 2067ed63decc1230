package sandbox

import (
	"errors"
	"fmt"
	"strings"
)

// Support says what this system enforces on a confined program.
type Support struct {
	Available  bool        `json:"available"`        // whether Required can start a program
	Reason     string      `json:"reason,omitempty"` // why not
	Guarantees []Guarantee `json:"guarantees"`
}

// A Guarantee is one thing that a plugin is kept from doing.
type Guarantee struct {
	Name     string `json:"name"`
	Enforced bool   `json:"enforced"` // under Required and BestEffort
	Detail   string `json:"detail"`
}

// Probe reports what this system enforces. Its first call starts short-lived
// processes, to try namespaces and views.
func Probe() Support { return thisSystem().support() }

// system lists the mechanisms at hand.
type system struct {
	launcher  bool // the host can run a step of its own before the program
	landlock  int  // the ABI version, or 0
	seccomp   bool
	missing   []string     // in words, for the user
	trial     func() error // of namespaces, if there is a launcher
	viewTrial func() error // likewise
}

// namespaces returns why there are none. The first call starts a process.
func (s system) namespaces() error {
	if s.trial == nil {
		return errors.New(s.reason())
	}
	return s.trial()
}

// views returns why there are none. The first call starts a process.
func (s system) views() error {
	if s.viewTrial != nil && s.viewTrial() == nil {
		return nil
	}
	if err := s.namespaces(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoNamespaces, err)
	}
	return s.viewTrial()
}

// programSupport describes the profile for existing programs.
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

// admit refuses a mode that s cannot honor.
func (s system) admit(m Mode) error {
	if m == BestEffort || m == Off || len(s.missing) == 0 {
		return nil
	}
	return &UnavailableError{Reason: s.reason()}
}
