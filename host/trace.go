package host

import (
	"time"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A Trace is told what a [Host] does, for metrics. Any function may be nil. They are called concurrently
// and on the path of a call, so they must be quick and must not call the host.
//
// Every name that they get is that of a mounted package or an existing tool, never a caller's own text.
// Reloads are told to [Host.Subscribe].
type Trace struct {
	// CallStarted is called as a call enters the pipeline, whoever made it.
	CallStarted func(CallInfo)
	// CallDone is called once for each such call, before its caller has the result.
	CallDone func(CallInfo, CallOutcome)
	// HookFailed is called for each turn of a hook that fails, blocking or not, but for a speculative one.
	HookFailed func(packageID string, event manifest.Event)
	// Restarted is called for each try at replacing a package's process that crashed or was killed.
	Restarted func(packageID string)
}

// CallInfo describes a call to a [Trace].
type CallInfo struct {
	// Package and Tool are as in a [Tool]. Both are empty if no tool has the name that was asked for.
	Package, Tool string
	// Nested says that a tool, a script or a hook made the call.
	Nested bool
	// Speculative says that it is made ahead of a script that may never ask for it.
	Speculative bool
}

// A CallOutcome is how a call ended.
type CallOutcome struct {
	// ErrorKind is empty for a success.
	ErrorKind sdk.ErrorKind
	// DeniedBy is empty unless a stage refused the call.
	DeniedBy Denier
	// Duration covers every stage, the wait for an approval included.
	Duration time.Duration
}

// A Denier is a stage that can refuse a call. Later releases may add stages.
type Denier string

// The stages, in the order in which they are asked.
const (
	DeniedByAdmission Denier = "admission"
	DeniedByPolicy    Denier = "policy"
	DeniedByHook      Denier = "hook"
	DeniedByUser      Denier = "user"
)

// observer returns nil if t does not follow calls.
func (t *Trace) observer() pipeline.Observer {
	if t.CallStarted == nil && t.CallDone == nil {
		return nil
	}
	return func(tool *pipeline.Tool, nested, speculative bool) func(*sdk.Result, string) {
		info, began := CallInfo{Nested: nested, Speculative: speculative}, time.Now()
		if tool != nil {
			info.Package, info.Tool = tool.Package, tool.Name
		}
		if t.CallStarted != nil {
			t.CallStarted(info)
		}
		return func(res *sdk.Result, deniedBy string) {
			if t.CallDone != nil {
				t.CallDone(info, CallOutcome{ErrorKind: res.ErrorKind, DeniedBy: Denier(deniedBy), Duration: time.Since(began)})
			}
		}
	}
}
