package mount

import (
	"cmp"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// blocks reports whether any of a package's hooks blocks on failure, by the file's setting or else by the manifest's.
func blocks(m composition.Member, declared manifest.OnFailure, hooks []manifest.Event) bool {
	return cmp.Or(m.Hooks.OnFailure, declared).BlocksAny(hooks)
}

// mayBeSafeguard reports whether a package has to be treated as a safeguard. The package may have failed before its
// manifest could be read, so this goes by the best evidence that there is.
func (l *Launch) mayBeSafeguard(m composition.Member, wanted resolution) bool {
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
	if m.IsFetched() {
		// Without a pin, its manifest is out of reach, and only code that has worked here can show it to be harmless.
		return !wasGood
	}
	if m.Dir != "" {
		if declared, err := manifest.Load(m.Dir); err == nil {
			// An author may have marked a package as blocking before its hooks were written into the manifest.
			return declared.OnHookFailure == manifest.Block || blocks(m, declared.OnHookFailure, declared.Hooks)
		}
	}
	// Nothing is known of the package. If a package with hooks has just left the file, this may be that one, misspelt.
	// On a fresh state folder, only the lock remembers that package.
	known := l.good.Packages
	if l.lock != nil {
		known = slices.Concat(known, l.lock.Packages)
	}
	return !wasGood && slices.ContainsFunc(known, func(pin composition.Pin) bool {
		return len(pin.Hooks) > 0 && !slices.ContainsFunc(l.wanted, func(r resolution) bool { return r.Source == pin.Source })
	})
}

// safeToKeep reports whether a running generation has every safeguard that the file asks for, with the file's settings.
func (l *Launch) safeToKeep(g *Generation) bool {
	var code []composition.Code
	for _, p := range g.plan.Packages {
		code = append(code, composition.Code{Source: p.Source, Manifest: p.Manifest, Artifact: p.Artifact, Earlier: true})
	}
	plan := l.file.Plan(code)
	for i, m := range l.file.Members() {
		if l.mayBeSafeguard(m, l.wanted[i]) && !slices.ContainsFunc(plan.Packages, func(p composition.Package) bool {
			return p.Source == m.Source && isSafeguard(&p)
		}) {
			return false
		}
	}
	return g.hasSafeguardsIn(plan)
}
