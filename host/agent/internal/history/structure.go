package history

import (
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/journal"
)

// VerifierPrefix begins the id of a call that judges a phase. No model's call has such an id, since
// no API takes one with a dot.
const VerifierPrefix = "verifier."

// Progress is how far a session has come through its milestones. Its slices are only ever appended to
// or replaced.
type Progress struct {
	// Passed holds the ids of the phases that have.
	Passed []string
	// Successes holds the first successful call of each tool since then, and Evidence the requirements
	// that have been logged as met.
	Successes []Success
	Evidence  []string
	// Attempts counts this run's failed checks of the current phase, and Reason is why the last failed.
	Attempts int
	Reason   string
}

// A Success is a call that ended with no error.
type Success struct{ Tool, CallID string }

// A Child is a sub-agent that the run has started.
type Child struct {
	CallID, SessionID, Agent string
	// Isolation is the one that it was started with.
	Isolation string
	// End is nil until it has finished.
	End *journal.AgentFinished
}

// structure follows sub-agents and milestones.
func (s *State) structure(data journal.Data) {
	p := &s.Progress
	switch e := data.(type) {
	case journal.AgentSpawned:
		if e.CallID != "" { // any other is beside the run, on a budget of its own
			s.Run.Children = append(s.Run.Children, Child{CallID: e.CallID, SessionID: e.SessionID, Agent: e.Agent, Isolation: e.Isolation})
		}
	case journal.AgentFinished:
		if i := slices.IndexFunc(s.Run.Children, func(c Child) bool { return c.SessionID == e.SessionID && c.End == nil }); i >= 0 {
			s.Run.Children = slices.Clone(s.Run.Children) // snapshots share the old one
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
