package host

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/history"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/journal"
)

// A surveyedSession is a session with what its log leaves open.
type surveyedSession struct {
	StoredSession
	unfinished  bool
	generations []string // whose code finishing it would need
	kept        bool
	children    []*surveyedSession // the sub-agents that it started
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

// markSessions decides which sessions go, and marks the code that the others need.
func (c *collector) markSessions(ctx context.Context) error {
	sessions, err := c.surveySessions(ctx)
	if err != nil {
		return err
	}
	for _, s := range sessions {
		// A sub-agent cannot be resumed by itself, so it is for its parent to be unfinished.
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
	records, err := history.All(ctx, c.db)
	for _, r := range records {
		if inUse[string(r.ID)] {
			c.mark(r.Pins)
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
		s.unfinished, s.generations, err = journal.Unfinished(ctx, c.db, s.ID)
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

// noteWorktrees lists those that no running sub-agent has. Each is named by its sub-agent's session.
func (c *collector) noteWorktrees(context.Context) error {
	dirs, err := worktree.Unfinished(filepath.Join(c.dir, worktree.Folder))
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
	removed, err := journal.Remove(ctx, c.db, c.locks, removals)
	c.report.Sessions = append(c.report.Sessions, removed...)
	return err
}
