package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// This file holds the pipeline's side of speculation, which package speculate explains. A shadow runs the
// part of a script that the model has written so far. Each call that the shadow asks for is a Guess, and
// running a guess leaves a Raw result. When the real script makes the same call, it can claim that result
// in place of executing the tool. An ordinary call runs none of this code.

// A Claimer offers a script the results that were obtained ahead of it.
type Claimer interface {
	// Claim returns a result that stands for executing call, or nil. The result must come from
	// [Raw.Redeem] with budget.
	Claim(ctx context.Context, call sdk.Call, budget *binding.Budget) *sdk.Result
}

// CallScript is [Pipeline.Call] for a script whose read-only calls are first offered to claimer.
func (p *Pipeline) CallScript(ctx context.Context, req Request, claimer Claimer) *sdk.Result {
	return (&Call{pipeline: p, req: req, mode: realScript{claimer: claimer}}).run(ctx)
}

// realScript is the mode of a script that shadows have run ahead of.
type realScript struct {
	ordinary
	claimer Claimer
}

func (m realScript) below(s *scope) mode {
	if s.hook != nil {
		return ordinary{}
	}
	return claiming{claimer: m.claimer}
}

// claiming is the mode of the calls of a realScript. A claim replaces the execution and no other step.
type claiming struct {
	ordinary
	claimer Claimer
}

func (m claiming) execute(ctx context.Context, c *Call) *sdk.Result {
	if c.tool.ReadOnly && !c.tool.Script {
		res := m.claimer.Claim(ctx, c.req.Call, c.budget)
		if res != nil {
			maskResult(res, c.toolMasker()) // The vault may have learnt more secrets since the result was kept.
			return res
		}
	}
	return m.ordinary.execute(ctx, c)
}

// A Guesser answers the calls of a shadow.
type Guesser interface {
	// Answer returns the result that the shadow gets, or nil to stop the shadow.
	Answer(context.Context, Guess) *sdk.Result
}

// Shadow has the script tool run the partial script in req, and hands the script's calls to guesser. It
// reports false, and runs nothing, unless the policy allows the script outright. The shadow is not logged.
func (p *Pipeline) Shadow(ctx context.Context, req Request, guesser Guesser) bool {
	args, err := parseArguments(req.Arguments)
	req.Caller.Speculative = true
	if err != nil || !p.Policy.Allows(ctx, policy.Request{Caller: req.Caller, Tool: req.Name, Args: args}) {
		return false
	}
	c := &Call{pipeline: p, req: req, mode: ahead{}, tool: req.View.Tool(req.Name)}
	c.budget = &binding.Budget{Limit: c.tool.SubRequests}
	ctx, s := c.enter(ctx, nil)
	s.call.Run = shadowScope{s, guesser}
	// The shadow's own result is of no use. Only the calls that it makes matter.
	_, _ = c.tool.executor.Execute(ctx, &wire.ToolCall{Origin: req.Caller.Origin(), Name: req.Name, Arguments: args.JSON()})
	return true
}

type shadowScope struct {
	*scope
	guesser Guesser
}

func (shadowScope) Log(journal.Data) {}

func (s shadowScope) CallTool(ctx context.Context, _ string, patterns []string, name string, arguments []byte) *sdk.Result {
	req := s.request(patterns, name, arguments)
	return s.guesser.Answer(ctx, Guess{Call: req.Call, Tool: req.View.Tool(name), shadow: s.owner, req: req})
}

// A Guess is a call that a shadow has asked for. It can still be run after the shadow has ended.
type Guess struct {
	sdk.Call
	// Tool is nil if the script cannot reach a tool of that name.
	Tool *Tool

	shadow *Call
	req    Request
}

// Run makes the call, and spends its sub-requests from budget. seen is the result as the hooks left it, or
// nil if the call was stopped on its way. raw is nil if the tool did not run.
func (g Guess) Run(ctx context.Context, budget *binding.Budget) (seen *sdk.Result, raw *Raw) {
	from := &scope{owner: g.shadow}
	from.call.ReadOnly, from.call.Budget = true, &binding.Budget{Limit: budget.Limit, Outer: budget}
	m := &guessed{}
	seen = (&Call{pipeline: g.shadow.pipeline, req: g.req, mode: m, from: from}).run(ctx)
	if m.raw == nil || seen.IsError && seen.ErrorKind != sdk.KindRecoverable {
		seen = nil
	}
	return seen, m.raw
}

