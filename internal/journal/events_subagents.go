package journal

// The kinds that concern sub-agents and milestones.
const (
	KindAgentSpawned      Kind = "agent_spawned"
	KindAgentFinished     Kind = "agent_finished"
	KindMilestoneEvidence Kind = "milestone_evidence"
	KindMilestoneAdvanced Kind = "milestone_advanced"
	KindMilestoneBlocked  Kind = "milestone_blocked"
	KindCapabilityChanged Kind = "capability_changed"
)

// AgentSpawned names a child's session. It is on disk before the child does anything.
type AgentSpawned struct {
	// CallID is empty for a child that a Go program started outside any call.
	CallID    string `json:"callId,omitempty"`
	SessionID string `json:"sessionId"`
	Agent     string `json:"agent"`
	Role      string `json:"role"`
	Isolation string `json:"isolation"`
	Inherit   string `json:"inherit"`
}

// AgentFinished is a child's end. Its tokens count against the parent's budget.
type AgentFinished struct {
	CallID      string `json:"callId,omitempty"`
	SessionID   string `json:"sessionId"`
	Reason      string `json:"reason"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	Branch      string `json:"branch,omitempty"`
	Kept        string `json:"kept,omitempty"`
}

// MilestoneEvidence is the call that met one of a phase's requirements.
type MilestoneEvidence struct {
	Phase    string `json:"phase"`
	Required string `json:"required"`
	Tool     string `json:"tool"`
	CallID   string `json:"callId"`
}

// MilestoneAdvanced is a phase that passed. Next is empty after the last. Note is an input of the next step.
type MilestoneAdvanced struct {
	Phase string `json:"phase"`
	Next  string `json:"next,omitempty"`
	// By is "tool", "model", "human", "evidence" or "auto_pass".
	By   string `json:"by"`
	Note string `json:"note,omitempty"`
}

// MilestoneBlocked is a check that failed. Note is an input of the next step, if there is one.
type MilestoneBlocked struct {
	Phase   string `json:"phase"`
	Attempt int    `json:"attempt"`
	Reason  string `json:"reason"`
	Note    string `json:"note,omitempty"`
}

// CapabilityChanged names the tools that a phase's passing has brought within reach.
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
