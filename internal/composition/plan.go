package composition

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/manifest"
)

// Plan joins the file with its members' code and reports every problem, not only the first. The result depends
// on f and code alone, and not on the order of code. A plan with any Problems must not be served.
//
// A member with no Code is left out silently, since the caller that failed to resolve it reports that. Problems
// that the member's absence could explain, such as a missing dependency, are not reported.
func (f *File) Plan(code []Code) *Plan {
	p := &planner{file: f, plan: &Plan{Policy: f.policy}, failed: make(map[string]bool)}
	p.join(code)
	for _, pkg := range p.packages {
		p.checkManifest(pkg)
		p.checkConfig(pkg)
		p.checkGrants(pkg)
		p.checkPrograms(pkg)
		p.checkScope(pkg)
	}
	p.checkToolNames()
	p.checkPromptNames()
	p.order()
	p.lint()

	p.plan.ID = generationID(p.packages, p.unresolved, f.policy)
	for _, pkg := range p.packages {
		if !p.failed[pkg.Source] {
			p.plan.Packages = append(p.plan.Packages, *pkg)
		}
	}
	return p.plan
}

type planner struct {
	file       *File
	plan       *Plan
	packages   []*Package      // packages holds every member that has code, with problems or not.
	unresolved []string        // unresolved holds the Source of each member that has no code.
	failed     map[string]bool // failed is true for the Source of each package that has a problem.
	tools      []string        // tools holds the name of every known tool, with its prefix.
}

func (p *planner) join(code []Code) {
	for _, m := range p.file.members {
		i := slices.IndexFunc(code, func(c Code) bool { return c.Source == m.Source && c.Manifest != nil })
		if i < 0 {
			p.unresolved = append(p.unresolved, m.Source)
			continue
		}
		pkg := &Package{Member: m, Manifest: code[i].Manifest, Artifact: code[i].Artifact, unusable: unusableTools(code[i].Manifest)}
		if code[i].Earlier {
			pkg.Grants = pkg.usableGrants()
			pkg.dropProgramSettings()
		}
		pkg.Limits = m.limits()
		pkg.Hooks = m.Hooks.withDefaults(pkg.Manifest)
		pkg.InstanceID = instanceID(pkg, pkg.Manifest.Hash(), p.file.secrets)
		p.packages = append(p.packages, pkg)
	}
}

func (p *planner) fail(pkg *Package, message string, diagnostics ...string) {
	p.failed[pkg.Source] = true
	p.plan.Problems = append(p.plan.Problems, Problem{Source: pkg.Source, ID: pkg.Manifest.ID, Message: message, Diagnostics: diagnostics})
}

func (p *planner) warn(pkg *Package, message string, diagnostics ...string) {
	p.plan.Warnings = append(p.plan.Warnings, Problem{Source: pkg.Source, ID: pkg.Manifest.ID, Message: message, Diagnostics: diagnostics})
}

// origin says where a package comes from and where the file lists it.
func (pkg *Package) origin() string {
	return fmt.Sprintf("%s %s is %s, listed at %s", pkg.Manifest.ID, pkg.Manifest.Version, pkg.Source, pkg.Position)
}

func (p *planner) checkManifest(pkg *Package) {
	warnings, err := pkg.Manifest.Check(version.Host)
	if err != nil {
		lines := strings.Split(err.Error(), "\n")
		p.fail(pkg, lines[0], lines[1:]...)
	}
	for _, warning := range warnings {
		p.warn(pkg, warning)
	}
}

func (p *planner) checkConfig(pkg *Package) {
	if secretReference.Match(pkg.Config) {
		p.warn(pkg, "${secret:NAME} is not expanded in config, so the package gets that very text",
			"Put the secret in the headers of an http grant, or list it under grants.secrets.")
	}
	if len(pkg.Manifest.ConfigSchema) == 0 {
		return
	}
	s, err := schema.Compile(pkg.Manifest.ConfigSchema)
	if err != nil {
		return // checkManifest has already reported the invalid schema.
	}
	config, err := schema.Parse(pkg.Config)
	if err == nil {
		err = s.Validate(config)
	}
	if err != nil {
		remedy := fmt.Sprintf("Correct the config of the package at %s.", pkg.Position)
		p.fail(pkg, "config does not match the manifest's configSchema", append(strings.Split(err.Error(), "\n"), remedy)...)
	}
}

