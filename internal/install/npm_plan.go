package install

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// What "npm ci" makes of a lock depends on more than the lock. It leaves out an optional package that wants another
// Node.js or whose download fails, obeys settings such as omit and legacy-peer-deps, and follows the shrinkwraps inside
// tarballs, which may lead to git. So frockhost chooses a platform's packages itself, and gives npm a plan: a lock in
// which each of those packages is required, at its place, and nothing else is mentioned.

// An npmEdge leads from a package to one that it depends on.
type npmEdge struct {
	to       string
	optional bool
}

// edges returns the dependencies of the package at path that the lock has, each found as Node.js would find it.
func (l *npmLock) edges(path string) []npmEdge {
	e := l.Packages[path]
	var edges []npmEdge
	for _, group := range []map[string]string{e.Dependencies, e.DevDependencies, e.OptionalDependencies, e.PeerDependencies} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			_, required := e.Dependencies[name]
			_, optional := e.OptionalDependencies[name]
			if to, ok := l.find(path, name); ok {
				edges = append(edges, npmEdge{to, optional || !required && e.PeerDependenciesMeta[name].Optional})
			}
		}
	}
	return edges
}

func (l *npmLock) find(from, name string) (path string, ok bool) {
	for {
		path = joinPath(from, name)
		if l.Packages[path] != nil || from == "" {
			return path, l.Packages[path] != nil
		}
		from, _ = splitPath(from)
	}
}

// npmWords has npm's names for the systems and processors that Go names otherwise.
var npmWords = map[string]string{"windows": "win32", "solaris": "sunos", "amd64": "x64", "386": "ia32", "ppc64le": "ppc64"}

// runsOn reports whether the package has been built for p. One pin stands for all of Linux, so Linux means glibc.
func (e *npmEntry) runsOn(p Platform) bool {
	return e.OS.admits(cmp.Or(npmWords[p.OS], p.OS)) && e.CPU.admits(cmp.Or(npmWords[p.Arch], p.Arch)) &&
		(len(e.Libc) == 0 || p.OS == "linux" && e.Libc.admits("glibc"))
}

// unusable maps each package that cannot run on p to the package that is to blame: itself, or one that it requires.
func (l *npmLock) unusable(p Platform) map[string]string {
	blame, requiredBy := map[string]string{}, map[string][]string{}
	var queue []string
	for _, path := range append(l.paths(), "") {
		if path != "" && !l.Packages[path].runsOn(p) {
			blame[path], queue = path, append(queue, path)
		}
		for _, edge := range l.edges(path) {
			if !edge.optional {
				requiredBy[edge.to] = append(requiredBy[edge.to], path)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, path := range requiredBy[queue[0]] {
			if blame[path] == "" {
				blame[path], queue = blame[queue[0]], append(queue, path)
			}
		}
	}
	return blame
}

// choose returns, in order, the paths of the packages to download for p.
func (l *npmLock) choose(p Platform) ([]string, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	blame := l.unusable(p)
	if culprit := blame[""]; culprit != "" {
		e := l.Packages[culprit]
		return nil, &UnsupportedError{p, fmt.Sprintf("%s is only for %q", l.name(culprit), strings.Join(slices.Concat(e.OS, e.CPU, e.Libc), " "))}
	}
	reached := map[string]bool{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range l.edges(queue[0]) {
			if !reached[edge.to] && blame[edge.to] == "" {
				reached[edge.to], queue = true, append(queue, edge.to)
			}
		}
	}
	return slices.DeleteFunc(l.paths(), func(path string) bool { return !reached[path] || l.isBundled(path) }), nil
}

// plan returns the lock for npm that installs exactly the packages at paths, which are in order. Each package depends
// on those in its own node_modules, so that npm finds nothing to add and nothing to remove.
func (l *npmLock) plan(paths []string) npmLock {
	plan := npmLock{LockfileVersion: 3, Packages: map[string]*npmEntry{"": {Dependencies: map[string]string{}}}}
	for _, path := range paths {
		e := l.Packages[path]
		parent, folder := splitPath(path)
		if plan.Packages[parent] == nil {
			continue
		}
		wanted := e.Version
		if l.name(path) != folder {
			wanted = "npm:" + l.name(path) + "@" + e.Version
		}
		plan.Packages[parent].Dependencies[folder] = wanted
		plan.Packages[path] = &npmEntry{
			Name: e.Name, Version: e.Version, Integrity: e.Integrity, Bin: e.Bin,
			BundleDependencies: e.BundleDependencies, Dependencies: map[string]string{},
		}
	}
	return plan
}
