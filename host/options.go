package host

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/builtin"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/manifest"
)

// Options configure a host. The zero value, or nil, is silent and confines every package.
type Options struct {
	// StateDir holds built packages and the database. The default is .frockhost beside the composition.
	StateDir string
	Sandbox  Sandbox
	// Dev makes [Open] run the sources as they are, instead of the code that the lock pins.
	Dev bool
	// FallBack makes [Open] and [Host.Reload] go on when a package fails, with its last known good code
	// or else without it. [Host.Problem] then says so. A package whose hooks block is never left out.
	// Open then waits only two seconds for a slow MCP server, whose calls wait instead. See also [Host.Recover].
	FallBack bool
	// InstallLate, beside FallBack, keeps Open from waiting longer than that for a server's dependencies to be installed.
	// A call to the server then waits until its deadline, and fails if the install is still going on.
	InstallLate bool
	// LeaveOut is like FallBack, but never runs any code other than what the lock pins, and fails if no package
	// is left. Unless Needs is set, Open waits for every server.
	LeaveOut bool
	// Needs, if set, names a tool that the host is of no use without, so that its package is never left out.
	Needs string
	// Offline keeps the host from fetching any package, and from reaching any remote MCP server. Calls to such a
	// server fail, and [Verify] skips it.
	Offline bool
	// SecretFiles hold secrets of the embedding program. They are hidden and masked as a composition's are.
	SecretFiles []string
	// Providers are the model providers that a composition may name, such as anthropic.New under "anthropic".
	Providers map[string]model.Factory
	// Bundler makes one script, the same on every platform, from the js package in the folder dir. Without a
	// bundler, a js package runs only if the state folder already holds its script.
	Bundler func(ctx context.Context, dir, entry string) ([]byte, composition.Build, error)
	// Registry fetches the packages whose source is oci://, and pushes for [Publish]. Without one, such a package
	// runs only if the state folder already holds it.
	Registry Registry
	// Logger gets the host's log and the packages' output.
	Logger hclog.Logger
	// Progress is told of slow work, such as a build, as it begins.
	Progress func(message string)
	// Warn gets the warnings of a [Host], one at a time. [Lock] and [Verify] put theirs in their reports.
	Warn func(Warning)
	// Trace is told of a [Host]'s calls, hook failures and restarts.
	Trace Trace
}

func (o *Options) withDefaults(file string) mount.Options {
	return (*mount.Options)(o).WithDefaults(file)
}

// A Registry reaches OCI registries. Package host/registry has the usual one. The host checks all that it downloads
// against digests, and bounds its size.
type Registry = oci.Registry

// Sandbox says how much confinement a package must have in order to start. In every mode, a package is kept from
// the host's environment and standard input.
type Sandbox = sandbox.Mode

const (
	// SandboxRequired refuses to start a package on a system that cannot confine it.
	SandboxRequired = sandbox.Required
	// SandboxBestEffort confines packages as far as the system can.
	SandboxBestEffort = sandbox.BestEffort
	// SandboxOff runs packages with the user's own authority.
	SandboxOff = sandbox.Off
)

// A SandboxReport says what is enforced on packages, on this system and in one mode.
type SandboxReport struct {
	// Mode is "required", "best-effort" or "off".
	Mode string `json:"mode"`
	// Enforced reports that packages are fully confined. If they are not, Reason says why.
	Enforced   bool        `json:"enforced"`
	Reason     string      `json:"reason,omitempty"`
	Guarantees []Guarantee `json:"guarantees"`
}

// A Guarantee is one thing that a package is kept from doing, and whether that is enforced.
type Guarantee = sandbox.Guarantee

// ProbeSandbox reports what mode enforces on this system. It runs no package.
func ProbeSandbox(mode Sandbox) SandboxReport {
	support := sandbox.Probe()
	report := SandboxReport{Mode: mode.String(), Enforced: support.Available, Reason: support.Reason}
	for _, g := range support.Guarantees {
		g.Enforced = g.Enforced && mode != SandboxOff
		report.Guarantees = append(report.Guarantees, g)
	}
	if mode == SandboxOff {
		report.Enforced, report.Reason = false, "the sandbox is turned off"
	}
	return report
}

// A Builtin is a package that is compiled into the host's own program. A composition names it builtin:ID. The host
// runs it by starting the program again, in a confined process with only the builtin's grants.
type Builtin struct {
	// Manifest is the text of the package's frock.json.
	Manifest []byte
	// Runtime, in place of Manifest, makes this the program that runs every package of that kind.
	// Only [manifest.RuntimeJS] needs one.
	Runtime manifest.RuntimeKind
	// Main is the package's main function.
	Main func()
}

// Main makes builtins available to every host of this program. Call it first in main: in a process that was
// started to be one of the builtins, it runs that one and exits. A program with no builtins need not call it.
func Main(builtins ...Builtin) {
	all := make([]builtin.Builtin, len(builtins))
	for i, b := range builtins {
		all[i] = builtin.Builtin(b)
	}
	builtin.Main(all)
}

// PlainSecrets returns the names of the secrets whose values could be ordinary text, such as "postgres". It looks at
// the secrets that file declares, the keys of model providers and the bearer token. A host masks such a value only
// in the output of a package that is given it, and in replies to requests that carried it.
func PlainSecrets(file *composition.File) []string { return mount.PlainSecrets(file) }
