package composition

import (
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/suggest"
)

// spawnTool is the tool that the agent loop adds if there are sub-agents.
const spawnTool = "spawn_agent"

func (p *planner) spawns() bool { return len(p.file.agent.Subagents) > 0 }

// lintAgents checks the tools that sub-agents and milestones name.
func (p *planner) lintAgents() {
	p.lintPhases(p.file.agent.Milestones, p.tools, "")
	for _, s := range p.file.agent.Subagents {
		for _, pattern := range s.Tools {
			if len(matching(p.tools, pattern)) == 0 {
				p.warnAboutFile(fmt.Sprintf("%q in agent.subagents.%s.tools matches no tool%s", pattern, s.Name, suggest.Hint(pattern, p.tools)), patternRemedy)
			}
		}
		tools := p.tools
		if s.Tools != nil {
			tools = matching(tools, s.Tools...)
		}
		if s.Isolation == IsolationReadOnly {
			hasEffects := p.toolsWithEffects()
			tools = slices.DeleteFunc(slices.Clone(tools), func(name string) bool { return hasEffects[name] })
		}
		p.lintPhases(s.Milestones, tools, " of the sub-agent "+s.Name)
	}
}

func (p *planner) toolsWithEffects() map[string]bool {
	names := map[string]bool{}
	for _, pkg := range p.packages {
		for _, tool := range pkg.callable() {
			names[tool.Name] = !tool.ReadOnly
		}
	}
	return names
}

// lintPhases warns of a milestone's tool patterns that match nothing, and of a phase that can never pass because
// a tool that it needs is still locked.
func (p *planner) lintPhases(m Milestones, tools []string, whose string) {
	for i, phase := range m.Phases {
		check := func(field, pattern string, needed bool) {
			subject := fmt.Sprintf("%q in %s of the phase %s at %s", pattern, field, phase.ID, phase.Position)
			matches := matching(tools, pattern)
			switch pending := m.Phases[i:]; {
			case len(matches) == 0:
				p.warnAboutFile(subject+" matches no tool"+whose+suggest.Hint(pattern, tools), patternRemedy)
			case needed && !slices.ContainsFunc(matches, func(tool string) bool { return lockedBy(pending, tool) == "" }):
				p.warnAboutFile(fmt.Sprintf("%s is locked until the phase %s has passed, so %s can never pass", subject, lockedBy(pending, matches[0]), phase.ID),
					"Let an earlier phase unlock it, or take it out of unlocks.")
			}
		}
		for _, pattern := range phase.Unlocks {
			check("unlocks", pattern, false)
		}
		for _, pattern := range phase.RequiredEvidence {
			check("requiredEvidence", pattern, true)
		}
		if phase.Verifier.Tool != "" {
			check("verifier", phase.Verifier.Tool, m.Policy != MilestoneAutoPass)
		}
	}
}

// lockedBy returns the id of the last pending phase that must pass before tool can be used, or "" if there is
// none.
func lockedBy(pending []Phase, tool string) string {
	for _, phase := range slices.Backward(pending) {
		if MatchesAny(phase.Unlocks, tool) {
			return phase.ID
		}
	}
	return ""
}

func matching(tools []string, patterns ...string) []string {
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !MatchesAny(patterns, tool) })
}
