package agent

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/speculate"
	"github.com/frockhost/frockhost/host/model"
)

// speculate begins the speculation for a request, and returns what takes the reply's deltas and passes
// them on to onDelta, which may be nil.
func (r *run) speculate(ctx context.Context, step int, hidden []string, onDelta func(model.Delta)) func(model.Delta) {
	r.endSpeculation()
	if len(r.Agent.Speculate) == 0 {
		return onDelta
	}
	r.ahead = speculate.Begin(ctx, speculate.Config{
		Pipeline: r.Pipeline, Origin: r.origin(step), View: r.View.Hiding(hidden),
		Tools: r.Agent.Speculate, MaxAge: r.Agent.SpeculationAge,
	})
	return func(d model.Delta) {
		r.ahead.Feed(d)
		if onDelta != nil {
			onDelta(d)
		}
	}
}

func (r *run) endSpeculation() {
	r.ahead.End()
	r.ahead = nil
}
