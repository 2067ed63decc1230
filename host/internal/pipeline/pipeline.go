// Package pipeline is the one path from a request for a tool to its result:
//
//	admission → repair → validation → policy → tools/pre-execute → ask → log the intent → execute →
//	tools/post-execute → log the result
//
// The arguments are parsed once. Policy, hooks, the approver and the tool all see the same bytes.
package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A Pipeline serves the calls of one run. Set its fields before the first call; it is then safe for
// concurrent use.
type Pipeline struct {
	Hooks map[manifest.Event][]*waterfall.Hook
	// Decide applies the policy.
	Decide func(tool string, args schema.Value) policy.Decision
	// Allows reports whether the policy allows a call outright, as a speculative one needs.
	Allows func(tool string, args schema.Value) bool
	// Effects is shared by all the runs of a host.
	Effects *EffectClock
	// Approve asks a person about a call. With none, a call that needs approval is denied.
	Approve func(ctx context.Context, call sdk.Call, reason string) (bool, error)
	// OnHookFailure is told of each hook's turn that fails.
	OnHookFailure func(waterfall.Step)
	// Observe, if set, is told of every call.
	Observe Observer
	// Model is the run's model and its budget, for the loop and for bindings alike.
	Model     *llm.Client
	Journal   *journal.Writer
	Vault     *secret.Vault
	Logger    hclog.Logger
	Isolation binding.Isolation
	// IDPrefix, if set, stands for the run in the ids that calls are given. A resumed run needs a new one.
	IDPrefix string

	calls atomic.Uint64
}

// A Request is a call from outside any other call.
type Request struct {
	// Call gets an id if it has none.
	sdk.Call
	Origin *wire.Origin
	// View holds the tools that the caller may call.
	View *View
	// Repeats says that the call has started once before, and never answered.
	Repeats bool
	// Claim, if set, is offered the read-only calls that this call's tool makes.
	Claim Claim
	// LeaveOpen, if set, is asked once the tool has run. True keeps the result out of the log, as a crash would.
	LeaveOpen func() bool
}

// A call is a request on its way through the stages.
type call struct {
	*Pipeline
	Request
	from *scope // the tool or hook that made the call, or nil
	by   string // its package

	tool   *Tool
	budget *binding.Budget
	sent   *wire.ToolCall // once the arguments are valid
	denier string         // the stage that denied it, if one did

	guessed bool // a shadow asked for it
	raw     *Raw // of a guessed call, once it has started
}

// Call takes one call through every stage. Whatever goes wrong, the answer is a result.
func (p *Pipeline) Call(ctx context.Context, req Request) *sdk.Result {
	return (&call{Pipeline: p, Request: req}).run(ctx)
}

// An Observer is told that a call begins, and returns the function to tell of its end. tool is nil if
// no tool has the name that was asked for. deniedBy is admission, policy, hook, user or empty.
type Observer func(tool *Tool, nested, speculative bool) (done func(res *sdk.Result, deniedBy string))

func (c *call) run(ctx context.Context) *sdk.Result {
	if c.Observe == nil {
		return c.runStages(ctx)
	}
	var tool *Tool
	for v := c.View; tool == nil && v != nil; v = v.wider { // it may be out of the caller's reach
		tool = v.Tool(c.Name)
	}
	done := c.Observe(tool, c.from != nil, c.Origin.GetSpeculative())
	res := c.runStages(ctx)
	done(res, c.denier)
	return res
}

