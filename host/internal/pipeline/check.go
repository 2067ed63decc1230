package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// maxDepth stops tools and hooks that call each other for ever, however large their budget.
const maxDepth = 8

// Check is the first stage. It returns nil if the tool may now run, and otherwise the result that the call
// gets instead.
func (c *Call) Check(ctx context.Context) (refusal *sdk.Result) {
	c.traceStart()
	if err := c.pipeline.Journal.Ready(ctx); err != nil {
		return c.notLogged(ctx, err)
	}
	if c.req.ID == "" {
		c.req.ID = "call_" + c.pipeline.IDPrefix + "_" + strconv.FormatUint(c.pipeline.calls.Add(1), 10)
	}
	args, invalid := parseArguments(c.req.Arguments)
	c.mode.logRequest(c, c.request(args, invalid == nil))
	c.progress = requested

	refusal = c.admit()
	if refusal == nil {
		args, refusal = c.validate(args, invalid)
	}
	if refusal == nil {
		refusal = c.permit(ctx, args)
	}
	if refusal == nil {
		c.progress = started
	}
	return refusal
}

func parseArguments(raw []byte) (schema.Value, error) {
	if len(raw) > wire.MaxMessage {
		return schema.Value{}, fmt.Errorf("%d bytes are over the limit of %d MiB", len(raw), wire.MaxMessage>>20)
	}
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = []byte("{}")
	}
	return schema.Parse(raw)
}

// refuseUnknown answers a call to a tool that does not exist, with the likely reasons.
func (c *Call) refuseUnknown() *sdk.Result {
	hint := suggest.Hint(c.req.Name, c.req.View.names())
	if leftOut := c.pipeline.LeftOut; len(leftOut) > 0 {
		hint += " (it may belong to a package that could not start: " + strings.Join(leftOut, ", ") + "; frockhost doctor says why)"
	}
	return sdk.ErrorResult(sdk.KindRecoverable, "there is no tool named %.80q%s", c.callerMasker().Mask(c.req.Name), hint)
}

// admit finds the call's tool and its budget of sub-requests. It refuses a tool that is out of the caller's reach.
func (c *Call) admit() (refusal *sdk.Result) {
	view, name := c.req.View, c.req.Name
	c.tool = view.Tool(name)
	if c.from == nil {
		c.tool = c.pipeline.Resolve(view, name)
	}
	if c.tool == nil && c.from == nil && c.pipeline.ListingOf(view).Reserves(name) {
		return c.refuseEnvelope()
	} else if c.tool == nil {
		if known, why := view.lookBeyond(name); known != nil {
			return c.deny(DeniedByAdmission, why)
		}
		return c.refuseUnknown()
	}
	switch {
	case c.from == nil:
		c.budget = &binding.Budget{Limit: c.tool.SubRequests}
	case c.from.depth+1 >= maxDepth:
		return c.deny(DeniedByAdmission, fmt.Sprintf("calls are nested %d deep; tools or hooks may be calling each other", maxDepth))
	case c.from.call.ReadOnly && !c.tool.ReadOnly:
		return c.deny(DeniedByAdmission, "it has effects, and its caller is read-only")
	default:
		c.budget = c.from.call.Budget
	}
	return nil
}

// validate repairs the arguments and checks them against the tool's schema. invalid is the error of parsing them.
func (c *Call) validate(args schema.Value, invalid error) (_ schema.Value, refusal *sdk.Result) {
	args, repairs, invalid := c.fitArguments(args, invalid)
	if len(repairs) > 0 {
		c.pipeline.Journal.Append(journal.ArgumentRepaired{CallID: c.req.ID, Repairs: repairs})
	}
	if invalid != nil {
		return args, sdk.ErrorResult(sdk.KindRecoverable, "invalid arguments for %s: %v", c.req.Name, invalid)
	}
	c.sent = &wire.ToolCall{Id: c.req.ID, Name: c.req.Name, Arguments: args.JSON()}
	return args, c.refuseMask(args)
}

// permit asks the policy, the hooks and perhaps a person, and then logs the call's intent.
func (c *Call) permit(ctx context.Context, args schema.Value) (refusal *sdk.Result) {
	judged := policy.Request{Caller: c.req.Caller, Tool: c.req.Name, Args: c.tool.withServerDefaults(args)}
	decision, refusal := c.mode.authorize(ctx, c, judged)
	defer func() {
		if refusal != nil {
			decision.Refund()
		}
	}()
	if refusal == nil {
		refusal = c.askHooks(ctx)
	}
	if refusal == nil && decision.Action == composition.Ask {
		refusal = c.askPerson(ctx, decision.Reason)
		if refusal == nil {
			// A person may take any time to answer, so the policy may have changed, and is asked again.
			decision.Refund()
			decision, refusal = c.mode.authorize(ctx, c, judged)
		}
	}
	if refusal != nil {
		return refusal
	}
	return c.mode.logIntent(ctx, c)
}

func (c *Call) askHooks(ctx context.Context) (refusal *sdk.Result) {
	v, err := raise(ctx, c, preExecute, verdict{ReadOnly: c.tool.ReadOnly})
	if v.Denied {
		return c.denyAs(DeniedByHook, v.by, v.Reason)
	}
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return stopped(err, c.req.Name+" did not run")
	}
	return nil
}

// askPerson has a person approve the call. If the person was shown an edit, and the file has changed meanwhile, the
// approval was of something else, so the person is asked again.
func (c *Call) askPerson(ctx context.Context, reason string) (refusal *sdk.Result) {
	const tries = 3
	for range tries {
		pending := &Pending{call: c}
		refusal = c.askOnce(ctx, pending, reason)
		if refusal != nil || !pending.outdated(ctx) {
			return refusal
		} else if ctx.Err() != nil {
			return stopped(context.Cause(ctx), c.req.Name+" did not run")
		}
		reason = "the file changed before your last answer could be acted on"
	}
	return c.deny(DeniedByPolicy, fmt.Sprintf("it needs approval, and the file changed each of the %d times that the edit was shown", tries))
}

func (c *Call) askOnce(ctx context.Context, pending *Pending, reason string) (refusal *sdk.Result) {
	// The approver gets a copy of the arguments, so that it cannot edit what it approves.
	call := sdk.Call{ID: c.req.ID, Name: c.req.Name, Arguments: bytes.Clone(c.sent.GetArguments())}
	approved, err := c.pipeline.Ask(ctx, Question{Caller: c.req.Caller, Call: call, Reason: reason, Pending: pending})
	switch {
	case errors.Is(err, ErrNobodyToAsk):
		return c.deny(DeniedByPolicy, fmt.Sprintf("%s, and %v", reason, err))
	case ctx.Err() != nil:
		return stopped(context.Cause(ctx), c.req.Name+" did not run")
	case err != nil:
		return c.deny(DeniedByPolicy, fmt.Sprintf("%s, and %v", reason, err))
	case !approved:
		return c.deny(DeniedByUser, "the person who was asked declined")
	}
	return nil
}

func (c *Call) deny(stage Denier, reason string) *sdk.Result {
	return c.denyAs(stage, string(stage), reason)
}

// denyAs logs a denial and returns its result. by is the name under which the caller hears of the stage.
func (c *Call) denyAs(stage Denier, by, reason string) *sdk.Result {
	c.deniedBy, reason = stage, c.pipeline.Vault.Mask(reason)
	c.pipeline.Journal.Append(journal.ToolDenied{CallID: c.req.ID, By: by, Reason: reason})
	return sdk.ErrorResult(sdk.KindDenied, "%s was denied by %s: %s", c.req.Name, by, reason)
}
