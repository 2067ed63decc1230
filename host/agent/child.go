package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/suggest"
)

const (
	maxDepth    = 3  // maxDepth is how deep sub-agents may nest below the top-level run.
	maxAtOnce   = 8  // maxAtOnce is how many sub-agents of one run may run together. More wait.
	maxChildren = 64 // maxChildren is how many sub-agents one run may start in all.

	// maxInherited bounds the history that a sub-agent inherits, which must fit in one log event together with
	// its goal.
	maxInherited = 24 << 20
)

// spawn runs a sub-agent to its end, with the parent's generation of packages and no tool beyond view. If the
// log shows that the request's call has already started a sub-agent, spawn resumes that one.
func (r *run) spawn(ctx context.Context, req spawnRequest, view *pipeline.View) (*Outcome, error) {
	spec, err := r.subagent(req)
	if err != nil {
		return nil, err
	}
	if req.readOnly || r.Caller.Isolation.ReadOnly {
		spec.Isolation = composition.IsolationReadOnly
	}
	select {
	case r.slots <- struct{}{}:
		// Each run has its own slots, so a sub-agent never waits for a slot that one of its ancestors holds.
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	known, err := r.registerChild(req, spec, view)
	if err != nil {
		return nil, err
	}
	outcome, err := r.runChild(ctx, known, spec, req.task(), view)
	if failure, ok := errors.AsType[logError](err); ok {
		r.children.leaveOpen(req.callID, failure)
	}
	return outcome, err
}

// runChild opens a sub-agent's session and runs it from wherever its log stops to its end. It records that end
// in the parent's log, unless the error is a logError.
func (r *run) runChild(ctx context.Context, known history.Child, spec composition.Subagent, task Task, view *pipeline.View) (*Outcome, error) {
	// A resumed sub-agent keeps the isolation that it began with, such as a git worktree that holds its work,
	// whatever the composition says now. If the composition now says read_only, it still loses its writing tools.
	began := composition.Isolation(known.Isolation)
	view = narrowFor(spec, began == composition.IsolationReadOnly || spec.Isolation == composition.IsolationReadOnly, view)
	spec.Isolation = began
	// Once the parent's log names a sub-agent, that sub-agent's end must be logged too, so the writes below go
	// ahead even if the run is already cancelled.
	keep := context.WithoutCancel(ctx)
	if err := r.session.log.Sync(keep); err != nil {
		return nil, logError{err}
	}
	child, err := r.session.openChild(keep, known.SessionID, spec.Name)
	if err != nil {
		return nil, logError{err}
	}
	defer r.session.closeChild(child)

	state := child.snapshot()
	if end := known.End; end != nil {
		if state.Run.End == nil || state.Run.End.Reason != end.Reason {
			return nil, fmt.Errorf("the sub-agent %s failed before the host was stopped", known.SessionID)
		}
		outcome := child.outcome(*state.Run.End)
		outcome.Branch, outcome.Kept = end.Branch, end.Kept
		return outcome, nil
	}
	// The tokens that a resumed sub-agent spent before it was cut off are not in the parent's log yet, so they are
	// charged to the run's token budget here.
	r.Pipeline.Model.Meter.Charge(state.Run.Tokens)
	outcome, err := r.executeChild(ctx, child, spec, task, view)
	if _, ok := errors.AsType[logError](err); ok {
		return nil, err
	}
	spent := child.snapshot().Run
	end := journal.AgentFinished{CallID: known.CallID, SessionID: child.ID(), Reason: string(Failed), Steps: spent.Steps, TotalTokens: spent.Tokens}
	if err == nil {
		end.Reason, end.Branch, end.Kept = string(outcome.Reason), outcome.Branch, outcome.Kept
	}
	r.session.log.Append(end)
	return outcome, err
}

func (r *run) subagent(req spawnRequest) (composition.Subagent, error) {
	var names []string
	for _, a := range r.Agent.Subagents {
		if a.Name != req.Agent {
			names = append(names, a.Name)
			continue
		}
		if r.depth >= maxDepth {
			return a, fmt.Errorf("sub-agents are nested %d deep, which is the most; do this task yourself", maxDepth)
		}
		return a, req.task().check("goal")
	}
	return composition.Subagent{}, fmt.Errorf("agent.subagents has no %.80q%s", req.Agent, suggest.Hint(req.Agent, names))
}

// executeChild isolates a sub-agent whose session is open, runs it with the tools of view, and saves its work.
// The error is a logError if the sub-agent is left to be resumed.
func (r *run) executeChild(ctx context.Context, s *Session, spec composition.Subagent, task Task, view *pipeline.View) (*Outcome, error) {
	iso, err := r.isolate(ctx, spec.Isolation, s.ID())
	if err != nil {
		return nil, err
	}
	frame := r.Child(ctx, s.log, spec.Role, iso.Isolation)
	frame.View = view
	frame.Agent.MaxSteps, frame.Agent.Milestones = cmp.Or(spec.MaxSteps, r.Agent.MaxSteps), spec.Milestones
	frame.Agent.System = spec.System
	if spec.Inherit != composition.InheritNone {
		frame.Agent.System = strings.Join(withoutBlanks([]string{r.Agent.System, spec.System}), "\n\n")
	}
	child := newRun(frame, s)
	child.depth = r.depth + 1

	var outcome *Outcome
	switch state := s.snapshot(); {
	case state.Run.End != nil:
		outcome = s.outcome(*state.Run.End)
	case state.Phase != history.Idle:
		outcome, err = child.execute(ctx, journal.RunStarted{RunID: state.Run.ID, Resumed: true})
	default:
		start := task.start(r.Pipeline.Vault)
		start.Agent = spec.Name
		if spec.Inherit == composition.InheritFull {
			// The inherited messages exclude the parent's current step, which joins the history only when all
			// of its calls have ended.
			start.Inherited = r.session.snapshot().Messages
			if encoded, err := json.Marshal(start.Inherited); err != nil || len(encoded) > maxInherited {
				return nil, fmt.Errorf("the history is over the %d MiB that a sub-agent can inherit; use one that does not inherit it", maxInherited>>20)
			}
		}
		outcome, err = child.execute(ctx, start)
	}
	if err != nil {
		return nil, logError{err}
	}
	work, err := iso.finish(context.WithoutCancel(ctx), task.Prompt)
	if err != nil {
		return nil, err
	}
	outcome.Branch, outcome.Kept = work.Branch, work.Kept
	return outcome, nil
}

// narrowFor returns the tools of view that the sub-agent described by spec may call.
func narrowFor(spec composition.Subagent, readOnly bool, view *pipeline.View) *pipeline.View {
	view = view.Admitting(string(host.RunSubagent), spec.Role)
	if spec.Tools != nil {
		view = view.Narrow("it is not among this sub-agent's tools", func(t *pipeline.Tool) bool { return composition.MatchesAny(spec.Tools, t.Name) })
	}
	// A read-only sub-agent may still spawn, because its own sub-agents start from this narrowed view and so
	// are read-only too.
	if readOnly {
		view = view.Narrow("this sub-agent is read-only", func(t *pipeline.Tool) bool { return t.ReadOnly || isSpawn(t) })
	}
	return view
}

func isSpawn(t *pipeline.Tool) bool { return t.Name == SpawnTool && t.Package == "" }
