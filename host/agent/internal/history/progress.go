package history

import (
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/journal"
)

// VerifierPrefix begins the id of each call to a milestone's verifier tool. A model's own call never has such
// an id, since no model API accepts an id with a dot.
const VerifierPrefix = "verifier."

// Progress is how far a session has come through its milestones. Its slices are only appended to or replaced,
// so a copy of a Progress is a snapshot.
type Progress struct {
	// Passed holds the ids of the phases that have passed.
	Passed []string
	// Successes holds the first successful call of each tool since the last phase passed. Evidence holds the
	// current phase's requiredEvidence patterns that have been logged as met.
	Successes []Success
	Evidence  []string
	// Attempts counts this run's failed checks of the current phase, and Reason is why the last check failed.
	Attempts int
	Reason   string
}

// A Success is a tool call that ended with no error, and so may count as evidence for a milestone.
type Success struct{ Tool, CallID string }

// A Child is a sub-agent that the run has started.
type Child struct {
	CallID, SessionID, Agent string
	// Isolation is the kind of isolation that the sub-agent was started with.
	Isolation string
	// End is the event that records how the sub-agent ended. It is nil until then.
	End *journal.AgentFinished
}

// trackProgress updates the state of sub-agents and milestones from an event.
func (s *State) trackProgress(data journal.Data) {
	p := &s.Progress
	switch e := data.(type) {
	case journal.AgentSpawned:
		// A sub-agent with no call id was spawned from outside the run, so it is not tracked here, and its tokens
		// do not count against the run's token budget.
		if e.CallID != "" {
			s.Run.Children = append(s.Run.Children, Child{CallID: e.CallID, SessionID: e.SessionID, Agent: e.Agent, Isolation: e.Isolation})
		}
	case journal.AgentFinished:
		if i := slices.IndexFunc(s.Run.Children, func(c Child) bool { return c.SessionID == e.SessionID && c.End == nil }); i >= 0 {
			// Snapshots of the state share the old slice of sub-agents, so it is copied before one is changed.
			s.Run.Children = slices.Clone(s.Run.Children)
			s.Run.Children[i].End = &e
			s.Run.Tokens += e.TotalTokens
		}
	case journal.MilestoneEvidence:
		p.Evidence = append(p.Evidence, e.Required)
	case journal.MilestoneAdvanced:
		*p = Progress{Passed: append(p.Passed, e.Phase)}
		s.checked(e.Note)
		s.Step.UnlocksDue = true
	case journal.CapabilityChanged:
		s.Step.UnlocksDue = false
	case journal.MilestoneBlocked:
		p.Attempts, p.Reason = e.Attempt, e.Reason
		s.checked(e.Note)
	case journal.ToolCompleted:
		s.completed(e)
	}
}

func (s *State) checked(note string) {
	s.Step.Checked = true
	if note != "" {
		s.Notes = append(s.Notes, capText(note))
	}
}

func (s *State) completed(e journal.ToolCompleted) {
	c := s.call(e.CallID)
	switch p := &s.Progress; {
	case c == nil || e.Result == nil:
	case strings.HasPrefix(c.ID, VerifierPrefix):
		verdict := *c
		verdict.Result = repairResult(e.Result)
		s.Step.Verdict = &verdict
	case e.Result.IsError, strings.HasPrefix(c.root, VerifierPrefix):
	case !slices.ContainsFunc(p.Successes, func(had Success) bool { return had.Tool == c.Name }):
		p.Successes = append(p.Successes, Success{Tool: c.Name, CallID: c.ID})
	}
}
