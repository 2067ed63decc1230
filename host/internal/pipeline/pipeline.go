// Package pipeline is the one path from a request for a tool to its result:
//
//	admission → repair → validation → policy → tools/pre-execute → ask → execute → tools/post-execute
//
// The arguments are parsed once. Policy, hooks, the approver and the tool all see the same bytes.
package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/deadline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A Pipeline serves the calls of one run. Set its fields before the first call; it is then safe for
// concurrent use.
type Pipeline struct {
	Tools     *Toolset
	Policy    *policy.Policy
	Pre, Post []*waterfall.Hook
	Caller    Caller
	// Approve asks a person about a call. With none, a call that needs approval is denied.
	Approve func(ctx context.Context, call sdk.Call, reason string) (bool, error)
	// Observe is told of each hook's turn.
	Observe func(waterfall.Step)
}

// Call takes one call through every stage. Whatever goes wrong, the answer is a result.
func (p *Pipeline) Call(ctx context.Context, origin *wire.Origin, call sdk.Call) *sdk.Result {
	tool, refusal := p.Tools.admit(p.Caller, call.Name)
	if refusal != nil {
		return refusal
	}
	args, err := tool.arguments(call.Arguments)
	if err != nil {
		return sdk.ErrorResult(sdk.KindRecoverable, "invalid arguments for %s: %v", call.Name, err)
	}
	on := waterfall.Occasion{
		Origin:  origin,
		Call:    &wire.ToolCall{Id: call.ID, Name: call.Name, Arguments: args.JSON()},
		Observe: p.Observe,
	}
	if refusal := p.authorize(ctx, on, args); refusal != nil {
		return refusal
	}
	res, answered := tool.execute(ctx, on)
	if !answered && ctx.Err() != nil {
		return res // the host's own words, and nobody waits for hooks to see them
	}
	return p.review(ctx, on, res)
}

// arguments returns raw as the tool will get it: parsed strictly, repaired and valid.
func (t *Tool) arguments(raw []byte) (schema.Value, error) {
	if len(raw) > wire.MaxMessage {
		return schema.Value{}, fmt.Errorf("%d bytes are over the limit of %d MiB", len(raw), wire.MaxMessage>>20)
	}
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = []byte("{}")
	}
	args, err := schema.Parse(raw)
	if err != nil {
		return args, err
	}
	if args, _, err = t.input.Repair(args); err != nil {
		return args, err
	}
	return args, t.input.Validate(args)
}

// authorize returns nil if policy, the hooks and, where policy says so, a person let the call run.
func (p *Pipeline) authorize(ctx context.Context, on waterfall.Occasion, args schema.Value) (refusal *sdk.Result) {
	name := on.Call.GetName()
	decision := p.Policy.Decide(name, args)
	if decision.Action == composition.Deny {
		return denied(name, "policy", decision.Reason)
	}
	defer func() {
		if refusal != nil {
			decision.Refund()
		}
	}()

	v, err := preExecute.Run(ctx, p.Pre, on, verdict{})
	switch {
	case v.Denied:
		return denied(name, v.by, v.Reason)
	case err != nil:
		return stopped(err, name+" did not run")
	case ctx.Err() != nil:
		return stopped(context.Cause(ctx), name+" did not run")
	case decision.Action == composition.Ask:
		return p.ask(ctx, on.Call, decision.Reason)
	}
	return nil
}

func (p *Pipeline) ask(ctx context.Context, call *wire.ToolCall, reason string) *sdk.Result {
	name := call.GetName()
	if p.Approve == nil {
		return denied(name, "policy", reason+", and there is nobody to ask")
	}
	defer deadline.Pause(ctx)()
	approved, err := p.Approve(ctx, callOf(call), reason)
	switch {
	case ctx.Err() != nil:
		return stopped(context.Cause(ctx), name+" did not run")
	case err != nil:
		return denied(name, "policy", fmt.Sprintf("%s, and asking failed: %v", reason, err))
	case !approved:
		return denied(name, "the user", "they declined it")
	}
	return nil
}

// review returns what the post-execute hooks leave of res. If they cannot finish, nothing of it.
func (p *Pipeline) review(ctx context.Context, on waterfall.Occasion, res *sdk.Result) *sdk.Result {
	out, err := postExecute.Run(ctx, p.Post, on, outcome{Result: res})
	if err != nil {
		return stopped(err, on.Call.GetName()+" was run, but its result is withheld")
	}
	return out.Result
}

func denied(tool, by, reason string) *sdk.Result {
	return sdk.ErrorResult(sdk.KindDenied, "%s was denied by %s: %s", tool, by, reason)
}

// stopped is the result of a call that a blocking hook's failure or the caller's leaving cut short.
func stopped(err error, consequence string) *sdk.Result {
	kind := sdk.KindInterrupt
	if _, ok := errors.AsType[*waterfall.BlockedError](err); ok {
		kind = sdk.KindHookFailed
	} else if errors.Is(err, context.DeadlineExceeded) {
		kind = sdk.KindTimeout
	}
	return sdk.ErrorResult(kind, "%s: %v", consequence, err)
}

// callOf returns a copy for code outside the pipeline, which could otherwise edit what was approved.
func callOf(c *wire.ToolCall) sdk.Call {
	return sdk.Call{ID: c.GetId(), Name: c.GetName(), Arguments: bytes.Clone(c.GetArguments())}
}
