package composition

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

// A Member is one entry of the file's packages.
type Member struct {
	// Source is the package's identity, such as "./plugins/x" or "builtin:NAME". The lock and the state
	// folder know the package by it. To find the package's code, use Reference.
	Source string
	Reference
	Position Position
	Prefix   string          // Prefix is put before the name of each of the package's tools.
	Config   json.RawMessage // Config is a JSON object with sorted keys. It is "{}" if the file has none.
	Args     []string        // Args are appended to the command of an MCP server.
	// Tools holds patterns that choose the tools to register, by their names without Prefix. Nil chooses all.
	Tools  []string
	Scope  Scope
	Limits Limits
	Hooks  HookSettings
	Grants Grants
	// Trust holds the entries of the file's "trust" that match a fetched package. Each must be met.
	Trust []Trust
}

// Limits bound a package's use of the machine. A zero field is unset in a
// [Member], and holds the default in a [Package].
type Limits struct {
	Deadline      time.Duration
	ToolDeadlines map[string]time.Duration // ToolDeadlines is keyed by a tool's name without the prefix.
	// MaxDeadline is zero for the default even in a [Package], so that the default is not part of any generation's id.
	// Read it with [Limits.Ceiling].
	MaxDeadline time.Duration
	Memory      int64 // Memory is in bytes.
	// CPU is the processor time that the package's process may use for each tool call. Each call adds this much to
	// a total that the process draws on.
	CPU         time.Duration
	SubRequests int
	// Processes stays zero for the default, even in a [Package]. Read it through [Limits.MaxProcesses].
	Processes int
}

// DeadlineOf returns the deadline of a tool, named without its prefix.
func (l Limits) DeadlineOf(tool string) time.Duration {
	if d, ok := l.ToolDeadlines[tool]; ok {
		return d
	}
	return l.Deadline
}

// SettingOf returns the name of the setting that [Limits.DeadlineOf] takes a tool's deadline from.
func (l Limits) SettingOf(tool string) string {
	if _, ok := l.ToolDeadlines[tool]; ok {
		return "limits.deadlines." + tool
	}
	return "limits.deadline"
}

// HookSettings say how a package's hooks are called.
type HookSettings struct {
	OnFailure manifest.OnFailure // If OnFailure is empty, each event has its own default.
	Deadline  time.Duration
	Tools     []string // Tools holds patterns of the prefixed tools whose calls the hooks see. Nil means all.
}

// Grants are the authority that the operator gives a package.
type Grants struct {
	Workspace []WorkspaceGrant
	HTTP      []HTTPGrant
	TCP       []string // TCP holds addresses as HOST:PORT.
	Secrets   []string // Secrets names the declared secrets that the package may read.
	Tools     []string // Tools holds patterns of the prefixed tools that the package may call.
	Store     bool
	Model     bool
	Notify    bool
	Schedule  bool
	// Elicitation, Sampling and Roots let an MCP server ask its client's user, model and list of folders.
	Elicitation, Sampling, Roots bool
	Env                          map[string]string // Env holds variables for the package's programs. ${secret:NAME} is not yet expanded.
	Commands                     []Command         // Commands is sorted by name.
	// ArgSecrets names the secrets that a server's args refer to. The file has no such field, but they are authority
	// all the same.
	ArgSecrets []string
}

// A Command is a program that a package may run.
type Command struct {
	Name     string
	Argv     []string // Argv begins with the program, which is a name on the PATH or an absolute path.
	Read     []string // Read holds absolute paths that the command may read besides the workspace.
	Args     bool     // Args is true if the caller may add arguments.
	Deadline time.Duration
}

// A WorkspaceGrant gives access to a folder.
type WorkspaceGrant struct {
	Path  string // Path is the folder's absolute path.
	Write bool
	// Exclude holds the patterns of files that the grant hides.
	Exclude []string
	// Include holds the patterns of .env files that the package may use, although such files are hidden by
	// default. Include does not undo Exclude.
	Include []string
	// Direct gives a program the folder itself, in place of a FUSE view that checks each operation.
	Direct bool
}

// An HTTPGrant allows requests to a host.
type HTTPGrant struct {
	Host      string            // Host is host, *.host or host:port, in lower case.
	Methods   []string          // Methods are in upper case. They are GET and HEAD if the file names none.
	Headers   map[string]string // Headers is keyed by canonical name. ${secret:NAME} is not yet expanded.
	Addresses []netip.Prefix    // Addresses are the private ranges that Host may resolve to.
	CAFile    string            // CAFile is an absolute path, or empty.
	// NamesMethods is true if the file lists methods, and false if Methods holds the defaults. It enters ids
	// only for a package that runs programs.
	NamesMethods bool `json:"-"`
}

// A Secret says where a value is kept. Exactly one field is set.
type Secret struct {
	Env  string
	File string // File is the absolute path of a file that holds the secret.
}

// An Action is what a policy does with a call.
type Action string

const (
	Allow Action = "allow"
	Deny  Action = "deny"
	Ask   Action = "ask"
)

// A Policy decides each call by the first rule that matches its tool, or else
// by Default.
type Policy struct {
	Default Action
	Rules   []Rule
}

// A Rule applies to the tools whose prefixed names match the pattern Tool.
type Rule struct {
	Tool     string
	Action   Action
	Args     json.RawMessage // Args is a JSON Schema that the call's arguments must also meet. It may be nil.
	Rate     Rate
	Position Position
}

// A Rate allows a number of Calls in each period of length Per. The zero Rate sets no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// A Check is a call that verification makes.
type Check struct {
	Call     string
	Args     json.RawMessage // Args is a JSON object. It is "{}" if the file has none.
	Expect   Expect
	Position Position
}

// Expect describes the result that a [Check] must get. A zero field is unset.
type Expect struct {
	Contains    string
	NotContains string
	Equals      *string
	ErrorKind   string
	IsError     *bool
}

// Code is the manifest and the program that a package's source was built or resolved to.
type Code struct {
	Source   string
	Manifest *manifest.Manifest
	Artifact manifest.Digest // Artifact is empty for a builtin.
	// Earlier marks older code that the host falls back to when the code that the file was written for fails. A
	// grant that the older code does not ask for is withheld from it, and is not reported as a problem.
	Earlier bool
}

// A Package is a member that is ready to mount. Its Limits and Hooks have the
// defaults and the manifest's onHookFailure filled in.
type Package struct {
	Member
	Manifest   *manifest.Manifest
	Artifact   manifest.Digest
	InstanceID manifest.Digest // Packages with equal InstanceIDs may share a process.

	unusable map[string]bool // unusable names the tools whose schemas cannot be compiled.
}

// A Plan is the result of checking a composition file against its packages' manifests: the packages to mount, with
// the problems and warnings found.
type Plan struct {
	ID       manifest.Digest // ID identifies the generation that the plan describes.
	Packages []Package       // Packages holds those without a problem, in the order of mounting and of hooks.
	Policy   Policy
	Problems []Problem
	Warnings []Problem
}
