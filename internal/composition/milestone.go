package composition

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Milestones are phases that a session must pass, in order.
type Milestones struct {
	Policy MilestonePolicy
	Phases []Phase
}

// A MilestonePolicy says whether a phase's verifier is asked, and what happens when the check fails. Missing
// evidence fails the check under all three policies.
type MilestonePolicy string

const (
	// MilestoneRequireVerifier lets the agent try a failed check again.
	MilestoneRequireVerifier MilestonePolicy = "require_verifier"
	MilestoneTerminate       MilestonePolicy = "terminate" // MilestoneTerminate ends the run when a check fails.
	MilestoneAutoPass        MilestonePolicy = "auto_pass" // MilestoneAutoPass asks no verifier.
)

// A Phase is one milestone: a stage of the agent's work that must pass a check before the next begins.
type Phase struct {
	ID       string
	Criteria []string
	// RequiredEvidence holds patterns that must each match a tool that succeeded in this phase.
	RequiredEvidence []string
	Verifier         Verifier
	MaxAttempts      int
	// Unlocks holds patterns of the tools that are out of reach until this phase has passed.
	Unlocks  []string
	Position Position
}

// A Verifier judges a phase. At most one of Tool, Model and Human is set.
type Verifier struct {
	Tool         string
	Args         json.RawMessage
	Model, Human bool
}

func (r Verifier) count() (n int) {
	for _, set := range []bool{r.Tool != "", r.Model, r.Human} {
		if set {
			n++
		}
	}
	return n
}

func (m *Milestones) decode(v value) {
	v.fields(fields{
		"policy": func(v value) { m.Policy = MilestonePolicy(v.oneOf("require_verifier", "terminate", "auto_pass")) },
		"phases": func(v value) { m.Phases = listOf(v, decodePhase) },
	}, "phases")
	m.Policy = cmp.Or(m.Policy, MilestoneRequireVerifier)
	for i, p := range m.Phases {
		if p.ID != "" && slices.ContainsFunc(m.Phases[:i], func(earlier Phase) bool { return earlier.ID == p.ID }) {
			v.d.errorf(p.Position, "there are two phases named %s; rename one", quote(p.ID))
		}
		if m.Policy != MilestoneAutoPass && p.Verifier.count() == 0 && len(p.RequiredEvidence) == 0 {
			v.d.errorf(p.Position, "nothing could fail the phase %s; give it a verifier or requiredEvidence, or set policy: auto_pass", quote(p.ID))
		}
	}
}

func decodePhase(v value) Phase {
	p := Phase{MaxAttempts: 3, Position: v.pos}
	v.fields(fields{
		"id":               func(v value) { p.ID = v.name() },
		"criteria":         func(v value) { p.Criteria = listOf(v, value.nonEmpty) },
		"requiredEvidence": func(v value) { p.RequiredEvidence = listOf(v, value.toolPattern) },
		"verifier":         p.Verifier.decode,
		"maxAttempts":      func(v value) { p.MaxAttempts = v.positive() },
		"unlocks":          func(v value) { p.Unlocks = listOf(v, value.toolPattern) },
	}, "id")
	if p.Verifier.Model && len(p.Criteria) == 0 {
		v.errorf("a model has nothing to judge this phase by; give it criteria")
	}
	return p
}

func (r *Verifier) decode(v value) {
	v.fields(fields{
		"tool":  func(v value) { r.Tool = v.toolName() },
		"args":  func(v value) { r.Args = v.object() },
		"model": func(v value) { r.Model = v.boolean() },
		"human": func(v value) { r.Human = v.boolean() },
	})
	if r.count() != 1 || r.Args != nil && r.Tool == "" {
		v.errorf("write one of {tool: NAME, args: {...}}, {model: true} and {human: true}")
	}
}
