package js

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/sdk"
)

// hooks has, for each event, the function that adds its hook to a plugin.
var hooks = map[string]func(*sdk.Plugin, hook){
	"agent/pre-step":          func(p *sdk.Plugin, h hook) { p.OnPreStep(plainHook[sdk.PreStep](h)) },
	"system-prompt/assemble":  func(p *sdk.Plugin, h hook) { p.OnSystemPrompt(plainHook[sdk.SystemPrompt](h)) },
	"agent/message-window":    func(p *sdk.Plugin, h hook) { p.OnMessageWindow(h.messageWindow) },
	"agent/tool-exposure":     func(p *sdk.Plugin, h hook) { p.OnToolExposure(plainHook[sdk.ToolExposure](h)) },
	"tools/pre-execute":       func(p *sdk.Plugin, h hook) { p.OnPreExecute(h.preExecute) },
	"tools/post-execute":      func(p *sdk.Plugin, h hook) { p.OnPostExecute(h.postExecute) },
	"agent/step-continuation": func(p *sdk.Plugin, h hook) { p.OnStepContinuation(plainHook[sdk.StepContinuation](h)) },
}

type hook struct {
	pkg   *jsPackage
	event string
}

// edit runs the hook on a copy of ev, and replaces ev only if the hook changed the copy. So data that JavaScript
// cannot hold exactly, such as invalid UTF-8, survives a hook that only reads the event.
func edit[Event any](ctx context.Context, h hook, call *sdk.Call, ev *Event) error {
	data, err := h.pkg.enter(ctx, "hook", request{Name: h.event, Value: ev, Call: call})
	if err != nil || data == nil {
		return h.pkg.report(err)
	}
	var edited Event
	if err := decode(data, &edited); err != nil {
		return fmt.Errorf("the event, as the hook left it: %w", err)
	}
	*ev = edited
	return nil
}

func plainHook[Event any](h hook) func(context.Context, *Event) error {
	return func(ctx context.Context, ev *Event) error { return edit(ctx, h, nil, ev) }
}

func (h hook) preExecute(ctx context.Context, ev *sdk.PreExecute) error {
	call := ev.Call
	err := edit(ctx, h, &call, ev)
	ev.Call = call
	return err
}

func (h hook) postExecute(ctx context.Context, ev *sdk.PostExecute) error {
	value := struct {
		Result *sdk.Result `json:"result"`
	}{&ev.Result}
	if err := edit(ctx, h, &ev.Call, &value); err != nil {
		return err
	}
	if value.Result == nil {
		return fmt.Errorf("the %s hook left no result", h.event)
	}
	ev.Result = *value.Result
	return nil
}

// messageWindow runs the hook, then restores the exact text of the calls' arguments that it did not edit,
// because JavaScript rounds long fractions and reorders keys.
func (h hook) messageWindow(ctx context.Context, ev *sdk.MessageWindow) error {
	originals := map[string]json.RawMessage{}
	for _, m := range ev.Messages {
		for _, c := range m.Calls {
			originals[c.ID] = c.Arguments
		}
	}
	if err := edit(ctx, h, nil, ev); err != nil {
		return err
	}
	for _, m := range ev.Messages {
		for i, c := range m.Calls {
			if sameInJavaScript(originals[c.ID], c.Arguments) {
				m.Calls[i].Arguments = originals[c.ID]
			}
		}
	}
	return nil
}

func sameInJavaScript(a, b json.RawMessage) bool {
	if string(a) == string(b) {
		return true
	}
	// The engine keeps integers exact and holds other numbers as float64, so the comparison does the same.
	x, y := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return x.Canonicalize(exact) == nil && y.Canonicalize(exact) == nil && bytes.Equal(x, y)
}
