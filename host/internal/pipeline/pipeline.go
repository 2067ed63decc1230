// Package pipeline is the one path from a request for a tool to its result.
//
// # The problem
//
// Calls come from a model, an MCP client, a script, a plugin, a hook or a schedule. Neither the caller nor
// the tool is trusted, and the host may be killed at any moment. If each kind of caller had a path of its
// own, one of the paths would sooner or later miss a check.
//
// # Invariants
//
//   - Whatever goes wrong, the caller gets a result. Its error kind says whether the tool may have run.
//   - The arguments are parsed once. Hooks, the approver and the tool all see the same bytes.
//   - A tool with effects starts only once its intent is on disk, so a crash cannot hide an effect.
//   - Nothing that a tool says reaches the caller or the log before it has been masked and has passed the
//     tools/post-execute hooks. If the hooks cannot finish, the result is withheld.
//   - A call that a tool or a hook makes takes this same path, with a [View] narrowed from its maker's.
//     So no chain of calls reaches a tool that the first caller could not call.
//   - A call that is refused uses none of a rule's rate.
//
// # Steps
//
// [Pipeline.Call] takes a call through three stages, which can also be called one at a time:
//
//  1. [Call.Check], in check.go, logs the request, finds the tool in the caller's view, and repairs and
//     validates the arguments. It then asks the [Policy], the tools/pre-execute hooks and, if a rule says
//     so, a person. Last, it logs the intent.
//  2. [Call.Execute], in execute.go, hands the call to the tool's [Executor]. While the tool runs, its
//     requests for bindings and for other tools come back through a scope, in scope.go.
//  3. [Call.Finish], in finish.go, passes the result through the tools/post-execute hooks, and logs it.
//
// A few steps differ for calls that are made ahead of a script. Those steps are the methods of [mode], and
// speculative.go holds every mode but the ordinary one. That file also has [Pipeline.Shadow], which runs an
// unfinished script outside the stages. Such a script can reach tools only through calls that do pass them.
package pipeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

// A Policy decides which calls may go ahead.
type Policy interface {
	// Decide allows or denies a call, or says that a person must be asked. It may take rate quota.
	Decide(context.Context, policy.Request) policy.Decision
	// Allows reports whether the call may go ahead with no question and no rate. It takes no quota.
	Allows(context.Context, policy.Request) bool
	// Forbids reports whether every call to the named tool is denied, whatever its arguments.
	Forbids(ctx context.Context, by caller.Caller, tool string) bool
}

// A FailureLog keeps the failures of hooks for the operator.
type FailureLog interface {
	HookFailed(waterfall.Turn)
}

// Config is the part of a pipeline that a run shares with all of its sub-agents.
type Config struct {
	Hooks    map[manifest.Event][]*waterfall.Hook
	Policy   Policy
	Listing  composition.Listing
	Failures FailureLog
	// LeftOut names the packages whose tools are missing because they could not start.
	LeftOut []string
	// Approver is nil if there is nobody to ask.
	Approver Approver
	// Responder names, for the log, whoever gives the Approver's answers and the Answer.
	Responder journal.Responder
	Questions QuestionStore
	// Answer, unless it is nil, decides the run's first question that is not about a nested call.
	Answer *Answer
	// Effects is shared by all the runs of a host.
	Effects *EffectClock
	Vault   *secret.Vault
	Logger  hclog.Logger
	Trace   Trace
}

// A Pipeline serves the calls of one run. Set its fields before the first call. It is then safe for
// concurrent use.
type Pipeline struct {
	Config
	// Model is the run's model and token budget, which the agent's loop and the model binding both use.
	Model   *llm.Client
	Journal *journal.Writer
	// Standing belongs to the same session as Journal.
	Standing *Standing
	// IDPrefix starts the ids that the pipeline gives to calls. No other pipeline of the session may have it.
	IDPrefix string

	calls atomic.Uint64
}

// Fork returns the pipeline of a sub-agent, which has a log of its own and a token budget inside p's.
func (p *Pipeline) Fork(ctx context.Context, log *journal.Writer, idPrefix string) *Pipeline {
	client := *p.Model
	client.Meter = &llm.Meter{Outer: p.Model.Meter}
	return &Pipeline{Config: p.Config, Model: &client, Journal: log, Standing: p.Standing.child(ctx, log), IDPrefix: idPrefix}
}

// A Request asks for one tool call.
type Request struct {
	// Call is given an id if it has none.
	sdk.Call
	Caller caller.Caller
	// View holds the tools that the caller may call.
	View *View
	// Repeats reports that this call had started once before, when the host was stopped.
	Repeats bool
	// LeaveOpen, if set, is asked once the tool has run. If it reports true, the result is kept out of the
	// log, so that a resumed run finds the call unfinished.
	LeaveOpen func() bool
}

// A Call is a request on its way through the stages. Its methods are for one goroutine at a time.
type Call struct {
	pipeline *Pipeline
	req      Request
	mode     mode
	from     *scope // The tool or hook that made the call. It is nil for an outermost call.
	by       string // The id of the package that made the call, if one did.

	progress progress
	began    time.Time // Set only if a Trace follows the call.
	tool     *Tool
	budget   *binding.Budget
	sent     *wire.ToolCall // The call as hooks see it, once its arguments are valid.
	deniedBy Denier
}

// progress says how far a call has come, which decides what [Call.Finish] does with its result.
type progress int

const (
	unlogged  progress = iota // The log could not take the request.
	requested                 // The request is logged, and the call has not passed its checks.
	started                   // The call has passed its checks, and its intent is logged.
	abandoned                 // The caller left before the tool answered.
)

// Call takes a request through all three stages.
func (p *Pipeline) Call(ctx context.Context, req Request) *sdk.Result { return p.NewCall(req).run(ctx) }

// NewCall returns a call for the caller to take through the stages. It must begin with [Call.Check] and end
// with [Call.Finish]. A caller that runs the tool by itself leaves out [Call.Execute].
func (p *Pipeline) NewCall(req Request) *Call { return &Call{pipeline: p, req: req, mode: ordinary{}} }

func (c *Call) run(ctx context.Context) *sdk.Result {
	res := c.Check(ctx)
	if res == nil {
		res = c.Execute(ctx)
	}
	return c.Finish(ctx, res)
}

// stopped returns the result of a call that was cut short by a blocking hook's failure, by a deadline or by
// the caller's leaving.
func stopped(err error, consequence string) *sdk.Result {
	kind := sdk.KindInterrupt
	if _, ok := errors.AsType[*waterfall.BlockedError](err); ok {
		kind = sdk.KindHookFailed
	} else if errors.Is(err, context.DeadlineExceeded) {
		kind = sdk.KindTimeout
	}
	return sdk.ErrorResult(kind, "%s: %v", consequence, err)
}
