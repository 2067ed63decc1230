package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	hostrun "github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/internal/speculate"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

// A run is one process's part in answering a prompt. It keeps no progress of its own: it looks at the
// session's state, does what comes next, and logs that, which updates the state. Starting and resuming are
// therefore the same loop. Package history describes the states.
type run struct {
	// The embedded View holds the tools that may be called now: allTools without those that milestones still lock.
	hostrun.Frame
	allTools *pipeline.View
	session  *Session
	id       string

	depth    int           // depth is 0 for a top-level run, 1 for its sub-agents, and so on.
	slots    chan struct{} // slots holds a value for each sub-agent that is running, and so limits their number.
	children children
	// speculation starts the current step's calls while the reply streams. It is nil when speculation is off.
	speculation *speculate.Step
	// speculatedCall is the id of the step's call to run a script, if speculation began that script's tool calls
	// while the reply was streaming. Otherwise it is "".
	speculatedCall string

	// unmasked holds, by id, the originals of the current step's calls that were logged with a secret masked.
	unmasked map[string]model.Call
}

func newRun(frame hostrun.Frame, s *Session) *run {
	return &run{Frame: frame, allTools: frame.View, session: s, slots: make(chan struct{}, maxAtOnce)}
}

// An endError is returned by any part of a step that ends the run on purpose, with the reason to record.
type endError struct {
	reason Reason
	detail string
}

func (e *endError) Error() string { return e.detail }

// A logError says that the session's log cannot be written. It stops a run without recording an end, so the
// run can be resumed.
type logError struct{ cause error }

func (e logError) Error() string { return e.cause.Error() }
func (e logError) Unwrap() error { return e.cause }

func end(reason Reason, format string, args ...any) error {
	return &endError{reason, fmt.Sprintf(format, args...)}
}

// begin starts a run on the host's current generation of packages, calls use with it, and then releases it.
func (s *Session) begin(ctx context.Context, use func(context.Context, *run) (*Outcome, error)) (*Outcome, error) {
	hostRun, err := s.host.Begin(ctx, &host.RunOptions{
		Session: s.session, Tools: s.opts.Tools, Approve: s.opts.Approve, Responder: s.opts.Responder, Client: s.opts.Client,
	})
	if err != nil {
		return nil, err
	}
	// hostRun.Close can only fail to flush a session that hostRun opened itself. Here it borrows the agent's
	// session, so the error is ignored.
	defer hostRun.Close()
	frame := (*hostrun.Run)(hostRun).Frame()
	frame.View, err = withSpawnTool(frame.View, frame.Agent.Subagents)
	if err != nil {
		return nil, err
	}
	r := newRun(frame, s)
	provider, err := r.Pipeline.Model.Provider()
	if err != nil {
		return nil, err
	}
	if limiter, ok := provider.(model.ToolLimiter); ok {
		r.Pipeline.Listing.Limit = limiter.MaxTools()
	}
	ctx, leave, err := r.Run.Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return use(ctx, r)
}

