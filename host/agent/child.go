package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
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
)

// spawn runs a child to its end, on the parent's generation and with no tool beyond view. If the log
// shows that the order's call has already started one, it carries that on.
func (r *run) spawn(ctx context.Context, o order, view *pipeline.View) (_ *Outcome, err error) {
	spec, err := r.subagent(o)
	if err != nil {
		return nil, err
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	known, err := r.enrol(ctx, o, spec)
	if err != nil {
		return nil, err
	}
	child, err := r.session.openChild(ctx, known.SessionID, spec.Name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, child.Close()) }()

	state := child.snapshot()
	if known.End != nil && state.Run.End != nil {
		outcome := child.outcome(*state.Run.End)
		outcome.Branch = known.End.Branch
		return outcome, nil
	}
	// The parent's log has none of a child's tokens until it has finished.
	r.Pipeline.Model.Meter.Charge(state.Run.Tokens)
	outcome, err := r.runChild(ctx, child, spec, o.Goal, view)
	if err != nil {
		return nil, err
	}
	r.session.log.Append(journal.AgentFinished{
		CallID: o.callID, SessionID: child.ID(), Reason: string(outcome.Reason),
		Steps: outcome.Steps, TotalTokens: outcome.TotalTokens, Branch: outcome.Branch,
	})
	return outcome, nil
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
		return a, checkPrompt(o.Goal)
	}
	return composition.Subagent{}, fmt.Errorf("agent.subagents has no %.80q%s", o.Agent, suggest.Hint(o.Agent, names))
}

// enrol returns the child that an order's call has started, or logs a new one.
func (r *run) enrol(ctx context.Context, o order, spec composition.Subagent) (history.Child, error) {
	r.enrolling.Lock()
	defer r.enrolling.Unlock()
	state := r.session.snapshot()
	if i := slices.IndexFunc(state.Run.Children, func(c history.Child) bool { return o.callID != "" && c.CallID == o.callID }); i >= 0 {
		return state.Run.Children[i], nil
	}
	if state.Phase != history.Idle && len(state.Run.Children) >= maxChildren {
		return history.Child{}, fmt.Errorf("this run has started %d sub-agents, which is the most", maxChildren)
	}
	child := history.Child{CallID: o.callID, SessionID: strings.ToLower(rand.Text()[:12])}
	r.session.log.Append(journal.AgentSpawned{
		CallID: o.callID, SessionID: child.SessionID, Agent: spec.Name, Role: spec.Role,
		Isolation: string(spec.Isolation), Inherit: string(spec.Inherit),
	})
	return child, r.session.log.Sync(ctx)
}

func (s *Session) openChild(ctx context.Context, id, agent string) (*Session, error) {
	opts := Options{Session: id, OnChildEvent: s.opts.OnChildEvent}
	if show := s.opts.OnChildEvent; show != nil {
		opts.OnEvent = func(e host.LogEvent) { show(Child{SessionID: id, Agent: agent}, e) }
	}
	return open(ctx, s.host, opts, &host.SessionOptions{ID: id, Kind: "subagent", Parent: s.ID()}, agent)
}

// A Child names a sub-agent.
type Child struct {
	SessionID string
	// Agent is its name in agent.subagents.
	Agent string
}

func (r *run) runChild(ctx context.Context, s *Session, spec composition.Subagent, goal string, view *pipeline.View) (*Outcome, error) {
	place, err := r.isolate(ctx, spec.Isolation, s.ID())
	if err != nil {
		return nil, err
	}
	inside := r.Run
	inside.Pipeline = r.Pipeline.Fork(s.log, place.Isolation)
	inside.Origin = r.origin(0)
	inside.Origin.Session, inside.Origin.Run = s.ID(), strings.ToLower(rand.Text()[:12])
	inside.View = narrowFor(spec, view)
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
		}
		outcome, err = child.execute(ctx, start)
	}
	if err != nil {
		return nil, err
	}
	outcome.Branch, err = place.finish(context.WithoutCancel(ctx), goal)
	return outcome, err
}

// narrowFor returns the tools of view that a child may call.
func narrowFor(spec composition.Subagent, view *pipeline.View) *pipeline.View {
	view = view.Admitting(string(host.RunSubagent), spec.Role)
	if spec.Tools != nil {
		view = view.Narrow("it is not among this sub-agent's tools", func(t *pipeline.Tool) bool { return glob.Any(spec.Tools, t.Name) })
	}
	if spec.Isolation == composition.ReadOnly { // its own children start from this view, so they can do no more
		view = view.Narrow("this sub-agent is read-only", func(t *pipeline.Tool) bool { return t.ReadOnly || isSpawn(t) })
	}
	return view
}

func isSpawn(t *pipeline.Tool) bool { return t.Name == SpawnTool && t.Package == "" }