// A Raw is the result of a guess before any hook has seen it. It is never logged.
type Raw struct {
	CallID string
	Began  time.Time
	Took   time.Duration

	result *sdk.Result
	trace  binding.Trace
	spent  int // The number of sub-requests that the tool used.
}

// Size returns about how many bytes the result holds.
func (r *Raw) Size() int { return sizeOf(r.result) }

// Redeem returns the result if all that the call read is unchanged, and charges budget as running the call
// would. Otherwise it says why the result cannot be used. Call it at most once.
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

// guessed is the mode of a [Guess]. It is the mode ahead, and it also keeps the raw result.
type guessed struct {
	ahead
	raw *Raw
}

func (m *guessed) execute(ctx context.Context, c *Call) *sdk.Result {
	m.raw = &Raw{CallID: c.req.ID, Began: time.Now()}
	m.trace = &m.raw.trace
	byHooks := c.budget.Spent() // A claim runs the hooks again, so it must not be charged for these too.
	res := c.invoke(ctx)
	kept := *res
	kept.Attachments = slices.Clone(res.Attachments)
	m.raw.result, m.raw.spent, m.raw.Took = &kept, c.budget.Spent()-byHooks, time.Since(m.raw.Began)
	return res
}

// ahead is the mode of every speculative call. It differs from the ordinary mode in three ways:
//
//   - The policy must allow the call outright, so it asks nobody and takes no rate quota.
//   - The tool and the hooks may have no effects, and any hook that fails stops the call.
//   - The call is logged under kinds of its own, without its result.
type ahead struct {
	// trace is that of the guess whose tool has made this call. A claim does not repeat the calls below a
	// guess, so the trace must vouch for their checks too. It is nil until a guess is executing.
	trace *binding.Trace
}

var (
	errRefusedBelow = errors.New("a call that it made could not be made ahead of time")
	errHookBelow    = errors.New("a hook has yet to see, for real, a call that it made")
)

func (ahead) logIntent(context.Context, *Call) *sdk.Result     { return nil }
func (ahead) execute(ctx context.Context, c *Call) *sdk.Result { return c.invoke(ctx) }
func (ahead) hookFailed(*Call, waterfall.Turn)                 {}
func (ahead) adjustOccasion(on *waterfall.Occasion)            { on.Trial = true }
func (ahead) below(s *scope) mode                              { return ahead{trace: s.call.Trace} }

func (m ahead) adjustScope(s *scope) {
	s.call.ReadOnly = true
	if s.hook == nil {
		s.call.Trace = m.trace
	}
}

func (m ahead) authorize(ctx context.Context, c *Call, req policy.Request) (_ policy.Decision, refusal *sdk.Result) {
	p := c.pipeline
	stillAllowed := func(ctx context.Context) error {
		if !p.Policy.Allows(ctx, req) {
			return errRefusedBelow
		}
		return nil
	}
	m.trace.Require(stillAllowed)
	if stillAllowed(ctx) != nil {
		m.trace.Spoil(errRefusedBelow)
		return policy.Decision{}, c.deny(DeniedByPolicy, "a speculative call needs to be allowed with no question and no rate")
	}
	if c.tool.Opaque {
		m.trace.Spoil(errRefusedBelow)
		return policy.Decision{}, c.deny(DeniedByAdmission, "the host cannot see what it reads, or refuse its effects")
	}
	// The post-execute hooks are examined now as well, since a result that cannot pass them is of no use.
	for _, h := range slices.Concat(p.Hooks[preExecute.Name], p.Hooks[postExecute.Name]) {
		if !h.Sees(req.Tool) || h == c.from.hook {
			continue
		}
		m.trace.Spoil(errHookBelow)
		if h.Tunnels {
			return policy.Decision{}, c.deny(DeniedByAdmission, "the hook of package "+h.Package+" has a tcp grant, on which effects cannot be refused")
		}
	}
	return policy.Decision{}, nil
}

func (ahead) logRequest(c *Call, e journal.ToolRequested) {
	const maxArguments = 4 << 10
	arguments := text.Cut(string(e.Arguments)+e.RawArguments, maxArguments)
	c.pipeline.Journal.Append(journal.SpeculationStarted{CallID: e.CallID, ParentID: e.ParentID, Tool: e.Tool, Arguments: arguments})
}

func (ahead) logResult(_ context.Context, c *Call, res *sdk.Result) {
	c.pipeline.Journal.Append(journal.SpeculationEnded{CallID: c.req.ID, ErrorKind: string(res.ErrorKind)})
}
