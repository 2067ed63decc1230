package pipeline

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/events"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// Raise passes an event that is about no tool call through its hooks. Their bindings work as a
// tool's do, and the calls that they make reach the tools in view.
func Raise[V any](ctx context.Context, p *Pipeline, event waterfall.Event[V], origin *wire.Origin, view *View, value V) (V, error) {
	if len(p.Hooks[event.Name]) == 0 {
		return value, nil
	}
	c := &call{Pipeline: p, Request: Request{Origin: origin, View: view}}
	return event.Run(ctx, p.Hooks[event.Name], c.occasion(event.Name), value)
}

// Expose asks the agent/tool-exposure hooks which tools of view to show. It returns those as they are
// now worded, and the names of the others.
func (p *Pipeline) Expose(ctx context.Context, origin *wire.Origin, view *View) (shown []sdk.Tool, hidden []string, err error) {
	if len(p.Hooks[events.ToolExposure.Name]) == 0 {
		return view.Listed(), nil, nil
	}
	all := sdk.ToolExposure{Tools: make([]sdk.ExposedTool, len(view.Tools()))}
	for i, t := range view.Tools() {
		all.Tools[i] = sdk.ExposedTool{Name: t.Name, Description: t.Description, ReadOnly: t.ReadOnly}
	}
	left, err := Raise(ctx, p, events.ToolExposure, origin, view, all)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range view.Tools() { // what is left is in the same order
		if len(left.Tools) == 0 || left.Tools[0].Name != t.Name {
			hidden = append(hidden, t.Name)
			continue
		}
		tool := t.Tool
		tool.Description, left.Tools = left.Tools[0].Description, left.Tools[1:]
		shown = append(shown, tool)
	}
	view.addDeclarations(shown)
	return shown, hidden, nil
}

// Hiding returns v less the tools that hooks have hidden.
func (v *View) Hiding(names []string) *View {
	if len(names) == 0 {
		return v
	}
	hidden := make(map[string]bool, len(names))
	for _, name := range names {
		hidden[name] = true
	}
	return v.Narrow("a hook has hidden it", func(t *Tool) bool { return !hidden[t.Name] })
}
