package journal

import (
	"encoding/json"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// A Kind says what an event records. Later releases may add kinds.
type Kind string

// Data is what an event of one kind holds.
type Data interface{ Kind() Kind }

// The kinds that concern tool calls and hooks.
const (
	KindToolRequested       Kind = "tool_requested"
	KindArgumentRepaired    Kind = "tool_argument_repaired"
	KindToolDenied          Kind = "tool_denied"
	KindPermissionRequested Kind = "permission_requested"
	KindPermissionResolved  Kind = "permission_resolved"
	KindToolStarted         Kind = "tool_started"
	KindToolCompleted       Kind = "tool_completed"
	KindBindingUsed         Kind = "binding_used"
	KindHookApplied         Kind = "hook_applied"
	KindHookFailed          Kind = "hook_failed"
)

// KindOversized is the kind of an [Oversized].
const KindOversized Kind = "event_too_large"

// Oversized stands in for an event that was too large to store, or that has lost a part to damage.
type Oversized struct {
	Was   Kind `json:"was"`
	Bytes int  `json:"bytes"`
}

// ToolRequested is the first event of every call.
type ToolRequested struct {
	CallID string `json:"callId"`
	// ParentID is the call that made this one, and By the package that did.
	ParentID string `json:"parentId,omitempty"`
	By       string `json:"by,omitempty"`
	Tool     string `json:"tool"`
	// Arguments are as they came. RawArguments stands in for those that cannot be kept as JSON.
	Arguments    json.RawMessage `json:"arguments,omitzero"`
	RawArguments string          `json:"rawArguments,omitempty"`
	Generation   string          `json:"generation,omitempty"`
}

// ArgumentRepaired says how a call's arguments were changed to fit the schema.
type ArgumentRepaired struct {
	CallID  string   `json:"callId"`
	Repairs []string `json:"repairs"`
}

// ToolDenied says who refused a call: "admission", "policy", "user" or a hook's package.
type ToolDenied struct {
	CallID string `json:"callId"`
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// PermissionRequested is a question put to a person.
type PermissionRequested struct {
	CallID string `json:"callId"`
	Reason string `json:"reason"`
}

// PermissionResolved is the answer.
type PermissionResolved struct {
	CallID   string `json:"callId"`
	Approved bool   `json:"approved"`
}

// ToolStarted is the intent to run a call. Unless the tool is read-only, it is on disk before the tool starts.
type ToolStarted struct {
	CallID     string `json:"callId"`
	Package    string `json:"package,omitempty"`
	ReadOnly   bool   `json:"readOnly,omitzero"`
	Idempotent bool   `json:"idempotent,omitzero"`
}

// ToolCompleted is the last event of every call, whether it ran or not.
type ToolCompleted struct {
	CallID string `json:"callId"`
	// Result is what the hooks left. Truncated says that it was too large to keep whole.
	Result    *sdk.Result `json:"result"`
	Truncated bool        `json:"truncated,omitzero"`
}

// BindingUsed is a use of a binding that leaves the host or writes, logged as it begins, or a refusal.
type BindingUsed struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	// Operation is such as "workspace.write". Target never holds a body or a query string.
	Operation string `json:"operation"`
	Target    string `json:"target,omitempty"`
	Effect    bool   `json:"effect,omitzero"`
	Refused   string `json:"refused,omitempty"`
}

// HookApplied is a hook's turn: its Outcome is "unchanged", "replaced" or "bypassed".
type HookApplied struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	Event   string `json:"event"`
	Outcome string `json:"outcome"`
	// Change sums up a replacement in sizes and counts. It quotes nothing.
	Change string `json:"change,omitempty"`
	Micros int64  `json:"micros"`
}

// HookFailed is a hook's turn that failed.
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
func (ToolStarted) Kind() Kind         { return KindToolStarted }
func (ToolCompleted) Kind() Kind       { return KindToolCompleted }
func (BindingUsed) Kind() Kind         { return KindBindingUsed }
func (HookApplied) Kind() Kind         { return KindHookApplied }
func (HookFailed) Kind() Kind          { return KindHookFailed }

// The kinds of the notify and schedule bindings.
const (
	KindNotified      Kind = "notified"
	KindScheduleFired Kind = "schedule_fired"
)

// Notified is a package's message to the user.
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
	// CreatedIn is the session that made the schedule.
	CreatedIn string `json:"createdIn"`
}

func (Notified) Kind() Kind      { return KindNotified }
func (ScheduleFired) Kind() Kind { return KindScheduleFired }
