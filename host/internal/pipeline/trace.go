package pipeline

import (
	"time"

	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A Trace is told what a host does, for metrics. Any function may be nil. The functions are called
// concurrently and on the path of a call, so they must be quick and must not call the host.
//
// Every name that they get is that of a mounted package or an existing tool, never a caller's own text.
type Trace struct {
	// CallStarted is called as a call enters the pipeline, whoever made the call.
	CallStarted func(CallInfo)
	// CallDone is called once for each call that has entered, before its caller has the result.
	CallDone func(CallInfo, CallOutcome)
	// HookFailed is called for each turn of a hook that fails, except during a speculative call.
	HookFailed func(packageID string, event manifest.Event)
	// Restarted is called for each try at replacing a package's process that crashed or was killed.
	Restarted func(packageID string)
}

// CallInfo describes a call to a [Trace].
type CallInfo struct {
	// Package is the package's id, and Tool is the tool's prefixed name. Both are empty if the tool is unknown.
	Package, Tool string
	// Nested reports that a tool, a script or a hook made the call.
	Nested bool
	// Speculative reports that the call is made ahead of a script that may never ask for it.
	Speculative bool
}

// A CallOutcome is how a call ended.
type CallOutcome struct {
	// ErrorKind is empty for a success.
	ErrorKind sdk.ErrorKind
	// DeniedBy is empty unless the call was denied.
	DeniedBy Denier
	// Duration covers every stage, including the wait for an approval.
	Duration time.Duration
}

// A Denier is a step of the pipeline that can deny a call.
type Denier string

// The deniers, in the order in which they are asked.
const (
	DeniedByAdmission Denier = "admission"
	DeniedByPolicy    Denier = "policy"
	DeniedByHook      Denier = "hook"
	DeniedByUser      Denier = "user"
)

func (c *Call) traceStart() {
	t := &c.pipeline.Trace
	if t.CallDone != nil {
		c.began = time.Now()
	}
	if t.CallStarted != nil {
		t.CallStarted(c.info())
	}
}

func (c *Call) traceEnd(res *sdk.Result) {
	if done := c.pipeline.Trace.CallDone; done != nil {
		done(c.info(), CallOutcome{ErrorKind: res.ErrorKind, DeniedBy: c.deniedBy, Duration: time.Since(c.began)})
	}
}

func (c *Call) info() CallInfo {
	info := CallInfo{Nested: c.req.Caller.Nested, Speculative: c.req.Caller.Speculative}
	if tool, _ := c.req.View.lookBeyond(c.req.Name); tool != nil {
		info.Package, info.Tool = tool.Package, tool.Name
	}
	return info
}
