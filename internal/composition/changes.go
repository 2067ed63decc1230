package composition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// Changes says in plain words how l differs from previous, which may be nil. It returns a line for each
// difference. Each line begins with the package's id and is safe to print.
func (l *Lock) Changes(previous *Lock) []string {
	return DetailedChanges(l, previous, func(_, _ Pin) []string { return nil })
}

// DetailedChanges is like [Lock.Changes], and follows the lines of each package in l with those that details gives.
// For a package that is new, old is the pin that had its id, if that pin is gone, and otherwise zero.
func DetailedChanges(l, previous *Lock, details func(old, pin Pin) []string) []string {
	var lines []string
	say := func(id string, changes ...string) {
		for _, change := range changes {
			lines = append(lines, text.Line(id+": "+change))
		}
	}
	for _, pin := range l.pins() {
		old, ok := previous.Find(pin.Source)
		if ok {
			say(pin.ID, pin.changes(old)...)
		} else {
			say(pin.ID, fmt.Sprintf("added at %s, from %s", pin.Version, pin.Source))
			say(pin.ID, pin.authorityChanges(Pin{})...)
			old = l.replacedIn(previous, pin.ID)
		}
		say(pin.ID, details(old, pin)...)
	}
	for _, old := range previous.pins() {
		if _, ok := l.Find(old.Source); !ok {
			say(old.ID, fmt.Sprintf("removed (was %s, from %s)", old.Version, old.Source))
			say(old.ID, Pin{}.authorityChanges(old)...)
		}
	}
	return lines
}

// replacedIn returns the pin in previous with the given id whose source l lacks, or else the zero pin.
func (l *Lock) replacedIn(previous *Lock, id string) Pin {
	for _, old := range previous.pins() {
		if _, kept := l.Find(old.Source); old.ID == id && !kept {
			return old
		}
	}
	return Pin{}
}

func (p Pin) changes(old Pin) []string {
	var lines []string
	compare := func(what, was, is string) {
		if was != is {
			lines = append(lines, fmt.Sprintf("%s changed from %s to %s", what, was, is))
		}
	}
	compare("id", old.ID, p.ID)
	compare("version", old.Version, p.Version)
	if p.Origin != nil && old.Origin != nil {
		const none = "the default branch"
		compare("ref", cmp.Or(old.Origin.Ref, none), cmp.Or(p.Origin.Ref, none))
		compare("revision", old.Origin.Revision, p.Origin.Revision)
	}
	compare("runtime", string(old.Runtime), string(p.Runtime))
	if p.Manifest != old.Manifest {
		lines = append(lines, "manifest changed")
	}
	platforms := slices.Sorted(maps.Keys(p.Artifacts))
	rebuilt := slices.DeleteFunc(slices.Clone(platforms), func(platform string) bool {
		was, ok := old.Artifacts[platform]
		return !ok || was == p.Artifacts[platform]
	})
	if slices.Contains(rebuilt, AnyPlatform) {
		lines = append(lines, "code changed")
	} else if len(rebuilt) > 0 {
		lines = append(lines, "code changed for "+strings.Join(rebuilt, ", "))
	}
	if p.Build != nil && old.Build != nil && p.Runtime == old.Runtime {
		compare("toolchain", old.Build.Go, p.Build.Go)
		compare("bundler", old.Build.Bundler, p.Build.Bundler)
		compare("build recipe", fmt.Sprint(old.Build.Recipe), fmt.Sprint(p.Build.Recipe))
	}
	if blocksMore(old.OnHookFailure, p.OnHookFailure, p.Hooks) {
		lines = append(lines, "no longer blocks when its hook fails")
	} else if blocksMore(p.OnHookFailure, old.OnHookFailure, p.Hooks) {
		lines = append(lines, "now blocks when its hook fails")
	}
	return slices.Concat(lines, setChanges("platform", slices.Collect(maps.Keys(old.Artifacts)), platforms), p.authorityChanges(old))
}

// blocksMore reports whether the failure of one of hooks would block a call under the setting a, but not under
// b.
func blocksMore(a, b manifest.OnFailure, hooks []manifest.Event) bool {
	return slices.ContainsFunc(hooks, func(event manifest.Event) bool { return a.Blocks(event) && !b.Blocks(event) })
}

func (p Pin) authorityChanges(old Pin) []string {
	return slices.Concat(
		setChanges("the remote address", strings.Fields(old.URL), strings.Fields(p.URL)),
		setChanges("tool", old.Tools, p.Tools),
		setChanges("hook", old.Hooks, p.Hooks),
		setChanges("permission", old.Permissions, p.Permissions),
	)
}

func setChanges[S ~string](noun string, was, is []S) []string {
	var lines []string
	report := func(verb string, these, butNot []S) {
		var names []string
		butNot = sorted(butNot)
		for _, s := range sorted(these) {
			if _, found := slices.BinarySearch(butNot, s); !found {
				names = append(names, string(s))
			}
		}
		switch len(names) {
		case 0:
		case 1:
			lines = append(lines, verb+" "+noun+" "+names[0])
		default:
			lines = append(lines, verb+" "+noun+"s "+strings.Join(names, ", "))
		}
	}
	report("gains", is, was)
	report("loses", was, is)
	return lines
}