func (p *planner) checkGrants(pkg *Package) {
	unasked := func(grant string, permission manifest.Permission) {
		p.fail(pkg, fmt.Sprintf("is granted %s, which its manifest does not ask for", grant),
			fmt.Sprintf("Remove the grant from the package at %s, or add %q to the manifest's permissions.", pkg.Position, permission))
	}
	for _, kind := range grantKinds {
		switch {
		case !kind.given(&pkg.Grants):
		case pkg.isServer() && !kind.servers:
			p.refuseForServer(pkg, kind.field)
		case !slices.ContainsFunc(kind.answers, pkg.mayHave):
			unasked(kind.field, kind.answers[0])
		}
	}
	if pkg.Grants.writes() && !pkg.mayHave(manifest.PermWorkspaceWrite) {
		unasked("write access to the workspace", manifest.PermWorkspaceWrite)
	}
	// A read-only grant gets no warning when the manifest asks for workspace:write, since granting less is the
	// operator's choice.
	for _, permission := range pkg.Manifest.Permissions {
		message := Ungranted{Permission: permission}.Warning()
		switch i := slices.IndexFunc(grantKinds, func(k grantKind) bool { return slices.Contains(k.answers, permission) }); {
		case i < 0:
			p.warn(pkg, message, "This version of frockhost has no grant for it.")
		case pkg.isServer() && !grantKinds[i].servers:
			p.warn(pkg, fmt.Sprintf("asks for %s, which an MCP server cannot use", permission), "Remove it from the manifest's permissions.")
		case pkg.Builtin == commandBuiltin && permission != manifest.PermCommands:
			// builtin:command asks for the other permissions only to pass them to its commands, and most
			// commands need no network. So a missing grant gets no warning.
		case !grantKinds[i].given(&pkg.Grants):
			p.warn(pkg, message, fmt.Sprintf("To give it, add to the package at %s: grants: {%s: %s}", pkg.Position, grantKinds[i].field, grantKinds[i].example))
		}
	}
}

// checkToolNames reports a duplicate tool name as a problem of the package that the file lists later.
func (p *planner) checkToolNames() {
	owners := make(map[string]*Package)
	for _, pkg := range p.packages {
		for _, tool := range pkg.callable() {
			name := tool.Name
			switch owner, taken := owners[name]; {
			case !manifest.ValidToolName(name):
				p.fail(pkg, fmt.Sprintf("with its prefix, the tool name %q is longer than 64 characters", name),
					fmt.Sprintf("Shorten the prefix of the package at %s.", pkg.Position))
			case !taken:
				owners[name] = pkg
				p.tools = append(p.tools, name)
			case owner == pkg:
				p.fail(pkg, fmt.Sprintf("its tool %q has the name that the host gives to its resources or prompts", name),
					fmt.Sprintf("Give the package at %s a prefix, such as: prefix: %s_", pkg.Position, pkg.Manifest.ID))
			case name == pkg.ResourceTool() || name == pkg.PromptTool(): // A prefix does not change these names.
				p.clash(pkg, owner, "tool", name, owner)
			default:
				p.clash(pkg, owner, "tool", name, pkg)
			}
		}
	}
}

func (p *planner) checkPromptNames() {
	owners := make(map[string]*Package)
	for _, pkg := range p.packages {
		for _, name := range pkg.promptNames() {
			if owner, taken := owners[name]; taken {
				p.clash(pkg, owner, "prompt", name, pkg)
			} else {
				owners[name] = pkg
			}
		}
	}
}

var clashMessage = regexp.MustCompile(`^duplicate (tool|prompt) name `)

// IsClash reports whether a problem's message is about a name that two packages have, which a prefix would mend.
func IsClash(message string) bool { return clashMessage.MatchString(message) }

// clash fails pkg because an earlier package, owner, has taken a name. The remedy suggests a prefix for renamed.
func (p *planner) clash(pkg, owner *Package, what, name string, renamed *Package) {
	// Two packages with one id are reported as such elsewhere, and no prefix would help them.
	if owner.Manifest.ID != pkg.Manifest.ID {
		p.fail(pkg, fmt.Sprintf("duplicate %s name %q: both %s and %s have it", what, name, owner.Manifest.ID, pkg.Manifest.ID),
			owner.origin(), pkg.origin(),
			fmt.Sprintf("Give one of them a prefix, such as: prefix: %s_", renamed.Manifest.ID))
	}
}
