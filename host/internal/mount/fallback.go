package mount

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// Falling back looks for the nearest generation that mounts. It plans the current file again and again, each time
// with other code for the packages that have failed. Its invariants:
//
//   - A package goes from its wanted code to its last good code to no code, and never back, so the search ends.
//   - Only code comes from the past. Every grant and setting in a plan comes from the current file.
//   - A safeguard is never left out, and neither is a package that a served package depends on.

// A choice is one of the file's packages, with the code that it may still get, best first.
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

// fallBack sets l.Generation to the nearest generation that mounts, if there is one.
func (l *Launch) fallBack(ctx context.Context, serving *Generation) (err error) {
	all := l.choices(ctx)
	var failures failure.List
	for l.Generation == nil {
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
		failures = l.problemsOf(plan, l.wanted)
		switch {
		case len(failures) > 0:
		case len(plan.Packages) == 0 && !l.awaitsComeback(), !l.meetsNeed(plan):
			return nil
		case serving.serves(plan):
			l.keep(serving)
		default:
			l.Generation, failures, err = l.try(ctx, plan, nil, atOnce)
			if err != nil {
				return err
			}
			l.Failures = l.Failures.Extended(failures)
			if l.Generation != nil {
				l.Generation.leftOut = all.exhausted()
			}
		}
	}
	l.recordFallback(ctx, all)
	return nil
}

// awaitsComeback reports whether a generation with no packages is worth serving, because a pinned package may come
// back by itself. If none can, the user has to mend the composition, its lock or the machine, and is told so at once.
func (l *Launch) awaitsComeback() bool {
	lasting := l.Failures.Lasting()
	return l.FallBack && !l.Failures.BlamesMachine() && slices.ContainsFunc(l.Failures, func(f failure.Failure) bool {
		_, pinned := l.lock.Find(f.Source)
		return pinned && !lasting.Blames(f.Source)
	})
}

// meetsNeed reports whether a plan has the tool that Options.Needs names, if it names one.
func (l *Launch) meetsNeed(plan *composition.Plan) bool {
	return l.Needs == "" || slices.ContainsFunc(plan.Packages, func(p composition.Package) bool { return offers(&p, l.Needs) })
}

// recordFallback records the generation that was fallen back to, and notes how it differs from the one that was wanted.
func (l *Launch) recordFallback(ctx context.Context, all choices) {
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
	l.origin = state.OriginFallback
	l.activate(ctx, l.candidate(l.Generation.ID(), &served), leftOut)
}

func (l *Launch) choices(ctx context.Context) (all choices) {
	for i, m := range l.file.Members() {
		wanted := l.wanted[i]
		c := &choice{source: m.Source, name: cmp.Or(wanted.ID, m.Source), safeguard: l.mayBeSafeguard(m, wanted)}
		all = append(all, c)
		if !l.Failures.Blames(m.Source) {
			pin, _ := l.lock.Find(m.Source)
			c.options = append(c.options, option{wanted.code, pin})
		}
		pin, ok := l.good.Find(m.Source)
		if !ok || !l.FallBack {
			continue
		}
		code, err := l.packer.FromLock(ctx, m, pin)
		switch {
		case err != nil:
			l.Logger.Warn("the last good code is unavailable", "package", c.name, "error", err)
		case c.safeguard && !blocks(m, code.Manifest.OnHookFailure, code.Manifest.Hooks):
			// The last good code has no blocking hook, so it cannot stand in for a safeguard.
		case sameCode(code, wanted.code) && !l.failedToResolve(m.Source):
			// The last good code is the wanted code, so trying it again would change nothing.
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

func (l *Launch) failedToResolve(source string) bool {
	return slices.ContainsFunc(l.Failures, func(f failure.Failure) bool { return f.Source == source && f.Phase == failure.Resolve })
}

// code returns the best remaining code of each package that has any.
func (all choices) code() (code []composition.Code) {
	for _, c := range all {
		if len(c.options) > 0 {
			code = append(code, c.options[0].code)
		}
	}
	return code
}

// retreat gives up the code that failures blame. It reports false if they blame no package, so that nothing is left to try.
func (all choices) retreat(failures failure.List) bool {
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

// culprit returns the package that gives up its code when c fails. That is usually c. But if c's last option does not
// resolve, it may need the earlier code of a dependency, so that dependency retreats first.
func (all choices) culprit(c *choice, phase failure.Phase) *choice {
	if phase != failure.Resolve || len(c.options) != 1 {
		return c
	}
	for _, d := range all {
		if len(d.options) > 1 && c.options[0].code.Manifest.Dependencies[d.options[0].code.Manifest.ID] != "" {
			return d
		}
	}
	return c
}

// exhausted returns the names of the packages that have no code left to try.
func (all choices) exhausted() (names []string) {
	for _, c := range all {
		if len(c.options) == 0 {
			names = append(names, text.Line(c.name))
		}
	}
	return names
}

// dropOrphans gives up any code that depends on a package which has been left out. A plan would not notice, since it
// overlooks missing dependencies while any package has no code.
func (all choices) dropOrphans() {
	for again := true; again; {
		again = false
		for _, c := range all {
			if len(c.options) > 0 && !all.satisfy(c.options[0].code.Manifest) {
				c.options, again = c.options[1:], true
			}
		}
	}
}

// satisfy reports whether every dependency of m is among the best remaining code.
func (all choices) satisfy(m *manifest.Manifest) bool {
	for id := range m.Dependencies {
		if !slices.ContainsFunc(all, func(c *choice) bool { return len(c.options) > 0 && c.options[0].code.Manifest.ID == id }) {
			return false
		}
	}
	return true
}
