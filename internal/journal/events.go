package journal

import (
	"encoding/json"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// A Kind says what an event records. Later releases may add kinds.
type Kind string

// Data is the content of an event. Each kind of event has its own type of Data.
type Data interface{ Kind() Kind }

// These kinds of event record tool calls and hooks.
const (
	KindToolRequested       Kind = "tool_requested"
	KindArgumentRepaired    Kind = "tool_argument_repaired"
	KindToolDenied          Kind = "tool_denied"
	KindPermissionRequested Kind = "permission_requested"
	KindPermissionResolved  Kind = "permission_resolved"
	KindToolAllowed         Kind = "tool_allowed"
	KindToolStarted         Kind = "tool_started"
	KindToolCompleted       Kind = "tool_completed"
	KindBindingUsed         Kind = "binding_used"
	KindHookApplied         Kind = "hook_applied"
	KindHookFailed          Kind = "hook_failed"
)

// KindOversized is the kind of an [Oversized].
const KindOversized Kind = "event_too_large"

// Oversized is logged in place of an event that was too large to store. Readers also get one in place of a
// large event that has lost a part to damage.
type Oversized struct {
	Was   Kind `json:"was"`
	Bytes int  `json:"bytes"`
}

// ToolRequested is the first event of every tool call.
type ToolRequested struct {
	CallID string `json:"callId"`
	// ParentID and By are set for a nested call. They name the call and the package that made it.
	ParentID string `json:"parentId,omitempty"`
	By       string `json:"by,omitempty"`
	Tool     string `json:"tool"`
	// Arguments are the call's arguments as the caller gave them. If they cannot be kept as JSON,
	// RawArguments holds their text instead.
	Arguments    json.RawMessage `json:"arguments,omitzero"`
	RawArguments string          `json:"rawArguments,omitempty"`
	Generation   string          `json:"generation,omitempty"`
}

// ArgumentRepaired says how a call's arguments were changed to fit the tool's schema.
type ArgumentRepaired struct {
	CallID  string   `json:"callId"`
	Repairs []string `json:"repairs"`
}

// ToolDenied records that a call was refused. By is "admission", "policy", "user" or the package of a hook.
type ToolDenied struct {
	CallID string `json:"callId"`
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// PermissionRequested records that a call needs approval.
type PermissionRequested struct {
	CallID string `json:"callId"`
	Reason string `json:"reason"`
}

// PermissionResolved records whether a call was approved, and by whom. Release 0.1.0 logged no responder.
type PermissionResolved struct {
	CallID    string    `json:"callId"`
	Approved  bool      `json:"approved"`
	Responder Responder `json:"responder,omitzero"`
}

// A Responder is whoever answered a request for approval.
type Responder struct {
	Kind ResponderKind `json:"kind"`
	// Name tells responders of one kind apart. It may be empty.
	Name string `json:"name,omitempty"`
}

// A ResponderKind says by what way an answer came.
type ResponderKind string

// These are the kinds of responder.
const (
	ResponderTerminal  ResponderKind = "terminal"   // The name is that of the account that ran the command.
	ResponderMCPClient ResponderKind = "mcp_client" // The name is the one that the client gives itself.
	ResponderProgram   ResponderKind = "program"    // A Go program that embeds the host answered.
	ResponderSession   ResponderKind = "session"    // An earlier [ToolAllowed] stood for the answer.
	ResponderNobody    ResponderKind = "nobody"     // There was nobody to ask, or no answer came.
)

// ToolAllowed records that a tool needs no more approvals in this session.
type ToolAllowed struct {
	CallID string `json:"callId"`
	Tool   string `json:"tool"`
	// Fingerprint is a hash of the tool and of its package's code, settings and grants. The answer holds only for a
	// tool with the same one.
	Fingerprint string    `json:"fingerprint"`
	Responder   Responder `json:"responder"`
}

// ToolStarted records the intent to run a call. Unless the tool is read-only, the event is on the disk before
// the tool starts.
type ToolStarted struct {
	CallID     string `json:"callId"`
	Package    string `json:"package,omitempty"`
	ReadOnly   bool   `json:"readOnly,omitzero"`
	Idempotent bool   `json:"idempotent,omitzero"`
}

// ToolCompleted is the last event of every tool call, whether or not the tool ran.
type ToolCompleted struct {
	CallID string `json:"callId"`
	// Result is the tool call's result, as the hooks left it. Truncated says that the result was too large, so the
	// log holds only a part of it.
	Result    *sdk.Result `json:"result"`
	Truncated bool        `json:"truncated,omitzero"`
}

// BindingUsed records that a package began to use a binding (a service of the host, such as workspace or http) in a
// way that writes or reaches outside the host, or that such a use was refused.
type BindingUsed struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	// Operation names the use, as in "workspace.write". Target never holds a request's body or a URL's query
	// string.
	Operation string `json:"operation"`
	Target    string `json:"target,omitempty"`
	Effect    bool   `json:"effect,omitzero"`
	Refused   string `json:"refused,omitempty"`
}

// HookApplied records that a hook ran. Outcome is "unchanged", "replaced" or "bypassed".
type HookApplied struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	Event   string `json:"event"`
	Outcome string `json:"outcome"`
	// Change describes what the hook replaced, in sizes and counts only, so that none of the content is
	// logged.
	Change string `json:"change,omitempty"`
	Micros int64  `json:"micros"`
}

// HookFailed records that a hook ran and failed.
type HookFailed struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	Event   string `json:"event"`
	Message string `json:"message"`
	Micros  int64  `json:"micros"`
}

func (Oversized) Kind() Kind           { return KindOversized }
func (ToolRequested) Kind() Kind       { return KindToolRequested }
func (ArgumentRepaired) Kind() Kind    { return KindArgumentRepaired }
func (ToolDenied) Kind() Kind          { return KindToolDenied }
func (PermissionRequested) Kind() Kind { return KindPermissionRequested }
func (PermissionResolved) Kind() Kind  { return KindPermissionResolved }
func (ToolAllowed) Kind() Kind         { return KindToolAllowed }
func (ToolStarted) Kind() Kind         { return KindToolStarted }
func (ToolCompleted) Kind() Kind       { return KindToolCompleted }
func (BindingUsed) Kind() Kind         { return KindBindingUsed }
func (HookApplied) Kind() Kind         { return KindHookApplied }
func (HookFailed) Kind() Kind          { return KindHookFailed }

// These kinds of event come from the notify and schedule bindings.
const (
	KindNotified      Kind = "notified"
	KindScheduleFired Kind = "schedule_fired"
)

// Notified records a message that a package sent to the user.
type Notified struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	Text    string `json:"text"`
}

// ScheduleFired is the first event of a scheduled call's session.
type ScheduleFired struct {
	ScheduleID string    `json:"scheduleId"`
	Package    string    `json:"package"`
	Due        time.Time `json:"due"`
	// CreatedIn is the id of the session in which the schedule was made.
	CreatedIn string `json:"createdIn"`
}

func (Notified) Kind() Kind      { return KindNotified }
func (ScheduleFired) Kind() Kind { return KindScheduleFired }
