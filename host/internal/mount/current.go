package mount

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/caller"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

// A currentConfig is the last valid composition file, which says what the operator allows now. Every
// generation is held to it from the moment that it is read, even if it never mounts. It does not change.
type currentConfig struct {
	file    *composition.File
	members map[string]composition.Member // The file's packages, by source.
	policy  *policy.Policy
}

// Enforce puts file in force, and at once takes from running packages whatever it no longer grants them. Calls
// to Enforce must not overlap each other, but may overlap a mount.
func (e *Environment) Enforce(file *composition.File) error {
	rules, err := policy.New(file.Policy(), e.currentPolicy())
	if err != nil {
		return err
	}
	current := &currentConfig{file: file, members: map[string]composition.Member{}, policy: rules}
	for _, m := range file.Members() {
		current.members[m.Source] = m
	}
	e.learnSecrets(file)
	e.current.Store(current)
	e.registry.restrict(file)
	return nil
}

// CurrentFile returns the file in force or, in a trial, the file that is being tried.
func (e *Environment) CurrentFile() *composition.File {
	if current := e.current.Load(); current != nil {
		return current.file
	}
	return e.opened
}

// currentPolicy returns the policy of the file in force, or nil in a trial.
func (e *Environment) currentPolicy() *policy.Policy {
	if current := e.current.Load(); current != nil {
		return current.policy
	}
	return nil
}

// Decide denies a tool that has been withdrawn. Any other call must pass both the generation's own policy and
// that of the file in force.
func (g *Generation) Decide(_ context.Context, req policy.Request) policy.Decision {
	if reason := g.withdrawn(req.Tool); reason != "" {
		return policy.Decision{Action: composition.Deny, Reason: reason}
	}
	return policy.Stricter(g.policy, cmp.Or(g.env.currentPolicy(), g.policy), req)
}

// Allows reports whether Decide would allow a call outright, and takes no rate quota.
func (g *Generation) Allows(_ context.Context, req policy.Request) bool {
	return g.withdrawn(req.Tool) == "" && g.policy.Allows(req) && cmp.Or(g.env.currentPolicy(), g.policy).Allows(req)
}

// Forbids reports whether Decide would deny every call to a tool.
func (g *Generation) Forbids(_ context.Context, by caller.Caller, tool string) bool {
	req := policy.Request{Caller: by, Tool: tool}
	return g.withdrawn(tool) != "" || g.policy.Forbids(req) || cmp.Or(g.env.currentPolicy(), g.policy).Forbids(req)
}

const reasonChanged = "it has been withdrawn, because its server no longer describes it as it was pinned"

// withdrawn says why one of the generation's tools may no longer be called, or returns "". A new prefix withdraws
// the old names, since the rules, hooks and grants that are written for the new names would miss them.
func (g *Generation) withdrawn(name string) string {
	t, current := g.served[name], g.env.current.Load()
	switch {
	case t == nil: // The tool runs in the host's process.
		return ""
	case t.changed():
		return reasonChanged
	case current == nil:
		return ""
	}
	switch now, listed := current.members[t.pkg.Source]; {
	case !listed:
		return fmt.Sprintf("the composition no longer lists package %s", t.pkg.Manifest.ID)
	case now.Prefix != t.pkg.Prefix && t.sentAs == t.declared.Name: // The tools for resources and prompts have no prefix.
		return fmt.Sprintf("it has been renamed to %s", now.Prefix+t.declared.Name)
	case !now.Registers(t.declared.Name):
		return fmt.Sprintf("the composition no longer lists it among the tools of package %s", t.pkg.Manifest.ID)
	}
	return ""
}

// WithoutChangedTools returns view less the tools that their servers have changed since they were pinned.
func (g *Generation) WithoutChangedTools(view *pipeline.View) *pipeline.View {
	if !g.hasServers {
		return view
	}
	return view.Narrow(reasonChanged, func(t *pipeline.Tool) bool { return !t.Opaque || !g.served[t.Name].changed() })
}

// stillHooks reports whether the file in force lets a package's hook see an event, which is about call unless
// that is nil. A safeguard sees everything until its generation is replaced, since the safeguard that is to take
// its place may not be running before then.
func (g *Generation) stillHooks(p *composition.Package, call *wire.ToolCall) bool {
	current := g.env.current.Load()
	if current == nil || isSafeguard(p) && !g.replaced.Load() {
		return true
	}
	now, listed := current.members[p.Source]
	return listed && (call == nil || now.Hooks.Tools == nil || composition.MatchesAny(now.Hooks.Tools, call.GetName()))
}

// Scheduler returns the package that is to get owner's scheduled calls. It returns nil unless both the generation
// and the file in force give that package the schedule grant, and the same prefix.
func (g *Generation) Scheduler(owner schedule.Owner) *composition.Package {
	i := slices.IndexFunc(g.packages, func(m *mountedPackage) bool {
		return m.owner.Source == owner.Source && m.owner.PackageID == owner.PackageID
	})
	if i < 0 {
		return nil
	}
	p := &g.plan.Packages[i]
	if now := g.env.current.Load().members[p.Source]; !p.Grants.Schedule || !now.Grants.Schedule || now.Prefix != p.Prefix {
		return nil
	}
	return p
}
