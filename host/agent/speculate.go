package agent

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/speculate"
	"github.com/frockhost/frockhost/host/model"
)

// speculate begins speculation for a step's request, if the composition asks for any. It returns the function
// to call with each delta of the reply, which also passes the delta to onDelta unless that is nil.
func (r *run) speculate(ctx context.Context, step int, hidden []string, onDelta func(model.Delta)) func(model.Delta) {
	r.endSpeculation()
	if len(r.Agent.Speculate) == 0 {
		return onDelta
	}
	r.speculation = speculate.Begin(ctx, speculate.Config{
		Pipeline: r.Pipeline, Caller: r.callerAt(step), View: r.View.Hiding(hidden),
		Tools: r.Agent.Speculate, MaxAge: r.Agent.SpeculationAge,
	})
	return func(d model.Delta) {
		r.speculation.Feed(d)
		if onDelta != nil {
			onDelta(d)
		}
	}
}

func (r *run) endSpeculation() {
	r.speculation.End()
	r.speculation, r.speculatedCall = nil, ""
}
