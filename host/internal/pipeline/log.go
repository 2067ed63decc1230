package pipeline

import (
	"context"
	"slices"

	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// maxLogged keeps an event within the store's limit even if JSON escapes every byte.
const maxLogged = 4 << 20

func (c *call) logRequest(args schema.Value, parsed bool) {
	m := c.callerMasker()
	e := journal.ToolRequested{CallID: c.ID, By: c.by, Tool: text.Cut(m.Mask(c.Name), 256)}
	if c.from != nil {
		e.ParentID = c.from.call.ID
	} else {
		e.Generation = c.Origin.GetGeneration()
	}
	if parsed && !m.Holds(args.JSON()) {
		e.Arguments = args.JSON()
	} else {
		e.RawArguments = text.Cut(m.Mask(string(c.Arguments)), maxLogged)
	}
	if c.Origin.GetSpeculative() {
		c.logSpeculative(e)
		return
	}
	c.Journal.Append(e)
}

// logIntent returns nil once the call may start. One with effects needs its intent on disk first:
// after a crash, that is all that says it may have happened.
func (c *call) logIntent(ctx context.Context) *sdk.Result {
	if c.Origin.GetSpeculative() {
		return nil
	}
	t := c.tool
	c.Journal.Append(journal.ToolStarted{CallID: c.ID, Package: t.Package, ReadOnly: t.ReadOnly, Idempotent: t.Idempotent})
	if t.ReadOnly {
		return nil
	}
	if err := c.Journal.Sync(ctx); err != nil {
		return c.unlogged(ctx, err)
	}
	if c.from != nil {
		c.from.call.AddEffect(wire.MethodToolsCall + " " + c.Name)
	}
	return nil
}

func (c *call) unlogged(ctx context.Context, err error) *sdk.Result {
	if ctx.Err() != nil {
		return stopped(context.Cause(ctx), c.Name+" did not run")
	}
	return sdk.ErrorResult(sdk.KindProviderFailure, "%.80s did not run, because it could not be logged: %v", c.Name, err)
}

// logResult logs what the hooks left. The result of a call with effects is stored before its caller
// has it. If that fails the caller has it all the same, or it would repeat the call; the journal
// keeps trying.
func (c *call) logResult(ctx context.Context, res *sdk.Result, hadEffects bool) {
	if c.Origin.GetSpeculative() {
		c.Journal.Append(journal.SpeculationEnded{CallID: c.ID, ErrorKind: string(res.ErrorKind)})
		return
	}
	e := journal.ToolCompleted{CallID: c.ID, Result: res}
	if c.madeByRedactor() {
		e.Result = &sdk.Result{Content: "[not logged: the hook that made this call has not seen its result]", IsError: res.IsError, ErrorKind: res.ErrorKind}
	} else if sizeOf(res) > maxLogged {
		content := text.Cut(res.Content, maxLogged)
		e.Truncated = true
		e.Result = &sdk.Result{Content: content, IsError: res.IsError, ErrorKind: res.ErrorKind, IsJSON: res.IsJSON && content == res.Content}
	}
	c.Journal.Append(e)
	if !hadEffects {
		return
	}
	if err := c.Journal.Flush(context.WithoutCancel(ctx)); err != nil {
		c.Logger.Error("a call's result is not stored yet", "call", c.ID, "error", err)
	}
}

// madeByRedactor reports whether the call comes from a tools/post-execute hook that would have seen its
// result, but for the rule that a hook skips its own calls.
func (c *call) madeByRedactor() bool {
	return c.from != nil && slices.Contains(c.Hooks[postExecute.Name], c.from.hook) && c.from.hook.Sees(c.Name)
}

func sizeOf(res *sdk.Result) int {
	size := len(res.Content)
	for _, a := range res.Attachments {
		size += len(a.Data)
	}
	return size
}

// logHook records a hook's turn. The id is empty for an event that is about no call.
func (c *call) logHook(step waterfall.Step) {
	micros := step.Elapsed.Microseconds()
	if step.Outcome == waterfall.Bypassed {
		c.Logger.Info("a failing hook was bypassed", "package", step.Package, "event", step.Event)
	}
	if step.Outcome != waterfall.Failed {
		c.Journal.Append(journal.HookApplied{
			CallID: c.ID, Package: step.Package, Event: string(step.Event), Outcome: string(step.Outcome), Change: step.Change, Micros: micros,
		})
		return
	}
	step.Message = c.Vault.Mask(step.Message)
	c.Journal.Append(journal.HookFailed{CallID: c.ID, Package: step.Package, Event: string(step.Event), Message: step.Message, Micros: micros})
	if !c.Origin.GetSpeculative() {
		c.OnHookFailure(step)
	}
}
