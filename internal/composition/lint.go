package composition

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
)

// lint warns of settings that do not do what they seem to. None is an error:
// the same file must serve with older code, and a run may add tools of its own.
func (p *planner) lint() {
	if p.spawns() {
		p.tools = append(p.tools, spawnTool)
	}
	for i, pkg := range p.packages {
		p.lintDeadlines(pkg)
		p.lintFilter(pkg)
		p.lintHookSettings(pkg)
		p.lintLaterEdits(pkg, p.packages[i+1:])
	}
	// An unresolved member may have any tool.
	if len(p.unresolved) > 0 {
		return
	}
	for _, pkg := range p.packages {
		p.lintPatterns(pkg, "hooks.tools", pkg.Hooks.Tools)
		p.lintPatterns(pkg, "grants.tools", pkg.Grants.Tools)
	}
	p.lintRules()
	p.lintSpeculation()
	p.lintAgents()
}

// ownTools returns the names in the manifest, whatever the filter says.
func (pkg *Package) ownTools() (names []string) {
	for _, tool := range pkg.Manifest.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (p *planner) lintDeadlines(pkg *Package) {
	own := pkg.ownTools()
	for _, name := range slices.Sorted(maps.Keys(pkg.Limits.ToolDeadlines)) {
		if !slices.Contains(own, name) {
			p.warn(pkg, fmt.Sprintf("limits.deadlines names %q, which is not one of its tools%s", name, suggest.Hint(name, own)),
				fmt.Sprintf("In the package at %s, name the tool as its manifest does, without the prefix.", pkg.Position))
		}
	}
}

func (p *planner) lintFilter(pkg *Package) {
	own := pkg.ownTools()
	for _, pattern := range pkg.Tools {
		if len(matching(own, pattern)) == 0 {
			p.warn(pkg, fmt.Sprintf("%q in tools matches none of its tools%s", pattern, suggest.Hint(pattern, own)),
				fmt.Sprintf("In the package at %s, name the tools as its manifest does, without the prefix.", pkg.Position))
		}
	}
}

func (p *planner) lintHookSettings(pkg *Package) {
	i := slices.IndexFunc(p.file.members, func(m Member) bool { return m.Source == pkg.Source })
	written := p.file.members[i].Hooks
	if len(pkg.Manifest.Hooks) == 0 && (written.OnFailure != "" || written.Deadline != 0 || written.Tools != nil) {
		p.warn(pkg, "has hook settings, but no hooks",
			fmt.Sprintf("Remove hooks from the package at %s, or move it to the package that has them.", pkg.Position))
	}
}

// lintLaterEdits warns of hooks that could put back what a safeguard took out.
func (p *planner) lintLaterEdits(guard *Package, later []*Package) {
	edits := func(pkg *Package) bool { return slices.Contains(pkg.Manifest.Hooks, manifest.EventPostExecute) }
	if !edits(guard) || guard.Hooks.OnFailure != manifest.Block {
		return
	}
	for _, pkg := range later {
		shared := func(tool string) bool { return guard.Hooks.covers(tool) && pkg.Hooks.covers(tool) }
		if edits(pkg) && (guard.Hooks.Tools == nil && pkg.Hooks.Tools == nil || slices.ContainsFunc(p.tools, shared)) {
			p.warn(pkg, fmt.Sprintf("its %s hook can edit a result after the block hook of %s has seen it", manifest.EventPostExecute, guard.Manifest.ID),
				guard.origin(), fmt.Sprintf("To give %s the last word, list it after %s.", guard.Manifest.ID, pkg.Manifest.ID))
			return // the first is enough to act on
		}
	}
}

const patternRemedy = "Patterns match the whole name, prefix included. To list the names, run: frockhost tools"

func (p *planner) lintPatterns(pkg *Package, field string, patterns []string) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(p.tools, func(tool string) bool { return Matches(pattern, tool) }) {
			p.warn(pkg, fmt.Sprintf("%q in %s matches no tool%s", pattern, field, suggest.Hint(pattern, p.tools)), patternRemedy)
		}
	}
}

// warnOfFile adds a warning that is about no package.
func (p *planner) warnOfFile(message, remedy string) {
	p.plan.Warnings = append(p.plan.Warnings, Problem{Message: message, Diagnostics: []string{remedy}})
}

func (p *planner) lintSpeculation() {
	patterns := p.file.agent.Speculate
	var readOnly []string
	for _, pkg := range p.packages {
		for _, tool := range pkg.registered() {
			if tool.ReadOnly {
				readOnly = append(readOnly, pkg.Prefix+tool.Name)
			}
		}
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(readOnly, func(tool string) bool { return Matches(pattern, tool) }) {
			p.warnOfFile(fmt.Sprintf("%q in agent.speculate matches no read-only tool%s", pattern, suggest.Hint(pattern, readOnly)), patternRemedy)
		}
	}
	if len(patterns) > 0 && !slices.ContainsFunc(p.packages, (*Package).RunsScripts) {
		p.warnOfFile("agent.speculate does nothing without scripts", "Add builtin:code to the packages, with a tools grant.")
	}
}

func (p *planner) lintRules() {
	decidedBy := make(map[string]Rule) // the first rule that matches each tool
	for _, rule := range p.file.policy.Rules {
		var decides bool
		var lost string // a tool that it matches, but an earlier rule decides
		for _, tool := range p.tools {
			if !Matches(rule.Tool, tool) {
				continue
			}
			if _, taken := decidedBy[tool]; taken {
				lost = tool
			} else {
				decidedBy[tool], decides = rule, true
			}
		}
		p.lintRuleArgs(rule)
		var warning Problem
		switch subject := fmt.Sprintf("the policy rule for %q at %s", rule.Tool, rule.Position); {
		case decides, rule.Tool == "*": // a catch-all is there for the tools to come
			continue
		case lost == "":
			warning.Message = subject + " matches no tool" + suggest.Hint(rule.Tool, p.tools)
			warning.Diagnostics = []string{patternRemedy}
		default:
			earlier := decidedBy[lost]
			warning.Message = subject + " never applies, since the first match wins"
			warning.Diagnostics = []string{
				fmt.Sprintf("the rule for %q at %s decides %s", earlier.Tool, earlier.Position, lost),
				"Put the narrower rule first.",
			}
		}
		p.plan.Warnings = append(p.plan.Warnings, warning)
	}
}

// lintRuleArgs warns of a rule about an argument that none of its tools has: it would let every call pass.
func (p *planner) lintRuleArgs(rule Rule) {
	var known []string
	if p.spawns() && Matches(rule.Tool, spawnTool) {
		known = []string{"agent", "goal"}
	}
	for _, pkg := range p.packages {
		for _, tool := range pkg.registered() {
			if !Matches(rule.Tool, pkg.Prefix+tool.Name) {
				continue
			}
			names := propertyNames(tool.InputSchema)
			if len(names) == 0 {
				return // it may take anything
			}
			known = append(known, names...)
		}
	}
	for _, name := range propertyNames(rule.Args) {
		if len(known) > 0 && !slices.Contains(known, name) {
			p.plan.Warnings = append(p.plan.Warnings, Problem{
				Message: fmt.Sprintf("the policy rule for %q at %s restricts the argument %q, which none of its tools has%s",
					rule.Tool, rule.Position, name, suggest.Hint(name, known)),
				Diagnostics: []string{"To see each tool's arguments, run: frockhost tools --json"},
			})
		}
	}
}

func propertyNames(schema json.RawMessage) []string {
	var s struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(schema, &s) // a schema of another shape names none
	return slices.Sorted(maps.Keys(s.Properties))
}
