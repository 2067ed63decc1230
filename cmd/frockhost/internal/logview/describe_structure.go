package logview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/internal/journal"
)

func spawned(d journal.AgentSpawned) string {
	return fmt.Sprintf("sub-agent %s (%s, %s, inherits %s) in session %s", d.Agent, d.Role, d.Isolation, d.Inherit, d.SessionID)
}

func finished(d journal.AgentFinished) string {
	words := fmt.Sprintf("sub-agent %s ended as %s at step %d, with %d tokens", d.SessionID, d.Reason, d.Steps, d.TotalTokens)
	if d.Branch != "" {
		words += ", on branch " + d.Branch
	}
	if d.Kept != "" {
		words += ", with uncommitted files in " + d.Kept
	}
	return words
}

func evidence(d journal.MilestoneEvidence) string {
	return fmt.Sprintf("milestone %s has its evidence for %s", d.Phase, d.Required)
}

func advanced(d journal.MilestoneAdvanced) string {
	words := fmt.Sprintf("milestone %s passed (%s)", d.Phase, d.By)
	if d.Next != "" {
		words += "; next is " + d.Next
	}
	return words
}

func blocked(d journal.MilestoneBlocked) string {
	return withText(fmt.Sprintf("milestone %s blocked at attempt %d", d.Phase, d.Attempt), d.Reason)
}

func unlocked(d journal.CapabilityChanged) string {
	return fmt.Sprintf("milestone %s unlocked %s", d.Phase, excerpt(cmp.Or(strings.Join(d.Unlocked, ", "), "nothing")))
}
