package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A call is speculative if its origin says so, as then does that of every call below it. It passes the
// same stages as any other, with these differences:
//
//   - Policy must allow it outright, so it asks nobody and takes no rate quota.
//   - Its tool and its hooks are all read-only, and a hook that fails stops it.
//   - It is logged under kinds of its own, with no result.

// A Claim may return a result to stand for the execution of a call that a script makes. Before it does,
// it must have called the result's [Raw.Redeem] with budget.
type Claim func(ctx context.Context, call sdk.Call, budget *binding.Budget) *sdk.Result

// A Guess is a call that a shadow has asked for. It outlives the shadow.
type Guess struct {
	sdk.Call
	// Tool is nil if the script cannot reach one of that name.
	Tool *Tool

	shadow *call
	view   *View
}

// Shadow gives the script tool the part of a script that req holds, and returns when it has finished
// with it. It reports false if policy would not simply let that script run. The shadow's calls go to
// onCall, and a nil result stops it. Nothing is logged.
func (p *Pipeline) Shadow(ctx context.Context, req Request, onCall func(context.Context, Guess) *sdk.Result) bool {
	args, err := parseArguments(req.Arguments)
	if err != nil || !p.Allows(req.Name, args) {
		return false
	}
	req.Origin = proto.CloneOf(req.Origin)
	req.Origin.Speculative = true
	c := &call{Pipeline: p, Request: req, tool: req.View.Tool(req.Name)}
	c.budget = &binding.Budget{Limit: c.tool.SubRequests}
	ctx, s := c.enter(ctx, nil)
	s.call.Run = shadowScope{s, onCall}
	_, _ = c.tool.run(ctx, &wire.ToolCall{Origin: c.Origin, Name: c.Name, Arguments: args.JSON()}) // only its calls matter
	return true
}

type shadowScope struct {
	*scope
	onCall func(context.Context, Guess) *sdk.Result
}

func (shadowScope) Log(journal.Data) {}

func (s shadowScope) CallTool(ctx context.Context, _ string, patterns []string, name string, arguments []byte) *sdk.Result {
	view := s.owner.View.Matching(patterns)
	return s.onCall(ctx, Guess{Call: sdk.Call{Name: name, Arguments: arguments}, Tool: view.Tool(name), shadow: s.owner, view: view})
}

// Run makes the call, and spends its sub-requests from budget. seen is what the hooks left, or nil if
// the call was stopped on its way. raw is nil if the tool did not run.
func (g Guess) Run(ctx context.Context, budget *binding.Budget) (seen *sdk.Result, raw *Raw) {
	from := &scope{owner: g.shadow}
	from.call.ReadOnly, from.call.Budget = true, &binding.Budget{Limit: budget.Limit, Outer: budget}
	c := &call{Pipeline: g.shadow.Pipeline, from: from, guessed: true, Request: Request{Call: g.Call, Origin: g.shadow.nestedOrigin(), View: g.view}}
	if seen = c.run(ctx); c.raw == nil || seen.IsError && seen.ErrorKind != sdk.KindRecoverable {
		seen = nil
	}
	return seen, c.raw
}

// A Raw is a speculative call's result as no hook has seen it. It stays in memory.
type Raw struct {
	CallID string
	Began  time.Time
	Took   time.Duration

	result *sdk.Result
	trace  binding.Trace
	spent  int
}

// Size returns about how many bytes r holds.
func (r *Raw) Size() int { return sizeOf(r.result) }

// Redeem returns the result if all that the call read is unchanged, and charges budget what running it
// would. Otherwise it says why not. Call it at most once.
func (r *Raw) Redeem(ctx context.Context, budget *binding.Budget) (*sdk.Result, error) {
	if r.result.IsError {
		return nil, errors.New("the speculative call failed")
	}
	if err := r.trace.Check(ctx); err != nil {
		return nil, err
	}
	if !budget.Take(r.spent) {
		return nil, errors.New("the script has too few sub-requests left")
	}
	return r.result, nil
}

// obtain is the execute step, and all of the pipeline that a claim replaces.
func (c *call) obtain(ctx context.Context) (res *sdk.Result, answered bool) {
	switch {
	case c.guessed:
		return c.invokeAndKeep(ctx)
	case c.tool.Script: // its calls, and the saving of its state, move the clock themselves
	case !c.tool.ReadOnly:
		c.Effects.tick()
		defer c.Effects.tick()
	case c.from != nil && c.from.hook == nil && c.from.owner.Claim != nil:
		if res := c.from.owner.Claim(ctx, c.Request.Call, c.budget); res != nil {
			maskResult(res, c.toolMasker()) // the vault may have learnt more since
			return res, true
		}
	}
	return c.invoke(ctx)
}

func (c *call) invokeAndKeep(ctx context.Context) (res *sdk.Result, answered bool) {
	c.raw = &Raw{CallID: c.ID, Began: time.Now()}
	before := c.budget.Spent() // by hooks, which a claim runs again
	res, answered = c.invoke(ctx)
	kept := *res
	kept.Attachments = slices.Clone(res.Attachments)
	c.raw.result, c.raw.spent, c.raw.Took = &kept, c.budget.Spent()-before, time.Since(c.raw.Began)
	return res, answered
}

// trace returns the trace that c's tool reads into, or nil.
func (c *call) trace() *binding.Trace {
	if c.raw != nil {
		return &c.raw.trace
	}
	return c.outerTrace()
}

// outerTrace returns the trace of the speculative execution that c is a part of, or nil. A claim does
// not repeat c, so the trace answers for c's stages too.
func (c *call) outerTrace() *binding.Trace {
	if c.from == nil {
		return nil
	}
	return c.from.call.Trace
}

var (
	errRefusedBelow = errors.New("a call that it made could not be made ahead of time")
	errHookBelow    = errors.New("a hook has yet to see, for real, a call that it made")
)

// prepareSpeculative is the policy stage of a speculative call.
func (c *call) prepareSpeculative(args schema.Value) *sdk.Result {
	c.outerTrace().Require(func(context.Context) error {
		if !c.Allows(c.Name, args) {
			return errRefusedBelow
		}
		return nil
	})
	if !c.Allows(c.Name, args) {
		c.outerTrace().Spoil(errRefusedBelow)
		return c.deny("policy", "a speculative call needs to be allowed with no question and no rate")
	}
	if c.tool.Opaque {
		c.outerTrace().Spoil(errRefusedBelow)
		return c.deny("admission", "the host cannot see what it reads, or refuse its effects")
	}
	// Both events are looked at now, since a result that no hook may see is of no use to a shadow.
	for _, h := range slices.Concat(c.Hooks[preExecute.Name], c.Hooks[postExecute.Name]) {
		if !h.Sees(c.Name) || h == c.from.hook {
			continue
		}
		c.outerTrace().Spoil(errHookBelow)
		if h.Tunnels {
			return c.deny("admission", "the hook of package "+h.Package+" has a tcp grant, on which effects cannot be refused")
		}
	}
	return nil
}

// logSpeculative takes the arguments from the request that a real call would have logged.
func (c *call) logSpeculative(e journal.ToolRequested) {
	const maxArguments = 4 << 10
	arguments := text.Cut(string(e.Arguments)+e.RawArguments, maxArguments)
	c.Journal.Append(journal.SpeculationStarted{CallID: e.CallID, ParentID: e.ParentID, Tool: e.Tool, Arguments: arguments})
}
