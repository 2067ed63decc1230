package pipeline

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// Raise passes one of the agent's events through its hooks. The hooks can use their bindings, and can call
// the tools in view.
func Raise[V any](ctx context.Context, p *Pipeline, event waterfall.Event[V], by caller.Caller, view *View, value V) (V, error) {
	return raise(ctx, p.NewCall(Request{Caller: by, View: view}), event, value)
}

// raise passes an event through its hooks on behalf of c, which has no tool if the event is the agent's.
func raise[V any](ctx context.Context, c *Call, event waterfall.Event[V], value V) (V, error) {
	hooks := c.pipeline.Hooks[event.Name]
	if len(hooks) == 0 {
		return value, nil
	}
	on := waterfall.Occasion{Caller: c.req.Caller, Call: c.sent, Supervisor: hookSupervisor{c}}
	if c.from != nil {
		on.Skip = c.from.hook
	}
	c.mode.adjustOccasion(&on)
	return event.Run(ctx, hooks, on, value)
}

// A hookSupervisor gives each hook of a call a scope, and logs the hook's turn.
type hookSupervisor struct{ call *Call }

func (s hookSupervisor) BeginTurn(ctx context.Context, h *waterfall.Hook) context.Context {
	ctx, _ = s.call.enter(ctx, h)
	return ctx
}

func (s hookSupervisor) EndTurn(turn waterfall.Turn) {
	c, p := s.call, s.call.pipeline
	event, micros := string(turn.Event), turn.Elapsed.Microseconds()
	if turn.Outcome == waterfall.Bypassed {
		p.Logger.Info("a failing hook was bypassed", "package", turn.Package, "event", turn.Event)
	}
	if turn.Outcome != waterfall.Failed {
		p.Journal.Append(journal.HookApplied{
			CallID: c.req.ID, Package: turn.Package, Event: event, Outcome: string(turn.Outcome), Change: turn.Change, Micros: micros,
		})
		return
	}
	turn.Message = p.Vault.Mask(turn.Message)
	p.Journal.Append(journal.HookFailed{CallID: c.req.ID, Package: turn.Package, Event: event, Message: turn.Message, Micros: micros})
	c.mode.hookFailed(c, turn)
}

// Expose asks the agent/tool-exposure hooks which tools of view to show. It returns those tools as the hooks
// have worded them, and the names of the others. [Pipeline.List] makes a model's list of the former.
func (p *Pipeline) Expose(ctx context.Context, by caller.Caller, view *View) (shown []sdk.Tool, hidden []string, err error) {
	listed := view.Listable()
	if len(p.Hooks[waterfall.ToolExposure.Name]) == 0 {
		return listed, nil, nil
	}
	all := sdk.ToolExposure{Tools: make([]sdk.ExposedTool, len(listed))}
	for i, t := range listed {
		all.Tools[i] = sdk.ExposedTool{Name: t.Name, Description: t.Description, ReadOnly: t.ReadOnly}
	}
	left, err := Raise(ctx, p, waterfall.ToolExposure, by, view, all)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range listed { // Hooks cannot reorder tools, so one pass pairs the two lists.
		if len(left.Tools) == 0 || left.Tools[0].Name != t.Name {
			hidden = append(hidden, t.Name)
			continue
		}
		t.Description, left.Tools = left.Tools[0].Description, left.Tools[1:]
		shown = append(shown, t)
	}
	return shown, hidden, nil
}
