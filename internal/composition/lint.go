package composition

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/manifest"
)

// lint warns of settings that do not do what they seem to, such as a pattern that matches no tool. None is an
// error, because the host may fall back to an older version of a package, and a run may add tools of its own.
func (p *planner) lint() {
	if p.spawns() {
		p.tools = append(p.tools, spawnTool)
	}
	for i, pkg := range p.packages {
		p.lintOwnTools(pkg)
		p.lintHookSettings(pkg)
		p.lintLaterEdits(pkg, p.packages[i+1:])
	}
	p.lintTrust()
	// If a package failed to resolve, its tools are unknown, so no tool pattern can be said to match nothing.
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
	p.lintListing()
}

// toolNames returns the names of all tools in a manifest, without any prefix.
func toolNames(m *manifest.Manifest) (names []string) {
	for _, tool := range m.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// lintOwnTools warns of deadlines and "tools" patterns that name none of the package's own tools.
func (p *planner) lintOwnTools(pkg *Package) {
	own := pkg.ownNames()
	for _, name := range slices.Sorted(maps.Keys(pkg.Limits.ToolDeadlines)) {
		if !slices.Contains(own, name) {
			p.warn(pkg, fmt.Sprintf("limits.deadlines names %q, which is not one of its tools%s", name, suggest.Hint(name, own)),
				fmt.Sprintf("In the package at %s, name the tool as its manifest does, without the prefix.", pkg.Position))
		}
	}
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

// lintLaterEdits warns when a later package's post-execute hook could put back into a tool's result what the
// blocking hook of the package guard took out.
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
			return // One warning for each package with a blocking hook is enough.
		}
	}
}

const patternRemedy = "Patterns match the whole name, prefix included. To list the names, run: frockhost tools"

func (p *planner) lintPatterns(pkg *Package, field string, patterns []string) {
	for _, pattern := range patterns {
		if len(matching(p.tools, pattern)) == 0 {
			p.warn(pkg, fmt.Sprintf("%q in %s matches no tool%s", pattern, field, suggest.Hint(pattern, p.tools)), patternRemedy)
		}
	}
}

// warnAboutFile adds a warning that is about no package.
func (p *planner) warnAboutFile(message string, diagnostics ...string) {
	p.plan.Warnings = append(p.plan.Warnings, Problem{Message: message, Diagnostics: diagnostics})
}

func (p *planner) lintSpeculation() {
	patterns := p.file.agent.Speculate
	var readOnly []string
	for _, pkg := range p.packages {
		for _, tool := range pkg.callable() {
			if tool.ReadOnly {
				readOnly = append(readOnly, tool.Name)
			}
		}
	}
	for _, pattern := range patterns {
		if len(matching(readOnly, pattern)) == 0 {
			p.warnAboutFile(fmt.Sprintf("%q in agent.speculate matches no read-only tool%s", pattern, suggest.Hint(pattern, readOnly)), patternRemedy)
		}
	}
	if len(patterns) > 0 && !slices.ContainsFunc(p.packages, (*Package).RunsScripts) {
		p.warnAboutFile("agent.speculate does nothing without scripts", "Add builtin:code to the packages, with a tools grant.")
	}
}

func (p *planner) lintRules() {
	decidedBy := make(map[string]Rule) // decidedBy holds the first rule that matches each tool.
	for _, rule := range p.file.policy.Rules {
		var decides bool
		var lost string // lost is a tool that this rule matches, but that an earlier rule decides.
		for _, tool := range matching(p.tools, rule.Tool) {
			if _, taken := decidedBy[tool]; taken {
				lost = tool
			} else {
				decidedBy[tool], decides = rule, true
			}
		}
		p.lintRuleArgs(rule)
		switch subject := fmt.Sprintf("the policy rule for %q at %s", rule.Tool, rule.Position); {
		case decides, rule.Tool == "*": // A rule for "*" is there for tools that are added later, so it gets no warning.
		case lost == "":
			p.warnAboutFile(subject+" matches no tool"+suggest.Hint(rule.Tool, p.tools), patternRemedy)
		default:
			earlier := decidedBy[lost]
			p.warnAboutFile(subject+" never applies, since the first match wins",
				fmt.Sprintf("the rule for %q at %s decides %s", earlier.Tool, earlier.Position, lost), "Put the narrower rule first.")
		}
	}
}

// lintRuleArgs warns of a rule that restricts an argument which none of its tools has. Such a rule would let
// every call pass.
func (p *planner) lintRuleArgs(rule Rule) {
	var known []string
	if p.spawns() && Matches(rule.Tool, spawnTool) {
		known = []string{"agent", "goal"}
	}
	for _, pkg := range p.packages {
		for _, tool := range pkg.callable() {
			if !Matches(rule.Tool, tool.Name) {
				continue
			}
			names := propertyNames(tool.InputSchema)
			if len(names) == 0 {
				return // A tool whose schema names no property may take any argument.
			}
			known = append(known, names...)
		}
	}
	for _, name := range propertyNames(rule.Args) {
		if len(known) > 0 && !slices.Contains(known, name) {
			p.warnAboutFile(fmt.Sprintf("the policy rule for %q at %s restricts the argument %q, which none of its tools has%s",
				rule.Tool, rule.Position, name, suggest.Hint(name, known)),
				"To see each tool's arguments, run: frockhost tools --json")
		}
	}
}

func propertyNames(schema json.RawMessage) []string {
	var s struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(schema, &s) // A schema that is not an object names no property.
	return slices.Sorted(maps.Keys(s.Properties))
}
