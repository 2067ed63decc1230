package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/events"
	"github.com/frockhost/frockhost/host/internal/inner"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/speculate"
	"github.com/frockhost/frockhost/host/internal/waterfall"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A run is one process's part in answering a prompt. It keeps no progress of its own: it looks at the
// session's state, does what comes next, and logs it. Resuming is therefore the same loop.
type run struct {
	inner.Run // its View is all, less what milestones still lock
	all       *pipeline.View
	session   *Session
	id        string

	depth int           // of sub-agents above it
	slots chan struct{} // one for each child that is running
	brood brood
	ahead *speculate.Step // of the step under way, or nil

	// unmasked holds, by id, the calls of the step under way that the log has only with a mask in them.
	unmasked map[string]model.Call
}

func newRun(inside inner.Run, s *Session) *run {
	return &run{Run: inside, all: inside.View, session: s, slots: make(chan struct{}, maxAtOnce)}
}

// An ending is the error by which any part of a step ends the run for a reason of its own.
type ending struct {
	reason Reason
	detail string
}

func (e *ending) Error() string { return e.detail }

// A logError stops a run without ending it: with no log there is no progress, and no end to record.
type logError struct{ cause error }

func (e logError) Error() string { return e.cause.Error() }
func (e logError) Unwrap() error { return e.cause }

func end(reason Reason, format string, args ...any) error {
	return &ending{reason, fmt.Sprintf(format, args...)}
}

func (s *Session) run(ctx context.Context, start journal.RunStarted) (*Outcome, error) {
	return s.begin(ctx, func(ctx context.Context, r *run) (*Outcome, error) { return r.execute(ctx, start) })
}

// begin gives use a run on the current generation.
func (s *Session) begin(ctx context.Context, use func(context.Context, *run) (*Outcome, error)) (*Outcome, error) {
	hostRun, err := s.host.Begin(ctx, &host.RunOptions{Session: s.session, Tools: s.opts.Tools, Approve: s.opts.Approve})
	if err != nil {
		return nil, err
	}
	defer hostRun.Close() // its error is about a session of its own, and it has none
	inside := inner.RunOf(hostRun)
	if inside.View, err = withSpawnTool(inside.View, inside.Agent.Subagents); err != nil {
		return nil, err
	}
	r := newRun(inside, s)
	if _, err := r.Pipeline.Model.Provider(); err != nil {
		return nil, err
	}
	ctx, leave, err := r.Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return use(ctx, r)
}

