package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// Falling back plans the current file again and again, with other code for the members that fail:
//
//   - A member goes from its wanted code to its last good code to none, and never back, so it ends.
//   - Only code comes from the past. Everything else in a plan is the file's.
//   - A safeguard is never left out, nor a package that a served one depends on.

// A choice is a member and the code that it may yet get, best first.
type choice struct {
	source    string
	name      string
	safeguard bool
	options   []option
}

type option struct {
	code composition.Code
	pin  composition.Pin
}

type choices []*choice

// fallBack sets l.gen to the nearest generation that mounts, if there is one.
func (l *launch) fallBack(ctx context.Context, serving *generation) error {
	if len(l.good.Packages) == 0 {
		return nil
	}
	all := l.choices(ctx)
	for failures := []Failure(nil); l.gen == nil; {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if len(failures) > 0 && !all.retreat(failures) {
			return nil
		}
		all.dropOrphans()
		if i := slices.IndexFunc(all, func(c *choice) bool { return c.safeguard && len(c.options) == 0 }); i >= 0 {
			l.notes = append(l.notes, text.Line(all[i].name)+" may block calls, and has no good version.")
			return nil
		}
		plan := l.file.Plan(all.code())
		if failures = l.problemsOf(plan, l.found); len(failures) > 0 {
			continue
		}
		if len(plan.Packages) == 0 {
			return nil
		}
		if serving != nil && plan.ID == serving.plan.ID {
			serving.retain()
			l.gen = serving
			break
		}
		var err error
		if l.gen, failures, err = l.try(ctx, plan, nil, func() bool { return true }); err != nil {
			return err
		}
	}
	l.settle(ctx, all)
	return nil
}

// settle records the generation that was fallen back to, and notes how it differs.
func (l *launch) settle(ctx context.Context, all choices) {
	var served composition.Lock
	var leftOut []composition.Pin
	for _, c := range all {
		if len(c.options) == 0 {
			l.notes = append(l.notes, text.Line(c.name)+" is left out: no version of it works here.")
			if pin, ok := l.good.Find(c.source); ok {
				leftOut = append(leftOut, pin)
			}
			continue
		}
		o := c.options[0]
		served.Packages = append(served.Packages, o.pin)
		if m := o.code.Manifest; o.code.Earlier {
			l.notes = append(l.notes, fmt.Sprintf("%s runs its last good code, version %s.", m.ID, m.Version))
		}
	}
	l.origin = OriginFallback
	l.activate(ctx, l.candidate(l.gen.plan.ID, &served), leftOut)
}

func (l *launch) choices(ctx context.Context) (all choices) {
	for i, m := range l.file.Members() {
		wanted := l.found[i]
		c := &choice{source: m.Source, name: cmp.Or(wanted.id, m.Source), safeguard: l.mayBlock(m, wanted)}
		all = append(all, c)
		if !slices.ContainsFunc(l.failures, func(f Failure) bool { return f.Source == m.Source }) {
			pin, _ := l.lock.Find(m.Source)
			c.options = append(c.options, option{wanted.code, pin})
		}
		pin, ok := l.good.Find(m.Source)
		if !ok {
			continue
		}
		code, err := l.packer.FromLock(ctx, m, pin)
		switch {
		case err != nil:
			l.log.Warn("the last good code is unavailable", "package", c.name, "error", err)
		case c.safeguard && !blocks(m, code.Manifest.OnHookFailure, code.Manifest.Hooks):
			// It would stand in for a safeguard without being one.
		case sameCode(code, wanted.code) && !l.failedToResolve(m.Source):
			// It would only fail to start again.
		default:
			code.Earlier = true
			c.options = append(c.options, option{code, pin})
		}
	}
	return all
}

func sameCode(a, b composition.Code) bool {
	return b.Manifest != nil && a.Artifact == b.Artifact && a.Manifest.Hash() == b.Manifest.Hash()
}

func (l *launch) failedToResolve(source string) bool {
	return slices.ContainsFunc(l.failures, func(f Failure) bool { return f.Source == source && f.Phase == PhaseResolve })
}

func blocks(m composition.Member, declared manifest.OnFailure, hooks []manifest.Event) bool {
	return cmp.Or(m.Hooks.OnFailure, declared).BlocksAny(hooks)
}

