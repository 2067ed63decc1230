package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/journal"
)

// children is what a run knows of its sub-agents beyond what its log holds.
//
// A parent and its child write separate logs, and the host may stop between any two writes. A resumed parent
// must still find each child, never start one twice, and count its tokens once. These invariants ensure that:
//
//   - A child is named in its parent's log, on disk, before the child does anything.
//   - A child's end is on disk in its own log before the parent's log records that end. Only the parent's
//     record adds the child's tokens to the parent's total.
//   - If a child's log cannot be written, the parent stops too and leaves the spawning call without a result,
//     so that Resume carries on with both.
//   - If a child was cut off and its spawning call will not be made again, the resumed parent ends the child.
type children struct {
	mu      sync.Mutex
	taken   []string // taken holds the ids of the child sessions that this process has begun or resumed.
	waiting []string // waiting holds the ids of the calls whose child stopped because its log failed.
	failure error    // failure is the error of the last child whose log failed.
}

func (c *children) leaveOpen(callID string, failure logError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting, c.failure = append(c.waiting, callID), failure
}

func (c *children) isLeftOpen(callID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.waiting, callID)
}

// registerChild logs a new child for a spawn request and returns it. If the request's call started a child
// before the run was cut off, registerChild returns that child instead.
func (r *run) registerChild(req spawnRequest, spec composition.Subagent, view *pipeline.View) (history.Child, error) {
	r.children.mu.Lock()
	defer r.children.mu.Unlock()
	known := r.session.snapshot().Run.Children
	child := history.Child{CallID: req.callID, SessionID: journal.NewID(), Agent: spec.Name, Isolation: string(spec.Isolation)}
	switch i := slices.IndexFunc(known, func(c history.Child) bool { return c.CallID == req.callID }); {
	case req.onlyChild && i >= 0:
		child = known[i]
	case req.callID != "" && len(known) >= maxChildren:
		return child, fmt.Errorf("this run has started %d sub-agents, which is the most", maxChildren)
	default:
		var tools []string
		for _, t := range narrowFor(spec, spec.Isolation == composition.IsolationReadOnly, view).Tools() {
			tools = append(tools, t.Name)
		}
		r.session.log.Append(journal.AgentSpawned{
			CallID: req.callID, SessionID: child.SessionID, Agent: spec.Name, Role: spec.Role,
			Isolation: string(spec.Isolation), Inherit: string(spec.Inherit),
			Tools: tools, Metadata: req.task().maskedMetadata(r.Pipeline.Vault),
		})
	}
	r.children.taken = append(r.children.taken, child.SessionID)
	return child, nil
}

// endOrphans ends the sub-agents that an earlier process left unfinished and that no call will resume. It ends
// them as an interrupt would, which saves their work and counts their tokens. It returns a logError if any
// child's log has failed.
func (r *run) endOrphans(ctx context.Context) error {
	orphans, err := r.orphans()
	if err != nil || len(orphans) == 0 {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	for _, orphan := range orphans {
		// If the sub-agent has since been removed from the composition, a definition with only its name is enough
		// to end it.
		spec := composition.Subagent{Name: orphan.Agent}
		if i := slices.IndexFunc(r.Agent.Subagents, func(a composition.Subagent) bool { return a.Name == orphan.Agent }); i >= 0 {
			spec = r.Agent.Subagents[i]
		}
		_, err := r.runChild(ctx, orphan, spec, Task{Prompt: "A task that was cut off"}, r.View)
		if _, ok := errors.AsType[logError](err); ok {
			return err
		} else if err != nil {
			r.Pipeline.Logger.Warn("a sub-agent that was cut off could not be ended in order", "session", orphan.SessionID, "error", err)
		}
	}
	return nil
}

// orphans returns the unfinished sub-agents of an earlier process whose spawning calls already have a result.
// The error is that of a child whose log has failed, if there is one.
func (r *run) orphans() (orphans []history.Child, _ error) {
	r.children.mu.Lock()
	defer r.children.mu.Unlock()
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	for _, c := range r.session.state.Run.Children {
		if open, _ := r.session.state.Open(c.CallID); c.End == nil && !open && !slices.Contains(r.children.taken, c.SessionID) {
			orphans = append(orphans, c)
		}
	}
	return orphans, r.children.failure
}

// openChild opens a sub-agent's session. The session stays open until closeChild is called or the parent's
// session is closed.
func (s *Session) openChild(ctx context.Context, id, agent string) (*Session, error) {
	opts := Options{Session: id, OnChildEvent: s.opts.OnChildEvent}
	if show := s.opts.OnChildEvent; show != nil {
		opts.OnEvent = func(e host.LogEvent) { show(Child{SessionID: id, Agent: agent}, e) }
	}
	child, err := open(ctx, s.host, opts, &host.SessionOptions{ID: id, Kind: "subagent", Parent: s.ID()}, agent)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.children = append(s.children, child)
	s.mu.Unlock()
	// If the parent's session was closed just now, its Close did not see this child, so close the child here.
	if err := s.log.Ready(ctx); err != nil {
		s.closeChild(child)
		return nil, err
	}
	return child, nil
}

func (s *Session) closeChild(child *Session) {
	s.mu.Lock()
	s.children = slices.DeleteFunc(s.children, func(c *Session) bool { return c == child })
	s.mu.Unlock()
	// Close's error is ignored: either the sub-agent's last event is already on disk, or its run has already
	// returned the error that kept it from being stored.
	_ = child.Close()
}
