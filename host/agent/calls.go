package agent

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

const maxSideBySide = 16

var errCutOff = errors.New("the host was stopped")

// makeCalls makes the step's next tool call, together with the calls after it that may run at the same time.
// It returns nothing, because the results reach the session's state through the log.
func (r *run) makeCalls(ctx context.Context, state history.State) {
	step := state.Step
	if step.Stop == model.StopRefusal {
		r.abandon(step.Calls, "the reply that asked for it ended in a refusal")
		return
	}
	if reason, _ := r.rollbackFor(step.Calls); reason != "" {
		r.abandon(step.Calls, "an earlier call of its step had failed")
		return
	}

	view, by := r.View.Hiding(step.Hidden), r.callerAt(state.Run.Steps)
	// Read-only calls may run together, and so may calls that spawn sub-agents. A read does not run beside a
	// sub-agent, which might be writing.
	together := func(a, b history.Call) bool {
		x, y := r.Pipeline.Resolve(view, a.Name), r.Pipeline.Resolve(view, b.Name)
		return x != nil && y != nil && (x.ReadOnly && y.ReadOnly || isSpawn(x) && isSpawn(y))
	}
	open := slices.DeleteFunc(step.Calls, func(c history.Call) bool { return c.Result != nil })
	n := 1
	for n < len(open) && together(open[0], open[n]) {
		n++
	}

	var group errgroup.Group
	group.SetLimit(maxSideBySide)
	for _, c := range open[:n] {
		group.Go(func() error {
			written, known := r.asWritten(c)
			if res := resultWithoutRunning(c, r.Pipeline.Resolve(view, c.Name), known); res != nil {
				r.answer(c, res)
				return nil
			}
			call := sdk.Call{ID: c.ID, Name: written.Name, Arguments: []byte(written.Arguments)}
			repeats := c.Started != nil && !c.Started.ReadOnly
			isLeftOpen := func() bool { return r.children.isLeftOpen(c.ID) }
			req := pipeline.Request{Call: call, Repeats: repeats, Caller: by, View: view, LeaveOpen: isLeftOpen}
			var res *sdk.Result
			if c.ID == r.speculatedCall {
				res = r.speculation.CallScript(ctx, req)
			} else {
				res = r.Pipeline.Call(ctx, req)
			}
			if !isLeftOpen() {
				// The pipeline normally logs the tool's result. It does not if too many events were waiting to be
				// stored, and then r.answer logs the result here.
				r.answer(c, res)
			}
			return nil
		})
	}
	_ = group.Wait() // Wait returns no error, since a failed call is logged as an error result.
}

// resultWithoutRunning returns the result for a call that must not run, or must not run again, and nil for a
// call that may run. known is false if the call held a secret and only its masked copy is left.
func resultWithoutRunning(c history.Call, tool *pipeline.Tool, known bool) *sdk.Result {
	if c.CutOff {
		return sdk.ErrorResult(sdk.KindRecoverable, "%.80s did not run: the reply reached the output limit within its arguments. Send less at a time.", c.Name)
	}
	if c.Refused != "" {
		return sdk.ErrorResult(sdk.KindRecoverable, "The call did not run, because the model's server refused it (%s). Write it again to match the tool's schema.", c.Refused)
	}
	// A call that had started is repeated only if its tool was read-only or idempotent then, and still is.
	if was := c.Started; was != nil && (!was.ReadOnly && !was.Idempotent || tool == nil || !tool.ReadOnly && !tool.Idempotent) {
		return pipeline.OutcomeUnknown(c.Name, errCutOff, c.Effects)
	}
	switch {
	case known:
		return nil
	case c.Started != nil && !c.Started.ReadOnly:
		return pipeline.OutcomeUnknown(c.Name, errCutOff, c.Effects)
	}
	return sdk.ErrorResult(sdk.KindRecoverable, "%.80s did not run: %v, and the call held a secret, which the log does not keep.", c.Name, errCutOff)
}

// abandon logs an error result for each of the calls that has no result yet. A call that may have had effects
// gets the kind outcome_unknown.
func (r *run) abandon(calls []history.Call, why string) {
	for _, c := range calls {
		switch {
		case c.Result != nil:
		case c.Started != nil && !c.Started.ReadOnly:
			r.answer(c, pipeline.OutcomeUnknown(c.Name, errCutOff, c.Effects))
		default:
			r.answer(c, sdk.ErrorResult(sdk.KindRecoverable, "%.80s was not run to its end: %s", c.Name, why))
		}
	}
}

// answer logs a call's result, unless the log already has one. It first logs the call's request, if that is
// missing.
func (r *run) answer(c history.Call, res *sdk.Result) {
	r.session.mu.Lock()
	open, requested := r.session.state.Open(c.ID)
	r.session.mu.Unlock()
	if !open {
		return
	}
	if !requested {
		mask := r.Pipeline.Vault.Mask
		r.session.log.Append(journal.ToolRequested{CallID: c.ID, Tool: text.Cut(mask(c.Name), 256), RawArguments: mask(c.Arguments), Generation: r.Caller.Generation})
	}
	r.session.log.Append(journal.ToolCompleted{CallID: c.ID, Result: res})
}
