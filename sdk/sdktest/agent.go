package sdktest

import (
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// At returns a fake host for the same running plugin. In its calls and events, [sdk.OriginOf] gives origin.
func (h *Host) At(origin sdk.Origin) *Host {
	at := *h
	at.origin = &wire.Origin{
		Session: origin.Session, Run: origin.Run, RunType: origin.RunType, Role: origin.Role,
		Step: uint32(origin.Step), Generation: origin.Generation, Speculative: origin.Speculative, Nested: origin.Nested,
	}
	return &at
}

// PreStep shows the plugin's hook an event, and returns a copy as the hook left it, or the hook's
// failure. Whether a real host would accept the change is not checked.
func (h *Host) PreStep(ev sdk.PreStep) (*sdk.PreStep, error) {
	h.t.Helper()
	return runHook(h, "agent/pre-step", nil, &ev)
}

// SystemPrompt is like [Host.PreStep], for system-prompt/assemble.
func (h *Host) SystemPrompt(ev sdk.SystemPrompt) (*sdk.SystemPrompt, error) {
	h.t.Helper()
	return runHook(h, "system-prompt/assemble", nil, &ev)
}

// MessageWindow is like [Host.PreStep], for agent/message-window.
func (h *Host) MessageWindow(ev sdk.MessageWindow) (*sdk.MessageWindow, error) {
	h.t.Helper()
	return runHook(h, "agent/message-window", nil, &ev)
}

// ToolExposure is like [Host.PreStep], for agent/tool-exposure.
func (h *Host) ToolExposure(ev sdk.ToolExposure) (*sdk.ToolExposure, error) {
	h.t.Helper()
	return runHook(h, "agent/tool-exposure", nil, &ev)
}

// StepContinuation is like [Host.PreStep], for agent/step-continuation.
func (h *Host) StepContinuation(ev sdk.StepContinuation) (*sdk.StepContinuation, error) {
	h.t.Helper()
	return runHook(h, "agent/step-continuation", nil, &ev)
}
