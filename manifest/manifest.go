// Package manifest reads what a package declares in its frock.json: who it
// is, how it runs, what it contributes and what it asks for.
//
// Decoding is strict, and errors give the line and column. A manifest is
// identified by the hash of its RFC 8785 form, so key order and white space
// do not matter. A number that the RFC would round keeps all its digits.
package manifest

import (
	"bytes"
	"encoding/json"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
)

const (
	// FileName is the manifest's name in a package's folder.
	FileName = "frock.json"
	// SchemaVersion is the newest manifest format that this package reads.
	SchemaVersion = 2
	// MaxSize is the most bytes that a manifest may have.
	MaxSize = 64 << 20
)

const (
	maxDepth = 64
	maxTools = 10_000
	// maxDependencies is the most packages that a composition can have, and so the most that one can depend on.
	maxDependencies = 512
	// maxValues and maxParts bound the work of compiling all of a manifest's schemas. A part is an object or a
	// boolean, since either may be a subschema.
	maxValues = 1_000_000
	maxParts  = 250_000
)

// A Manifest is a package's declaration. Treat one from [Parse] as read-only:
// it is then safe for concurrent use, and its hash describes its fields.
type Manifest struct {
	SchemaVersion int           `json:"schemaVersion"`
	ID            string        `json:"id"`
	Version       string        `json:"version"`
	Description   string        `json:"description,omitempty"`
	Compatibility Compatibility `json:"compatibility,omitzero"`
	Runtime       Runtime       `json:"runtime"`
	// Dependencies maps the ids of other packages to version ranges.
	Dependencies  map[string]string `json:"dependencies,omitempty"`
	Permissions   []Permission      `json:"permissions,omitempty"`
	ConfigSchema  json.RawMessage   `json:"configSchema,omitzero"`
	Tools         []Tool            `json:"tools,omitempty"`
	Hooks         []Event           `json:"hooks,omitempty"`
	OnHookFailure OnFailure         `json:"onHookFailure,omitempty"`
	// MCP records what a wrapped server offers besides its tools. Without it, only the tools are served.
	MCP *Server `json:"mcp,omitzero"`

	canonical []byte
	hash      Digest
}

// Canonical returns the RFC 8785 form of the parsed document, which [Parse]
// reads back to the same hash. A Manifest that was built in code has no
// document, so its fields are encoded; if they cannot be, the result is nil.
func (m *Manifest) Canonical() []byte {
	if m.canonical != nil {
		return bytes.Clone(m.canonical)
	}
	data, err := jsonv2.Marshal(m)
	if err == nil {
		data, err = canonicalize(data)
	}
	if err != nil {
		return nil
	}
	return data
}

// Hash returns the digest of [Manifest.Canonical].
func (m *Manifest) Hash() Digest {
	if m.hash != "" {
		return m.hash
	}
	return Sum(m.Canonical())
}

// Compatibility says which hosts a package works with.
type Compatibility struct {
	// Frockhost is a version range, such as ">=0.1.0". Empty means any.
	Frockhost string `json:"frockhost,omitempty"`
}

// Runtime says how a package's folder becomes a running program.
type Runtime struct {
	Kind RuntimeKind `json:"kind"`
	// Entry is a slash-separated path inside the folder. For RuntimeGo it is the
	// main package, and Parse makes it "." if absent. For RuntimeExec it is the
	// program, and may hold ${os} and ${arch}. For RuntimeJS it is the module
	// whose default export defines the package.
	Entry string `json:"entry,omitempty"`
	// Command starts a RuntimeMCP server, which has no Entry. Its first word is a
	// file of the folder or a program on the PATH. Its paths are relative to the folder.
	Command []string `json:"command,omitempty"`
	// URL, in place of Command, is the address of a remote RuntimeMCP server.
	URL string `json:"url,omitempty"`
}

// A RuntimeKind is a way to run a package.
type RuntimeKind string

// These are the kinds of runtime that a manifest can name.
const (
	RuntimeGo   RuntimeKind = "go"   // RuntimeGo is Go source, which is built reproducibly.
	RuntimeExec RuntimeKind = "exec" // RuntimeExec is a prebuilt program that speaks frockhost's protocol.
	RuntimeJS   RuntimeKind = "js"   // RuntimeJS is JavaScript or TypeScript, which is bundled into one script.
	RuntimeMCP  RuntimeKind = "mcp"  // RuntimeMCP is an installed MCP server that speaks over stdio.
)