func (c *call) runStages(ctx context.Context) *sdk.Result {
	if err := c.Journal.Ready(ctx); err != nil {
		return c.unlogged(ctx, err)
	}
	if c.ID == "" {
		c.ID = "call_" + cmp.Or(c.IDPrefix, c.Origin.GetRun()) + "_" + strconv.FormatUint(c.calls.Add(1), 10)
	}
	args, invalid := parseArguments(c.Arguments)
	c.logRequest(args, invalid == nil)

	res := c.admit()
	if res == nil {
		res = c.prepare(ctx, args, invalid)
	}
	started := res == nil
	if started {
		if res = c.execute(ctx); c.LeaveOpen != nil && c.LeaveOpen() {
			return res
		}
	} else if c.Repeats { // a refusal would say that nothing has happened
		res = OutcomeUnknown(c.Name, fmt.Errorf("the host was stopped, and then %s", res.Content), nil)
	}
	if !started { // a refusal may quote the cause that a caller gave for leaving
		maskResult(res, c.Vault.With())
	}
	c.logResult(ctx, res, started && !c.tool.ReadOnly)
	c.storeIfLarge(ctx, res)
	return res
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

// prepare returns nil if the call may now start, and otherwise the result that it gets instead.
func (c *call) prepare(ctx context.Context, args schema.Value, invalid error) (refusal *sdk.Result) {
	args, repairs, invalid := c.checkArguments(args, invalid)
	if len(repairs) > 0 {
		c.Journal.Append(journal.ArgumentRepaired{CallID: c.ID, Repairs: repairs})
	}
	if invalid != nil {
		return sdk.ErrorResult(sdk.KindRecoverable, "invalid arguments for %s: %v", c.Name, invalid)
	}
	refusal = c.refuseMask(args)
	if refusal != nil {
		return refusal
	}
	c.sent = &wire.ToolCall{Id: c.ID, Name: c.Name, Arguments: args.JSON()}
	args = c.tool.inEffect(args)

	var decision policy.Decision
	if c.Origin.GetSpeculative() {
		if refusal := c.prepareSpeculative(args); refusal != nil {
			return refusal
		}
	} else if decision = c.Decide(c.Name, args); decision.Action == composition.Deny {
		return c.deny("policy", decision.Reason)
	}
	defer func() {
		if refusal != nil {
			decision.Refund()
		}
	}()
	v, err := preExecute.Run(ctx, c.Hooks[preExecute.Name], c.occasion(preExecute.Name), verdict{ReadOnly: c.tool.ReadOnly})
	if v.Denied {
		refusal = c.deny(v.by, v.Reason)
		c.denier = "hook" // and not its package, whose id may be any word
		return refusal
	} else if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return stopped(err, c.Name+" did not run")
	}
	if decision.Action == composition.Ask {
		if refusal := c.ask(ctx, decision.Reason); refusal != nil {
			return refusal
		}
		// A person may take any time to answer, and the policy may have changed meanwhile.
		decision.Refund()
		if decision = c.Decide(c.Name, args); decision.Action == composition.Deny {
			return c.deny("policy", decision.Reason)
		}
	}
	return c.logIntent(ctx)
}

func (c *call) ask(ctx context.Context, reason string) *sdk.Result {
	if c.Approve == nil {
		return c.deny("policy", reason+", and there is nobody to ask")
	}
	defer lifetime.Pause(ctx)()
	c.Journal.Append(journal.PermissionRequested{CallID: c.ID, Reason: reason})
	// A copy, or the approver could edit what it approves.
	approved, err := c.Approve(ctx, sdk.Call{ID: c.ID, Name: c.Name, Arguments: bytes.Clone(c.sent.GetArguments())}, reason)
	c.Journal.Append(journal.PermissionResolved{CallID: c.ID, Approved: approved && err == nil})
	switch {
	case ctx.Err() != nil:
		return stopped(context.Cause(ctx), c.Name+" did not run")
	case err != nil:
		return c.deny("policy", fmt.Sprintf("%s, and asking failed: %v", reason, err))
	case !approved:
		return c.deny("user", "the person who was asked declined")
	}
	return nil
}

func (c *call) deny(by, reason string) *sdk.Result {
	c.denier, reason = by, c.Vault.Mask(reason)
	c.Journal.Append(journal.ToolDenied{CallID: c.ID, By: by, Reason: reason})
	return sdk.ErrorResult(sdk.KindDenied, "%s was denied by %s: %s", c.Name, by, reason)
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
