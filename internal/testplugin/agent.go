package testplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// These constants name the agent's events. [Config.On] says what their hooks do.
const (
	PreStep      = "agent/pre-step"
	SystemPrompt = "system-prompt/assemble"
	Window       = "agent/message-window"
	Exposure     = "agent/tool-exposure"
	Continuation = "agent/step-continuation"
)

// addAgentHook makes a hook that adds its action's string, if there is one, to the event.
func addAgentHook(p *sdk.Plugin, id, event string, config *Config) {
	switch event {
	case PreStep:
		p.OnPreStep(agentHook(event, config, func(ev *sdk.PreStep, s string) { ev.Inputs = append(ev.Inputs, s) }))
	case SystemPrompt:
		p.OnSystemPrompt(agentHook(event, config, func(ev *sdk.SystemPrompt, s string) { ev.Set(id, s) }))
	case Window:
		p.OnMessageWindow(agentHook(event, config, func(ev *sdk.MessageWindow, s string) {
			ev.Messages = append(ev.Messages, sdk.Message{Role: sdk.RoleUser, Text: s})
		}))
	case Exposure:
		p.OnToolExposure(agentHook(event, config, func(ev *sdk.ToolExposure, s string) { ev.Tools[0].Description = s }))
	case Continuation:
		p.OnStepContinuation(agentHook(event, config, func(ev *sdk.StepContinuation, s string) { ev.Continue, ev.Message = true, s }))
	}
}

func agentHook[E any](event string, config *Config, add func(*E, string)) func(context.Context, *E) error {
	return func(ctx context.Context, ev *E) error {
		if config.OnlyStep != 0 && config.OnlyStep != sdk.OriginOf(ctx).Step {
			return nil
		}
		said, err := (&turn{Step: config.On[event], arguments: []byte("{}"), event: ev}).take(ctx)
		if said != "" {
			add(ev, said)
		}
		return err
	}
}

func init() {
	actions["event"] = func(_ context.Context, t *turn) (string, error) {
		event, err := json.Marshal(t.event)
		return string(event), err
	}
	// The action set replaces the hook's event with the JSON in Text.
	actions["set"] = func(_ context.Context, t *turn) (string, error) { return "", t.setEvent(t.Text) }
	// The action substitute replaces text in the event's JSON. The step's Text has the form "OLD=>NEW".
	actions["substitute"] = func(_ context.Context, t *turn) (string, error) {
		event, err := json.Marshal(t.event)
		before, after, _ := strings.Cut(t.Text, "=>")
		return "", errors.Join(err, t.setEvent(strings.ReplaceAll(string(event), before, after)))
	}
	actions["reject"] = edit(func(t *turn) { t.event.(*sdk.PreStep).Reject(t.Text) })
	actions["hide"] = edit(func(t *turn) {
		t.event.(*sdk.ToolExposure).Hide(func(tool sdk.ExposedTool) bool { return tool.Name == t.Text })
	})
	// The action drop removes the messages whose indexes, from 0 to 9, are in Text.
	actions["drop"] = edit(func(t *turn) {
		ev := t.event.(*sdk.MessageWindow)
		for i := min(len(ev.Messages)-1, 9); i >= 0; i-- {
			if strings.Contains(t.Text, fmt.Sprint(i)) {
				ev.Messages = slices.Delete(ev.Messages, i, i+1)
			}
		}
	})
	// The action complete asks the model about Text, for a reply of N tokens at most.
	actions["complete"] = func(ctx context.Context, t *turn) (string, error) {
		c, err := sdk.Complete(ctx, sdk.Prompt{System: "Be brief.", Text: t.Text, MaxTokens: t.N})
		if err != nil {
			return "", classify(err)
		}
		return fmt.Sprintf("%+v", *c), nil
	}
	// The action complete-often asks the model N times.
	actions["complete-often"] = func(ctx context.Context, t *turn) (string, error) {
		for range t.N {
			if _, err := sdk.Complete(ctx, sdk.Prompt{Text: t.Text}); err != nil {
				return "", classify(err)
			}
		}
		return "", nil
	}
}

func (t *turn) setEvent(encoded string) error {
	reflect.ValueOf(t.event).Elem().SetZero()
	return json.Unmarshal([]byte(encoded), t.event)
}

// classify puts the text of ErrUnavailable or ErrDenied before an error that matches it, so that a test can see
// the match in a tool's result.
func classify(err error) error {
	for _, class := range []error{sdk.ErrUnavailable, sdk.ErrDenied} {
		if errors.Is(err, class) {
			return fmt.Errorf("%w: %w", class, err)
		}
	}
	return err
}
