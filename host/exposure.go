package host

import (
	"context"
	"encoding/json"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// An Exposure is a run's tools as its agent/tool-exposure hooks left them. It does not change, and is
// safe for concurrent use.
type Exposure struct {
	run   *Run
	view  *pipeline.View
	shown []sdk.Tool // the view's tools as reworded, or nil if there are no hooks
}

// Expose asks the agent/tool-exposure hooks which tools to show, for a caller that has an agent loop of
// its own. The run's Tools and Call stay as they are. It fails if a blocking hook does, or if ctx or
// the run ends.
func (r *Run) Expose(ctx context.Context) (*Exposure, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	view := r.gen.undrifted(r.view)
	if len(r.pipeline.Hooks[manifest.EventToolExposure]) == 0 {
		return &Exposure{run: r, view: view}, nil
	}
	shown, hidden, err := r.pipeline.Expose(ctx, r.origin, view)
	if err != nil {
		return nil, err
	}
	return &Exposure{run: r, view: view.Hiding(hidden), shown: shown}, nil
}

// Tools is like [Run.Tools], less the hidden tools and with the hooks' wording.
func (e *Exposure) Tools() []Tool {
	if e.shown == nil {
		return withPackages(e.view.Listed(), e.view)
	}
	return withPackages(e.shown, e.view)
}

// Call is like [Run.Call], but a hidden tool is denied, to the call and to any that it makes.
func (e *Exposure) Call(ctx context.Context, name string, args json.RawMessage) (*sdk.Result, error) {
	ctx, leave, err := e.run.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return e.run.pipeline.Call(ctx, pipeline.Request{Call: sdk.Call{Name: name, Arguments: args}, Origin: e.run.origin, View: e.view}), nil
}
