package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/agent/internal/history"
	"github.com/frockhost/frockhost/internal/journal"
)

// A brood is what a run knows of its children beyond its log. The invariants:
//
//   - A child is named in its parent's log, on disk, before it does anything.
//   - Its end is on disk in its own log before the parent's has it, and only that brings its tokens there.
//   - A child whose log fails stops its parent too, and its call stays open, so that Resume finds both.
//   - A child that was cut off, and that no call will come back for, is ended by the resumed parent.
type brood struct {
	mu      sync.Mutex
	taken   []string // the sessions that this process has begun or carried on
	waiting []string // the calls whose child is left to be resumed
	failure error    // why the last of those is
}

func (b *brood) stall(callID string, failure logError) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.failure = append(b.waiting, callID), failure
}

func (b *brood) stalled(callID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Contains(b.waiting, callID)
}

// enrol returns the child that an order's call has started, or logs a new one.
func (r *run) enrol(o order, spec composition.Subagent) (history.Child, error) {
	r.brood.mu.Lock()
	defer r.brood.mu.Unlock()
	children := r.session.snapshot().Run.Children
	child := history.Child{CallID: o.callID, SessionID: journal.NewID(), Agent: spec.Name, Isolation: string(spec.Isolation)}
	switch i := slices.IndexFunc(children, func(c history.Child) bool { return c.CallID == o.callID }); {
	case o.sole && i >= 0:
		child = children[i]
	case o.callID != "" && len(children) >= maxChildren:
		return child, fmt.Errorf("this run has started %d sub-agents, which is the most", maxChildren)
	default:
		r.session.log.Append(journal.AgentSpawned{
			CallID: o.callID, SessionID: child.SessionID, Agent: spec.Name, Role: spec.Role,
			Isolation: string(spec.Isolation), Inherit: string(spec.Inherit),
		})
	}
	r.brood.taken = append(r.brood.taken, child.SessionID)
	return child, nil
}

// tendChildren ends the orphans as an interrupt would, which saves their work and counts their tokens.
// It returns a logError if any child's log has failed.
func (r *run) tendChildren(ctx context.Context) error {
	orphans, err := r.orphans()
	if err != nil || len(orphans) == 0 {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	for _, orphan := range orphans {
		spec := composition.Subagent{Name: orphan.Agent} // if it has left the composition
		if i := slices.IndexFunc(r.Agent.Subagents, func(a composition.Subagent) bool { return a.Name == orphan.Agent }); i >= 0 {
			spec = r.Agent.Subagents[i]
		}
		_, err := r.conduct(ctx, orphan, spec, "A task that was cut off", r.View)
		if _, ok := errors.AsType[logError](err); ok {
			return err
		} else if err != nil {
			r.Pipeline.Logger.Warn("a sub-agent that was cut off could not be ended in order", "session", orphan.SessionID, "error", err)
		}
	}
	return nil
}

// orphans returns the unfinished children of an earlier process whose calls have ended without them.
func (r *run) orphans() (orphans []history.Child, _ error) {
	r.brood.mu.Lock()
	defer r.brood.mu.Unlock()
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	for _, c := range r.session.state.Run.Children {
		if open, _ := r.session.state.Open(c.CallID); c.End == nil && !open && !slices.Contains(r.brood.taken, c.SessionID) {
			orphans = append(orphans, c)
		}
	}
	return orphans, r.brood.failure
}

// openChild opens a child's session, until closeChild or until s is closed.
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
	if err := s.log.Ready(ctx); err != nil { // a Close that came first has not seen the child
		s.closeChild(child)
		return nil, err
	}
	return child, nil
}

func (s *Session) closeChild(child *Session) {
	s.mu.Lock()
	s.children = slices.DeleteFunc(s.children, func(c *Session) bool { return c == child })
	s.mu.Unlock()
	_ = child.Close() // its end is on disk, or its run has returned why not
}
