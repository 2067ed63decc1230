package sdk

import (
	"context"
	"slices"
)

// PreStep is the event before each step of an agent's run. A hook may edit the inputs or reject the
// step, which ends the run as blocked. It may not lift an earlier hook's rejection.
type PreStep struct {
	// Inputs are about to join the history as the user's messages: the prompt in a run's first step,
	// and in later ones whatever the host has to tell the model, which is often nothing.
	Inputs   []string `json:"inputs"`
	Rejected bool     `json:"rejected"`
	Reason   string   `json:"reason,omitempty"`
}

// Reject refuses the step and tells the user why. The first rejection stands.
func (ev *PreStep) Reject(reason string) {
	if !ev.Rejected {
		ev.Rejected, ev.Reason = true, reason
	}
}

// SystemPrompt is the event in which a step's system prompt is put together. A hook may add, edit, drop and reorder
// sections, whose names must differ. The prompt that the composition file gives is the section named "system".
type SystemPrompt struct {
	Sections []Section `json:"sections"`
}

// A Section is a named part of the system prompt. The model sees only its text.
type Section struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Set replaces the text of a section, or adds the section at the end.
func (ev *SystemPrompt) Set(name, text string) {
	if i := slices.IndexFunc(ev.Sections, func(s Section) bool { return s.Name == name }); i >= 0 {
		ev.Sections[i].Text = text
		return
	}
	ev.Sections = append(ev.Sections, Section{Name: name, Text: text})
}

// MessageWindow is the event in which the messages of one request to the model are chosen. A hook may add, edit and
// drop messages, but must keep each tool call together with the message that holds the tool's result. The session's
// history and its log stay as they are.
//
// The hook sees the attachments of tool results, such as images, without their bytes. The host puts the bytes back
// for the model if the hook leaves a message's ID and its number of attachments unchanged. Otherwise that message
// is sent with no attachments.
type MessageWindow struct {
	Messages []Message `json:"messages"`
}

// ToolExposure is the event in which the tools to show the model are chosen. A hook may hide tools,
// which then cannot be called, and reword descriptions. It may not add a tool.
type ToolExposure struct {
	Tools []ExposedTool `json:"tools"`
}

// An ExposedTool is a tool in a [ToolExposure]. Only its description can be changed.
type ExposedTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"readOnly,omitempty"`
}

// Hide removes the tools that hide returns true for.
func (ev *ToolExposure) Hide(hide func(ExposedTool) bool) {
	ev.Tools = slices.DeleteFunc(ev.Tools, hide)
}

// StepContinuation is the event after each step of an agent's run. By default the run goes on if the model called
// tools, and otherwise stops. A hook may decide either way, within the run's limits on steps, tokens and time.
type StepContinuation struct {
	Continue bool `json:"continue"`
	// Message becomes an input of the next step, if the run continues.
	Message string `json:"message,omitempty"`
	// Text is what the model said in this step, and Tools are the names of what it called. Changing
	// them has no effect.
	Text  string   `json:"text,omitempty"`
	Tools []string `json:"tools,omitempty"`
}

// OnPreStep sets the plugin's agent/pre-step hook. Its errors and panics are handled as for [Plugin.OnPreExecute].
func (p *Plugin) OnPreStep(hook func(context.Context, *PreStep) error) {
	addHook(p, "agent/pre-step", hook, nil)
}

// OnSystemPrompt sets the plugin's system-prompt/assemble hook.
func (p *Plugin) OnSystemPrompt(hook func(context.Context, *SystemPrompt) error) {
	addHook(p, "system-prompt/assemble", hook, nil)
}

// OnMessageWindow sets the plugin's agent/message-window hook.
func (p *Plugin) OnMessageWindow(hook func(context.Context, *MessageWindow) error) {
	addHook(p, "agent/message-window", hook, nil)
}

// OnToolExposure sets the plugin's agent/tool-exposure hook, which also applies to MCP clients.
func (p *Plugin) OnToolExposure(hook func(context.Context, *ToolExposure) error) {
	addHook(p, "agent/tool-exposure", hook, nil)
}

// OnStepContinuation sets the plugin's agent/step-continuation hook.
func (p *Plugin) OnStepContinuation(hook func(context.Context, *StepContinuation) error) {
	addHook(p, "agent/step-continuation", hook, nil)
}
