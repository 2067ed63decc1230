package state

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/journal"
)

// A surveyedSession is a session, together with what gc has learnt from reading its log.
type surveyedSession struct {
	StoredSession
	unfinished  bool
	generations []string // The generations whose code would be needed to finish the session.
	kept        bool
	children    []*surveyedSession // The sessions of the sub-agents that this session started.
}

// keep spares the session with all its descendants, since resuming or reading it needs their logs.
func (s *surveyedSession) keep() {
	if s.kept {
		return
	}
	s.kept = true
	for _, child := range s.children {
		child.keep()
	}
}

func (s *surveyedSession) isSubagent() bool { return s.Kind == "subagent" }

// markSessions decides which sessions are removed, and marks the code that the remaining ones need.
func (c *collector) markSessions(ctx context.Context) error {
	sessions, err := c.surveySessions(ctx)
	if err != nil {
		return err
	}
	for _, s := range sessions {
		// A sub-agent cannot be resumed by itself, so only its parent counts as unfinished.
		unfinished := s.unfinished && !s.isSubagent()
		switch {
		case s.Open:
			c.open[s.ID] = true
			s.keep()
		case unfinished && (!c.Unfinished || !c.old(s.Updated)):
			c.report.Unfinished = append(c.report.Unfinished, s.ID)
			s.keep()
		case !c.old(s.Updated):
			s.keep()
		}
	}
	inUse := map[string]bool{}
	for _, s := range sessions {
		if !s.kept {
			c.expired = append(c.expired, s.StoredSession)
			continue
		}
		for _, generation := range s.generations {
			inUse[generation] = true
		}
	}
	records, err := c.records(ctx)
	for _, r := range records {
		if inUse[string(r.ID)] {
			c.needed.addPins(r.Pins)
		}
	}
	return err
}

// surveySessions reads every log once, and returns the sessions, oldest first.
func (c *collector) surveySessions(ctx context.Context) ([]*surveyedSession, error) {
	var sessions []*surveyedSession
	byID := map[string]*surveyedSession{}
	for stored, err := range c.Sessions(ctx) {
		if err != nil {
			return nil, err
		}
		s := &surveyedSession{StoredSession: stored}
		s.unfinished, s.generations, err = journal.Unfinished(ctx, c.Store, s.ID)
		if err != nil {
			return nil, err
		}
		sessions, byID[s.ID] = append(sessions, s), s
	}
	for _, s := range sessions {
		if parent := byID[s.Parent]; parent != nil && s.isSubagent() {
			parent.children = append(parent.children, s)
		}
	}
	return sessions, nil
}

// noteWorktrees reports the worktrees whose sub-agent is no longer running. It removes none of them.
func (c *collector) noteWorktrees(context.Context) error {
	dirs, err := worktree.Unfinished(filepath.Join(c.Dir, worktree.Folder))
	for session, dir := range dirs {
		if !c.open[session] {
			c.report.Worktrees = append(c.report.Worktrees, dir)
		}
	}
	slices.Sort(c.report.Worktrees)
	return err
}

func (c *collector) sweepSessions(ctx context.Context) error {
	var removals []journal.Removal
	for _, s := range c.expired {
		if c.DryRun {
			c.report.Sessions = append(c.report.Sessions, s.ID)
		} else {
			removals = append(removals, journal.Removal{ID: s.ID, Last: s.Events})
		}
	}
	removed, err := journal.Remove(ctx, c.Store, c.Locks, removals)
	c.report.Sessions = append(c.report.Sessions, removed...)
	return err
}
