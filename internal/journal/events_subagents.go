package journal

import "encoding/json"

// These kinds of event record sub-agents and milestones.
const (
	KindAgentSpawned      Kind = "agent_spawned"
	KindAgentFinished     Kind = "agent_finished"
	KindMilestoneEvidence Kind = "milestone_evidence"
	KindMilestoneAdvanced Kind = "milestone_advanced"
	KindMilestoneBlocked  Kind = "milestone_blocked"
	KindCapabilityChanged Kind = "capability_changed"
)

// AgentSpawned records, in the parent's log, the session of a new sub-agent. The event is on the disk before
// the sub-agent does anything.
type AgentSpawned struct {
	// CallID is the tool call that started the sub-agent. It is empty if a Go program started the sub-agent
	// directly.
	CallID    string `json:"callId,omitempty"`
	SessionID string `json:"sessionId"`
	Agent     string `json:"agent"`
	Role      string `json:"role"`
	Isolation string `json:"isolation"`
	Inherit   string `json:"inherit"`
	// Tools names the sub-agent's tools, with those that its milestones lock at first. It is nil in a log of
	// release 0.1.0.
	Tools []string `json:"tools"`
	// Metadata is the object that the sub-agent was started with, if there was one.
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// AgentFinished records, in the parent's log, that a sub-agent has ended. TotalTokens counts against the parent
// agent's token budget.
type AgentFinished struct {
	CallID      string `json:"callId,omitempty"`
	SessionID   string `json:"sessionId"`
	Reason      string `json:"reason"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	Branch      string `json:"branch,omitempty"`
	Kept        string `json:"kept,omitempty"`
}

// MilestoneEvidence records the tool call that met one of the requirements of a milestone's phase.
type MilestoneEvidence struct {
	Phase    string `json:"phase"`
	Required string `json:"required"`
	Tool     string `json:"tool"`
	CallID   string `json:"callId"`
}

// MilestoneAdvanced records that a phase of a milestone passed its check. Next names the following phase, and is
// empty after the last. Note is given to the model in the next step.
type MilestoneAdvanced struct {
	Phase string `json:"phase"`
	Next  string `json:"next,omitempty"`
	// By says who or what judged the phase complete: "tool", "model", "human", "evidence" or "auto_pass".
	By   string `json:"by"`
	Note string `json:"note,omitempty"`
}

// MilestoneBlocked records that a phase of a milestone failed its check. Note is given to the model in the next
// step, if the run has one.
type MilestoneBlocked struct {
	Phase   string `json:"phase"`
	Attempt int    `json:"attempt"`
	Reason  string `json:"reason"`
	Note    string `json:"note,omitempty"`
}

// CapabilityChanged names the tools that the agent may use now that a milestone's phase has passed its check.
type CapabilityChanged struct {
	Phase    string   `json:"phase"`
	Unlocked []string `json:"unlocked"`
}

func (AgentSpawned) Kind() Kind      { return KindAgentSpawned }
func (AgentFinished) Kind() Kind     { return KindAgentFinished }
func (MilestoneEvidence) Kind() Kind { return KindMilestoneEvidence }
func (MilestoneAdvanced) Kind() Kind { return KindMilestoneAdvanced }
func (MilestoneBlocked) Kind() Kind  { return KindMilestoneBlocked }
func (CapabilityChanged) Kind() Kind { return KindCapabilityChanged }