// execute starts the run, or goes on with it, and takes it to its end.
func (r *run) execute(ctx context.Context, start journal.RunStarted) (*Outcome, error) {
	s := r.session
	ctx = context.WithValue(ctx, runKey{}, r)
	r.id = cmp.Or(start.RunID, r.Origin.GetRun())
	r.Pipeline.IDPrefix = r.Origin.GetRun()
	start.RunID, start.Generation = r.id, r.Origin.GetGeneration()
	start.Provider, start.Model = r.Agent.Model.Provider, r.Agent.Model.Name
	start.Prompt = r.Pipeline.Vault.Mask(start.Prompt)
	s.log.Append(start)
	r.Pipeline.Model.OnDiscard = func(u model.Usage) { s.log.Append(journal.LLMCompleted{Purpose: "discarded", Usage: u}) }
	if err := s.log.Sync(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	state := s.snapshot()
	r.abandon(state.Nested, "the host was stopped") // their callers went with the process that made them
	sofar := state.Run
	r.Pipeline.Model.Meter.Reset(r.Agent.TokenBudget, sofar.Tokens)
	ctx, stop := withTimeLeft(ctx, r.Agent.Timeout-sofar.Elapsed)
	defer stop()
	return r.finish(ctx, r.loop(ctx))
}

func withTimeLeft(ctx context.Context, left time.Duration) (context.Context, func()) {
	if left > 0 {
		return lifetime.WithDeadline(ctx, left)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	cancel(&lifetime.ExceededError{}) // at once, where a timer would let something start first
	return ctx, func() {}
}

// loop returns what ended the run.
func (r *run) loop(ctx context.Context) error {
	defer r.endSpeculation()
	for {
		err := r.session.log.Ready(context.WithoutCancel(ctx))
		if err != nil {
			return logError{err}
		}
		if err := r.tendChildren(ctx); err != nil {
			return err
		}
		state := r.session.snapshot()
		r.View = r.Undrifted(r.unlocked(state.Progress))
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

// origin returns the origin of what happens in a step.
func (r *run) origin(step int) *wire.Origin {
	origin := proto.CloneOf(r.Origin)
	origin.Run, origin.Step = r.id, uint32(step)
	return origin
}

// maxInputs leaves room beside the longest prompt, and fits an event even if JSON escapes every byte.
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
	entry, err := pipeline.Raise(ctx, r.Pipeline, events.PreStep, r.origin(step), r.View, sdk.PreStep{Inputs: append(state.Inputs(), more...)})
	if entry.Rejected {
		return end(Blocked, "%s", entry.Reason)
	} else if err != nil {
		return err
	}
	inputs := withoutBlanks(entry.Inputs)
	if n := len(state.Messages); len(inputs) == 0 && (n == 0 || state.Messages[n-1].Role == sdk.RoleAssistant) {
		inputs = []string{"Continue."} // a model answers only the user or a tool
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

// endStep rolls a step back, or lets the hooks decide whether there is another.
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
		return end(Blocked, "the model refused to answer")
	}

	if step.UnlocksDue {
		r.logUnlocks(state.Progress.Passed)
	}
	pending := r.pending(state.Progress)
	if len(pending) > 0 && !step.Checked {
		missing := r.gatherEvidence(pending[0], state.Progress)
		if len(step.Calls) == 0 && step.Stop != model.StopMaxTokens {
			return r.checkPhase(ctx, state, pending, missing) // and the loop comes back here
		}
	} else if len(pending) > 0 {
		if err := r.outOfAttempts(pending[0], state.Progress); err != nil {
			return err
		}
	}

	next := sdk.StepContinuation{Continue: len(step.Calls) > 0 || step.Checked && len(state.Notes) > 0, Text: step.Text}
	for _, c := range step.Calls {
		next.Tools = append(next.Tools, c.Name)
	}
	if step.Stop == model.StopMaxTokens && !next.Continue {
		next.Continue, next.Message = true, "Your reply reached the output limit. Go on from where it was cut off."
	}
	next, err := pipeline.Raise(ctx, r.Pipeline, events.StepContinuation, r.origin(state.Run.Steps), r.View, next)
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

// finish logs the run's end, which is on disk before anyone is told of it.
func (r *run) finish(ctx context.Context, cause error) (*Outcome, error) {
	if failure, ok := errors.AsType[logError](cause); ok {
		return nil, failure.cause
	}
	state := r.session.snapshot()
	reason, detail := r.explain(ctx, cause)
	terminal := journal.RunTerminal{
		RunID: r.id, Reason: string(reason), Error: r.Pipeline.Vault.Mask(detail),
		Text:  r.Pipeline.Vault.Mask(state.Run.Text), // it may join replies that were cut off within a secret
		Steps: state.Run.Steps, TotalTokens: state.Run.Tokens,
	}
	// A prompt that stayed in the history would be turned away again with every later one.
	rejection, ok := errors.AsType[*model.Error](cause)
	terminal.Withdrawn = state.Run.Steps == 1 &&
		(state.Step.Stop == model.StopRefusal || ok && rejection.Kind == model.Permanent && state.Phase == history.Asking)
	r.session.log.Append(terminal)
	if err := r.session.log.Sync(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	return r.session.outcome(*r.session.snapshot().Run.End), nil
}

func (r *run) explain(ctx context.Context, cause error) (Reason, string) {
	if e, ok := errors.AsType[*ending](cause); ok {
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
	return UserAbort, "the run was interrupted" // whatever cause the caller gave
}
