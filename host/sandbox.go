package host

import "github.com/frockhost/frockhost/internal/sandbox"

// Sandbox says how much confinement a package must have in order to start.
type Sandbox int

// In every mode a package is kept from the host's environment and standard input.
const (
	// SandboxRequired refuses to start a package on a system that cannot confine it.
	SandboxRequired Sandbox = iota
	// SandboxBestEffort confines as far as the system can.
	SandboxBestEffort
	// SandboxOff runs packages with the user's own authority.
	SandboxOff
)

// String returns "required", "best-effort" or "off".
func (s Sandbox) String() string {
	switch s {
	case SandboxBestEffort:
		return "best-effort"
	case SandboxOff:
		return "off"
	default:
		return "required"
	}
}

func (s Sandbox) mode() sandbox.Mode {
	switch s {
	case SandboxBestEffort:
		return sandbox.BestEffort
	case SandboxOff:
		return sandbox.Off
	default:
		return sandbox.Required
	}
}

// A SandboxReport says what is enforced on packages, on this system and in one mode.
type SandboxReport struct {
	Mode string `json:"mode"`
	// Enforced reports that packages are fully confined. If not, Reason says why.
	Enforced   bool        `json:"enforced"`
	Reason     string      `json:"reason,omitempty"`
	Guarantees []Guarantee `json:"guarantees"`
}

// A Guarantee is one thing that a package is kept from doing.
type Guarantee struct {
	Name     string `json:"name"`
	Enforced bool   `json:"enforced"`
	Detail   string `json:"detail"`
}

// ProbeSandbox reports what mode enforces here. It runs no package.
func ProbeSandbox(mode Sandbox) SandboxReport {
	support := sandbox.Probe()
	report := SandboxReport{Mode: mode.String(), Enforced: support.Available, Reason: support.Reason}
	for _, g := range support.Guarantees {
		report.Guarantees = append(report.Guarantees, Guarantee{Name: g.Name, Enforced: g.Enforced && mode != SandboxOff, Detail: g.Detail})
	}
	if mode == SandboxOff {
		report.Enforced, report.Reason = false, "the sandbox is turned off"
	}
	return report
}
