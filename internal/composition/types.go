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
	Prefix   string          // put before the name of each of its tools
	Config   json.RawMessage // an object with sorted keys; "{}" if the file has none
	Args     []string        // follow the command of an MCP server
	Tools    []string        // patterns over its unprefixed names; nil means every tool
	Limits   Limits
	Hooks    HookSettings
	Grants   Grants
}

// Limits bound a package's use of the machine. A zero field is unset in a
// [Member], and holds the default in a [Package].
type Limits struct {
	Deadline      time.Duration
	ToolDeadlines map[string]time.Duration // by tool name, without the prefix
	Memory        int64                    // bytes
	CPU           time.Duration            // the allowance that each call tops up
	SubRequests   int
}

// DeadlineOf returns the deadline of a tool, named without its prefix.
func (l Limits) DeadlineOf(tool string) time.Duration {
	if d, ok := l.ToolDeadlines[tool]; ok {
		return d
	}
	return l.Deadline
}

// HookSettings say how a package's hooks are called.
type HookSettings struct {
	OnFailure manifest.OnFailure // if unset, each event has its own default
	Deadline  time.Duration
	Tools     []string // patterns over prefixed names; nil means every tool
}

// Grants are the authority that the operator gives a package.
type Grants struct {
	Workspace []WorkspaceGrant
	HTTP      []HTTPGrant
	TCP       []string // HOST:PORT
	Secrets   []string // names of declared secrets
	Tools     []string // patterns over prefixed names
	Store     bool
	Model     bool
	Notify    bool
	Schedule  bool
	Env       map[string]string // for its programs, with ${secret:NAME} unexpanded
	Commands  []Command         // sorted by name
}

// A Command is a program that a package may run.
type Command struct {
	Name     string
	Argv     []string // the program first: a name on the PATH, or an absolute path
	Read     []string // absolute paths that it may read besides the workspace
	Args     bool     // whether the caller may add arguments
	Deadline time.Duration
}

// A WorkspaceGrant gives access to a folder.
type WorkspaceGrant struct {
	Path  string // absolute
	Write bool
	// Exclude holds the patterns of files that the grant hides.
	Exclude []string
	// Include holds the patterns of the .env files that the grant opens. It does not undo Exclude.
	Include []string
	// Direct gives a program the folder itself, and not a view that checks each operation.
	Direct bool
}

// An HTTPGrant allows requests to a host.
type HTTPGrant struct {
	Host      string            // lower case: host, *.host or host:port
	Methods   []string          // upper case; GET and HEAD if the file names none
	Headers   map[string]string // by canonical name, with ${secret:NAME} unexpanded
	Addresses []netip.Prefix    // private ranges that Host may resolve to
	CAFile    string            // absolute, or empty
	// NamesMethods tells methods that the file names from the default ones. It enters no id.
	NamesMethods bool `json:"-"`
}

// A Secret says where a value is kept. Exactly one field is set.
type Secret struct {
	Env  string
	File string // absolute
}

// An Action is what a policy does with a call.
type Action string

// The actions.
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
	Args     json.RawMessage // a JSON Schema that the call must also meet, or nil
	Rate     Rate
	Position Position
}

// A Rate allows so many calls in a period. The zero Rate sets no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// A Check is a call that verification makes.
type Check struct {
	Call     string
	Args     json.RawMessage // an object; "{}" if the file has none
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

// Code is what a member's source resolved to.
type Code struct {
	Source   string
	Manifest *manifest.Manifest
	Artifact manifest.Digest // empty for a builtin
	// Earlier marks code that stands in for what the file was written for. A
	// grant that it does not ask for is withheld, and is no problem.
	Earlier bool
}

// A Package is a member that is ready to mount. Its Limits and Hooks have the
// defaults and the manifest's onHookFailure filled in.
type Package struct {
	Member
	Manifest   *manifest.Manifest
	Artifact   manifest.Digest
	InstanceID manifest.Digest // equal ids may share a process
}

// A Plan is a file joined with its packages' code.
type Plan struct {
	ID       manifest.Digest // of the generation
	Packages []Package       // those without a problem, in mount and hook order
	Policy   Policy
	Problems []Problem
	Warnings []Problem
}