// mayBlock reports whether m has to be taken for a safeguard, on whatever evidence there is.
func (l *launch) mayBlock(m composition.Member, wanted resolution) bool {
	good, wasGood := l.good.Find(m.Source)
	if blocks(m, good.OnHookFailure, good.Hooks) {
		return true
	}
	if code := wanted.code.Manifest; code != nil {
		return blocks(m, code.OnHookFailure, code.Hooks)
	}
	if pin, ok := l.lock.Find(m.Source); ok {
		return blocks(m, pin.OnHookFailure, pin.Hooks)
	}
	if m.Hooks.OnFailure != "" {
		return m.Hooks.OnFailure == manifest.Block
	}
	if builtin := l.packer.Builtins[m.Builtin]; builtin != nil {
		return blocks(m, builtin.OnHookFailure, builtin.Hooks)
	}
	if m.Dir != "" {
		if declared, err := manifest.Load(m.Dir); err == nil {
			// An author may have marked a safeguard before its hooks were written into the manifest.
			return declared.OnHookFailure == manifest.Block || blocks(m, declared.OnHookFailure, declared.Hooks)
		}
	}
	// Nothing is known of it. If a package with hooks has just gone, this may be that one, misspelt.
	return !wasGood && slices.ContainsFunc(l.good.Packages, func(pin composition.Pin) bool {
		return len(pin.Hooks) > 0 && !slices.ContainsFunc(l.found, func(r resolution) bool { return r.source == pin.Source })
	})
}

// guardedBy reports whether g has each safeguard that the file asks for, set as the file sets it.
func (l *launch) guardedBy(g *generation) bool {
	var code []composition.Code
	for _, p := range g.plan.Packages {
		code = append(code, composition.Code{Source: p.Source, Manifest: p.Manifest, Artifact: p.Artifact, Earlier: true})
	}
	plan := l.file.Plan(code)
	for i, m := range l.file.Members() {
		if l.mayBlock(m, l.found[i]) && !slices.ContainsFunc(plan.Packages, func(p composition.Package) bool {
			return p.Source == m.Source && isSafeguard(&p)
		}) {
			return false
		}
	}
	return g.guardedAs(plan)
}

func (all choices) code() (code []composition.Code) {
	for _, c := range all {
		if len(c.options) > 0 {
			code = append(code, c.options[0].code)
		}
	}
	return code
}

// withID returns the member whose present code has that id, or nil.
func (all choices) withID(id string) *choice {
	for _, c := range all {
		if len(c.options) > 0 && c.options[0].code.Manifest.ID == id {
			return c
		}
	}
	return nil
}

// retreat gives up the code that failures blame. It reports false if they blame no member.
func (all choices) retreat(failures []Failure) bool {
	blamed := map[*choice]bool{}
	for _, f := range failures {
		if i := slices.IndexFunc(all, func(c *choice) bool { return c.source == f.Source && len(c.options) > 0 }); i >= 0 {
			blamed[all.culprit(all[i], f.Phase)] = true
		}
	}
	for c := range blamed {
		c.options = c.options[1:]
	}
	return len(blamed) > 0
}

// dropOrphans gives up code that lacks a dependency, which a plan lets pass while a member has no code.
func (all choices) dropOrphans() {
	for again := true; again; {
		again = false
		for _, c := range all {
			if len(c.options) > 0 && !all.provide(c.options[0].code.Manifest) {
				c.options, again = c.options[1:], true
			}
		}
	}
}

// culprit returns who gives way when c fails. Earlier code that does not resolve may need the earlier
// code of its dependencies.
func (all choices) culprit(c *choice, phase Phase) *choice {
	if phase != PhaseResolve || len(c.options) != 1 {
		return c
	}
	for _, d := range all {
		if len(d.options) > 1 && c.options[0].code.Manifest.Dependencies[d.options[0].code.Manifest.ID] != "" {
			return d
		}
	}
	return c
}

func (all choices) provide(m *manifest.Manifest) bool {
	for id := range m.Dependencies {
		if all.withID(id) == nil {
			return false
		}
	}
	return true
}
