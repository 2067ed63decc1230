package pipeline

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A mode holds the steps in which a real call and a speculative one differ.
type mode interface {
	logRequest(*Call, journal.ToolRequested)
	// authorize applies the policy, and returns a result only if the call is refused.
	authorize(context.Context, *Call, policy.Request) (policy.Decision, *sdk.Result)
	// logIntent returns a result only if the call may not start after all.
	logIntent(context.Context, *Call) *sdk.Result
	execute(context.Context, *Call) *sdk.Result
	logResult(context.Context, *Call, *sdk.Result)
	hookFailed(*Call, waterfall.Turn)
	// adjustScope and adjustOccasion narrow what the call's tool and its hooks may do.
	adjustScope(*scope)
	adjustOccasion(*waterfall.Occasion)
	// below returns the mode of the calls that are made from one of the call's scopes.
	below(*scope) mode
}

// ordinary is the mode of a call that somebody has really asked for.
type ordinary struct{}

func (ordinary) adjustScope(*scope)                 {}
func (ordinary) adjustOccasion(*waterfall.Occasion) {}
func (ordinary) below(*scope) mode                  { return ordinary{} }

func (ordinary) hookFailed(c *Call, turn waterfall.Turn) { c.pipeline.Failures.HookFailed(turn) }

func (ordinary) logRequest(c *Call, e journal.ToolRequested) { c.pipeline.Journal.Append(e) }

func (ordinary) authorize(ctx context.Context, c *Call, req policy.Request) (policy.Decision, *sdk.Result) {
	if _, lists := c.tool.executor.(findExecutor); lists {
		return policy.Decision{Action: composition.Allow}, nil
	}
	decision := c.pipeline.Policy.Decide(ctx, req)
	if decision.Action == composition.Deny {
		return decision, c.deny(DeniedByPolicy, decision.Reason)
	}
	return decision, nil
}

// logIntent waits until the intent of a call with effects is on disk. After a crash, that entry is the only
// sign that the call may have happened.
func (ordinary) logIntent(ctx context.Context, c *Call) *sdk.Result {
	t, log := c.tool, c.pipeline.Journal
	log.Append(journal.ToolStarted{CallID: c.req.ID, Package: t.Package, ReadOnly: t.ReadOnly, Idempotent: t.Idempotent})
	if t.ReadOnly {
		return nil
	}
	if err := log.Sync(ctx); err != nil {
		return c.notLogged(ctx, err)
	}
	if c.from != nil {
		c.from.call.AddEffect(wire.MethodToolsCall + " " + c.req.Name)
	}
	return nil
}

func (ordinary) execute(ctx context.Context, c *Call) *sdk.Result {
	// A script has effects only through its calls and its saved state, which move the clock themselves.
	if !c.tool.ReadOnly && !c.tool.Script {
		c.pipeline.Effects.tick()
		defer c.pipeline.Effects.tick()
	}
	return c.invoke(ctx)
}

// logResult stores the result of a call with effects before the caller gets it. If storing fails, the caller
// still gets the result, since it would otherwise repeat the call. The journal keeps trying.
func (ordinary) logResult(ctx context.Context, c *Call, res *sdk.Result) {
	c.pipeline.Journal.Append(c.completion(res))
	if c.progress < started || c.tool.ReadOnly {
		return
	}
	if err := c.pipeline.Journal.Flush(context.WithoutCancel(ctx)); err != nil {
		c.pipeline.Logger.Error("a call's result is not stored yet", "call", c.req.ID, "error", err)
	}
}
