package host

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/wire"
)

// An authority is the last valid file: what the operator allows now. Every generation is held to it
// from the moment that it is read, whatever becomes of its mount. It does not change.
type authority struct {
	file    *composition.File
	members map[string]composition.Member // by source
}

// enforce makes file the authority. Calls must not overlap, but may overlap a mount.
func (s *site) enforce(file *composition.File) error {
	rules, err := policy.New(file.Policy(), s.policy.Load())
	if err != nil {
		return err
	}
	a := &authority{file: file, members: map[string]composition.Member{}}
	for _, m := range file.Members() {
		a.members[m.Source] = m
	}
	s.learnSecrets(file)
	s.policy.Store(rules)
	s.authority.Store(a)
	s.pool.restrict(file)
	return nil
}

// withdrawn says why a tool of g may no longer be called, or returns "". A new prefix withdraws the
// old names, since the rules, hooks and grants that are written for the new ones would miss them.
func (g *generation) withdrawn(tool string) string {
	if reason := g.drifted(tool); reason != "" {
		return reason
	}
	a, p := g.site.authority.Load(), g.owners[tool]
	if a == nil || p == nil {
		return ""
	}
	switch now, listed := a.members[p.Source]; {
	case !listed:
		return fmt.Sprintf("the composition no longer lists package %s", p.Manifest.ID)
	case now.Prefix != p.Prefix:
		return fmt.Sprintf("it has been renamed to %s", now.Prefix+tool[len(p.Prefix):])
	case !now.Registers(tool[len(p.Prefix):]):
		return fmt.Sprintf("the composition no longer lists it among the tools of package %s", p.Manifest.ID)
	}
	return ""
}

// drifted says why tool is no longer the one that was pinned, or returns "".
func (g *generation) drifted(tool string) string {
	s := g.servers[tool]
	if s == nil {
		return ""
	}
	return s.spec.Withdrawn(tool[len(g.owners[tool].Prefix):])
}

// undrifted returns view less the tools that servers have changed so far.
func (g *generation) undrifted(view *pipeline.View) *pipeline.View {
	if len(g.servers) == 0 {
		return view
	}
	return view.Narrow(instance.Drifted, func(t *pipeline.Tool) bool { return g.drifted(t.Name) == "" })
}

// shows reports whether p's hook may still see an event, which is about call unless that is nil. A
// safeguard goes on until its generation has a successor, which may bring the one that replaces it.
func (g *generation) shows(p *composition.Package, call *wire.ToolCall) bool {
	a := g.site.authority.Load()
	if a == nil || isSafeguard(p) && !g.replaced.Load() {
		return true
	}
	now, listed := a.members[p.Source]
	return listed && (call == nil || now.Hooks.Tools == nil || composition.MatchesAny(now.Hooks.Tools, call.GetName()))
}

func isSafeguard(p *composition.Package) bool {
	return p.Hooks.OnFailure.BlocksAny(p.Manifest.Hooks)
}

// guardedAs reports whether g has every safeguard of plan, with the same code and settings.
func (g *generation) guardedAs(plan *composition.Plan) bool {
	for i := range plan.Packages {
		want := &plan.Packages[i]
		if isSafeguard(want) && !slices.ContainsFunc(g.plan.Packages, func(p composition.Package) bool {
			return p.Source == want.Source && p.InstanceID == want.InstanceID && reflect.DeepEqual(p.Hooks, want.Hooks)
		}) {
			return false
		}
	}
	return true
}

// currentFile returns the file in force, or where nothing is served, the one being checked.
func (s *site) currentFile() *composition.File {
	if a := s.authority.Load(); a != nil {
		return a.file
	}
	return s.file
}
