package agent

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/speculate"
	"github.com/frockhost/frockhost/host/model"
)

// speculate begins speculation for a step, if the composition turns it on: tool calls in a script are started
// while the model is still writing that script. It returns the function to call with each piece of the streamed
// reply, which also passes the piece to onDelta unless that is nil.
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
