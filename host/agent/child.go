package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/glob"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/suggest"
)

const (
	maxDepth    = 3  // of children below the first run
	maxAtOnce   = 8  // children of one run; more wait
	maxChildren = 64 // of one run, in all

	maxInherited = 24 << 20 // with the goal, it must fit one event
)

// spawn runs a child to its end, on the parent's generation and with no tool beyond view. If the log
// shows that the order's call has already started one, it carries that on.
func (r *run) spawn(ctx context.Context, o order, view *pipeline.View) (*Outcome, error) {
	spec, err := r.subagent(o)
	if err != nil {
		return nil, err
	}
	if o.readOnly || r.Pipeline.Isolation.ReadOnly {
		spec.Isolation = composition.IsolationReadOnly
	}
	select {
	case r.slots <- struct{}{}: // each run has its own, so no child waits for one that an ancestor holds
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	known, err := r.enrol(o, spec)
	if err != nil {
		return nil, err
	}
	outcome, err := r.conduct(ctx, known, spec, o.Goal, view)
	if failure, ok := errors.AsType[logError](err); ok {
		r.brood.stall(o.callID, failure)
	}
	return outcome, err
}

// conduct takes a child from wherever its log stops to its end, and logs that in the parent's, unless
// the error is a logError.
func (r *run) conduct(ctx context.Context, known history.Child, spec composition.Subagent, goal string, view *pipeline.View) (*Outcome, error) {
	// A child stays where it began, whatever the file says now, though it can lose the right to write there.
	began := composition.Isolation(known.Isolation)
	view = narrowFor(spec, began == composition.IsolationReadOnly || spec.Isolation == composition.IsolationReadOnly, view)
	spec.Isolation = began
	keep := context.WithoutCancel(ctx) // a child that has been named gets an end, however soon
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
	r.Pipeline.Model.Meter.Charge(state.Run.Tokens) // the parent's log has none of them yet
	outcome, err := r.runChild(ctx, child, spec, goal, view)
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

func (r *run) subagent(o order) (composition.Subagent, error) {
	var names []string
	for _, a := range r.Agent.Subagents {
		if a.Name != o.Agent {
			names = append(names, a.Name)
			continue
		}
		if r.depth >= maxDepth {
			return a, fmt.Errorf("sub-agents are nested %d deep, which is the most; do this task yourself", maxDepth)
		}
		return a, checkInput("goal", o.Goal)
	}
	return composition.Subagent{}, fmt.Errorf("agent.subagents has no %.80q%s", o.Agent, suggest.Hint(o.Agent, names))
}

// runChild runs a child whose session is open, with the tools of view. The error is a logError if the
// child is left to be resumed.
func (r *run) runChild(ctx context.Context, s *Session, spec composition.Subagent, goal string, view *pipeline.View) (*Outcome, error) {
	place, err := r.isolate(ctx, spec.Isolation, s.ID())
	if err != nil {
		return nil, err
	}
	inside := r.Run
	inside.Pipeline = r.Pipeline.Fork(s.log, place.Isolation)
	inside.Origin = r.origin(0)
	inside.Origin.Session, inside.Origin.Run = s.ID(), journal.NewID()
	inside.Origin.RunType, inside.Origin.Role = string(host.RunSubagent), spec.Role
	inside.View = view
	inside.Agent.MaxSteps, inside.Agent.Milestones = cmp.Or(spec.MaxSteps, r.Agent.MaxSteps), spec.Milestones
	inside.Agent.System = spec.System
	if spec.Inherit != composition.InheritNone {
		inside.Agent.System = strings.Join(withoutBlanks([]string{r.Agent.System, spec.System}), "\n\n")
	}
	child := newRun(inside, s)
	child.depth = r.depth + 1

	var outcome *Outcome
	switch state := s.snapshot(); {
	case state.Run.End != nil:
		outcome = s.outcome(*state.Run.End)
	case state.Phase != history.Idle:
		outcome, err = child.execute(ctx, journal.RunStarted{RunID: state.Run.ID, Resumed: true})
	default:
		start := journal.RunStarted{Prompt: goal, Agent: spec.Name}
		if spec.Inherit == composition.InheritFull {
			start.Inherited = r.session.snapshot().Messages // the step under way has not joined them
			if encoded, err := json.Marshal(start.Inherited); err != nil || len(encoded) > maxInherited {
				return nil, fmt.Errorf("the history is over the %d MiB that a sub-agent can inherit; use one that does not inherit it", maxInherited>>20)
			}
		}
		outcome, err = child.execute(ctx, start)
	}
	if err != nil {
		return nil, logError{err}
	}
	work, err := place.finish(context.WithoutCancel(ctx), goal)
	if err != nil {
		return nil, err
	}
	outcome.Branch, outcome.Kept = work.Branch, work.Kept
	return outcome, nil
}

// narrowFor returns the tools of view that a child may call.
func narrowFor(spec composition.Subagent, readOnly bool, view *pipeline.View) *pipeline.View {
	view = view.Admitting(string(host.RunSubagent), spec.Role)
	if spec.Tools != nil {
		view = view.Narrow("it is not among this sub-agent's tools", func(t *pipeline.Tool) bool { return glob.Any(spec.Tools, t.Name) })
	}
	if readOnly { // its own children start from this view, so they can do no more
		view = view.Narrow("this sub-agent is read-only", func(t *pipeline.Tool) bool { return t.ReadOnly || isSpawn(t) })
	}
	return view
}

func isSpawn(t *pipeline.Tool) bool { return t.Name == SpawnTool && t.Package == "" }