var runtimeKinds = []RuntimeKind{RuntimeGo, RuntimeExec, RuntimeJS, RuntimeMCP}

// A Permission is authority that a package asks for. Only a grant in the
// composition gives it.
type Permission string

// These are the permissions that a package can ask for.
const (
	PermWorkspaceRead  Permission = "workspace:read"
	PermWorkspaceWrite Permission = "workspace:write"
	PermHTTP           Permission = "http"
	PermTCP            Permission = "tcp"
	PermSecrets        Permission = "secrets"
	PermStore          Permission = "store"
	PermTools          Permission = "tools"
	PermCommands       Permission = "commands"
	PermModel          Permission = "model"
	PermNotify         Permission = "notify"
	PermSchedule       Permission = "schedule"
	PermElicitation    Permission = "elicitation"
	PermSampling       Permission = "sampling"
	PermRoots          Permission = "roots"
)

var permissions = []Permission{
	PermWorkspaceRead, PermWorkspaceWrite, PermHTTP, PermTCP, PermSecrets, PermStore,
	PermTools, PermCommands, PermModel, PermNotify, PermSchedule, PermElicitation, PermSampling, PermRoots,
}

// An Event is a point in a run at which hooks are called.
type Event string

// These are the events that a package can hook.
const (
	EventPreStep          Event = "agent/pre-step"
	EventSystemPrompt     Event = "system-prompt/assemble"
	EventMessageWindow    Event = "agent/message-window"
	EventToolExposure     Event = "agent/tool-exposure"
	EventPreExecute       Event = "tools/pre-execute"
	EventPostExecute      Event = "tools/post-execute"
	EventStepContinuation Event = "agent/step-continuation"
)

var events = []Event{
	EventPreStep, EventSystemPrompt, EventMessageWindow, EventToolExposure,
	EventPreExecute, EventPostExecute, EventStepContinuation,
}

// OnFailure says what happens when a hook fails. The zero value is unset: see [OnFailure.Blocks].
type OnFailure string

// These are the values of onHookFailure.
const (
	Skip  OnFailure = "skip"  // Skip goes on as if the failed hook had changed nothing.
	Block OnFailure = "block" // Block refuses the call or step.
)

// Blocks reports whether a failed hook of event refuses the call or step. When o is unset, hooks of the two tool
// events block, since a guard or redactor that is skipped lets through what it was there to stop. Hooks of the
// agent's events do not block, so that a broken one cannot halt the agent.
func (o OnFailure) Blocks(event Event) bool {
	return o == Block || o == "" && (event == EventPreExecute || event == EventPostExecute)
}

// BlocksAny reports whether the failure of at least one of hooks would refuse a call or step. A package with
// such a hook is called a safeguard.
func (o OnFailure) BlocksAny(hooks []Event) bool { return slices.ContainsFunc(hooks, o.Blocks) }

// A Tool describes one function that a package offers to a model.
type Tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitzero"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	// ReadOnly promises that a call has no effects.
	ReadOnly bool `json:"readOnly,omitzero"`
	// Idempotent promises that repeating a call has no further effects.
	Idempotent bool `json:"idempotent,omitzero"`
	// Admission limits the runs that may call the tool. Nil admits all.
	Admission *Admission `json:"admission,omitempty"`
	// MCP is a JSON object with the title, annotations, icons and _meta of a wrapped server's tool.
	MCP json.RawMessage `json:"mcp,omitzero"`
}

// A Server records what an MCP server offers besides its tools.
type Server struct {
	Instructions string `json:"instructions,omitempty"`
	// Prompts holds the descriptor of each prompt, in MCP's form.
	Prompts []json.RawMessage `json:"prompts,omitempty"`
	// Resources reports that the server has resources, and Subscribe that clients can subscribe to them.
	Resources bool `json:"resources,omitzero"`
	Subscribe bool `json:"subscribe,omitzero"`
	// Completions and Logging report MCP's capabilities of those names.
	Completions bool `json:"completions,omitzero"`
	Logging     bool `json:"logging,omitzero"`
}

// Admission lists the runs that may call a tool. An absent list admits all.
type Admission struct {
	// RunTypes holds "chat", "automation" or "subagent".
	RunTypes      []string `json:"runTypes,omitempty"`
	SubagentRoles []string `json:"subagentRoles,omitempty"`
}

var runTypes = []string{"chat", "automation", "subagent"}