// execute logs the start or the resumption of the run, and takes the run to its end.
func (r *run) execute(ctx context.Context, start journal.RunStarted) (*Outcome, error) {
	s := r.session
	ctx = context.WithValue(ctx, runKey{}, r)
	r.id = cmp.Or(start.RunID, r.Caller.Run)
	start.RunID, start.Generation = r.id, r.Caller.Generation
	start.Provider, start.Model = r.Agent.Model.Provider, r.Agent.Model.Name
	s.log.Append(start)
	r.Pipeline.Model.OnDiscard = func(u model.Usage) { s.log.Append(journal.LLMCompleted{Purpose: "discarded", Usage: u}) }
	if err := s.log.Sync(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	state := s.snapshot()
	// Calls made by tools and hooks that still have no result belong to an earlier process. Nothing waits for them
	// any longer, so they are logged as failed.
	r.abandon(state.Nested, "the host was stopped")
	soFar := state.Run
	r.Pipeline.Model.Meter.Reset(r.Agent.TokenBudget, soFar.Tokens)
	ctx, stop := withTimeLeft(ctx, r.Agent.Timeout-soFar.Elapsed)
	defer stop()
	return r.finish(ctx, r.loop(ctx))
}

func withTimeLeft(ctx context.Context, left time.Duration) (context.Context, func()) {
	if left > 0 {
		return lifetime.WithDeadline(ctx, left)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	// No time is left, so the context is cancelled at once. A timer of zero would let a tool call start first.
	cancel(&lifetime.ExceededError{})
	return ctx, func() {}
}

// loop does whatever the session's state calls for next, until the run ends. It returns the error that ended
// the run.
func (r *run) loop(ctx context.Context) error {
	defer r.endSpeculation()
	for {
		err := r.session.log.Ready(context.WithoutCancel(ctx))
		if err != nil {
			return logError{err}
		}
		if err := r.endOrphans(ctx); err != nil {
			return err
		}
		state := r.session.snapshot()
		r.View = r.Run.Generation().WithoutChangedTools(r.unlocked(state.Progress))
		switch {
		case state.Step.Malformed && state.Phase != history.Between:
			r.abandon(state.Step.Calls, "its step could not be read back from the log")
			r.rollBack(malformedReplay, "its log cannot be read back. Any calls that it made may have had effects: check before repeating them")
		case state.Phase == history.Between:
			err = r.beginStep(ctx, state)
		case state.Phase == history.Asking:
			err = r.ask(ctx, state)
		case state.Phase == history.Calling:
			r.makeCalls(ctx, state)
		default:
			r.endSpeculation()
			err = r.endStep(ctx, state)
		}
		if err != nil {
			return err
		}
	}
}

// callerAt returns the identity (session, run and step) under which a step's hooks and tools are called. A resumed
// run keeps the run id that it began with.
func (r *run) callerAt(step int) caller.Caller {
	c := r.Caller
	c.Run, c.Step = r.id, step
	return c
}

// maxInputs bounds the total bytes of the user messages that begin a step. It leaves room for the host's notes
// beside the longest prompt, and fits in one log event even if JSON escapes every byte.
const maxInputs = history.MaxInput + 1<<20

func (r *run) beginStep(ctx context.Context, state history.State, more ...string) error {
	if err := r.checkBudgets(ctx); err != nil {
		return err
	}
	if state.Run.Steps >= r.Agent.MaxSteps {
		setting := "agent.maxSteps"
		if name := r.session.agent; name != "" {
			setting = "agent.subagents." + name + ".maxSteps"
		}
		return end(MaxSteps, "the run has used all of its steps (%s is %d)", setting, r.Agent.MaxSteps)
	}
	step := state.Run.Steps + 1
	entry, err := pipeline.Raise(ctx, r.Pipeline, waterfall.PreStep, r.callerAt(step), r.View, sdk.PreStep{Inputs: append(state.Inputs(), more...)})
	if entry.Rejected {
		return end(Blocked, "%s", entry.Reason)
	} else if err != nil {
		return err
	}
	inputs := withoutBlanks(entry.Inputs)
	if n := len(state.Messages); len(inputs) == 0 && (n == 0 || state.Messages[n-1].Role == sdk.RoleAssistant) {
		// A model answers only a user's message or a tool's result, so the conversation must end with one.
		inputs = []string{"Continue."}
	}
	if size := len(strings.Join(inputs, "")); size > maxInputs {
		return fmt.Errorf("the step's inputs have %d bytes after agent/pre-step, and the limit is %d MiB", size, maxInputs>>20)
	}
	for i, input := range inputs {
		inputs[i] = r.Pipeline.Vault.Mask(input)
	}
	r.session.log.Append(journal.CheckpointTaken{Step: step, Inputs: inputs})
	return nil
}

func (r *run) checkBudgets(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return r.Pipeline.Model.Meter.Check()
}

// endStep decides what follows a step whose calls have all ended: a rollback, the check of a milestone,
// another step, or the end of the run. The agent/step-continuation hooks have the last word on another step.
func (r *run) endStep(ctx context.Context, state history.State) error {
	step := state.Step
	if reason, why := r.rollbackFor(step.Calls); reason != "" {
		r.rollBack(reason, why)
		return nil
	}
	if err := context.Cause(ctx); err != nil && len(step.Calls) > 0 {
		return err
	}
	if step.Stop == model.StopRefusal {
		return r.endRefused(state)
	}

	if step.UnlocksDue {
		r.logUnlocks(state.Progress.Passed)
	}
	pending := r.pending(state.Progress)
	if len(pending) > 0 && !step.Checked {
		missing := r.gatherEvidence(pending[0], state.Progress)
		if len(step.Calls) == 0 && step.Stop != model.StopMaxTokens && state.Run.Empty == 0 {
			// checkPhase logs whether the milestone phase passed, and the run's loop then calls endStep again.
			return r.checkPhase(ctx, state, pending, missing)
		}
	} else if len(pending) > 0 {
		if err := r.outOfAttempts(pending[0], state.Progress); err != nil {
			return err
		}
	}

	next, err := continuation(state)
	if err != nil {
		return err
	}
	next, err = pipeline.Raise(ctx, r.Pipeline, waterfall.StepContinuation, r.callerAt(state.Run.Steps), r.View, next)
	switch {
	case err != nil:
		return err
	case !next.Continue && len(pending) > 0:
		return end(Blocked, "a hook stopped the run before the phase %s had passed", pending[0].ID)
	case !next.Continue:
		return end(Completed, "")
	}
	return r.beginStep(ctx, r.session.snapshot(), withoutBlanks([]string{next.Message})...)
}

// continuation returns what would follow a step if no hook had a say.
func continuation(state history.State) (next sdk.StepContinuation, err error) {
	step := state.Step
	next = sdk.StepContinuation{Continue: true, Text: step.Text}
	for _, c := range step.Calls {
		next.Tools = append(next.Tools, c.Name)
	}
	switch {
	case len(step.Calls) > 0, step.Checked && len(state.Notes) > 0:
	case state.Run.Empty > 0:
		next.Message, err = nudge(state)
	case step.Stop == model.StopMaxTokens:
		next.Message = "Your reply reached the output limit. Go on from where it was cut off."
	default:
		next.Continue = false
	}
	return next, err
}

// finish logs the run's end and returns its outcome. The end is on disk before the caller learns of it.
func (r *run) finish(ctx context.Context, cause error) (*Outcome, error) {
	if failure, ok := errors.AsType[logError](cause); ok {
		return nil, failure.cause
	}
	state := r.session.snapshot()
	reason, detail := r.explain(ctx, cause)
	terminal := journal.RunTerminal{
		RunID: r.id, Reason: string(reason), Error: r.Pipeline.Vault.Mask(detail),
		// The text is masked again, because joining two replies may have put a secret together from its
		// halves.
		Text:  r.Pipeline.Vault.Mask(state.Run.Text),
		Steps: state.Run.Steps, TotalTokens: state.Run.Tokens,
	}
	// A prompt that the model or its API refused in the first step is withdrawn from the conversation. If it
	// stayed, every later prompt would be refused along with it.
	rejection, ok := errors.AsType[*model.Error](cause)
	terminal.Withdrawn = state.Run.Steps == 1 &&
		(state.Step.Stop == model.StopRefusal || ok && rejection.Kind != model.Transient && state.Phase == history.Asking)
	r.session.log.Append(terminal)
	if err := r.session.log.Sync(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	return r.session.outcome(*r.session.snapshot().Run.End), nil
}

func (r *run) explain(ctx context.Context, cause error) (Reason, string) {
	if e, ok := errors.AsType[*endError](cause); ok {
		return e.reason, e.detail
	}
	if _, ok := errors.AsType[*waterfall.BlockedError](cause); ok {
		return Blocked, cause.Error()
	}
	_, overran := errors.AsType[*lifetime.ExceededError](cause)
	switch {
	case errors.Is(cause, llm.ErrBudget):
		return TokenBudget, cause.Error() + " (agent.tokenBudget)"
	case ctx.Err() == nil, errors.Is(cause, host.ErrSuperseded):
		return Failed, cause.Error()
	case overran:
		return Timeout, fmt.Sprintf("the run is out of time (agent.timeout is %v)", r.Agent.Timeout)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Timeout, "the run is out of time (its caller's deadline has passed)"
	}
	// Any other cancellation counts as the user's, whatever cause the caller gave it.
	return UserAbort, "the run was interrupted"
}
