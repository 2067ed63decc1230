package composition

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/suggest"
)

// A graph holds the dependencies of each package. Packages are named by their index in the file, and each list
// is in rising order.
type graph [][]int

// order checks ids and dependencies, and puts p.packages in mount order.
func (p *planner) order() {
	g := p.dependencies(p.placesByID())
	for i, pkg := range p.packages {
		cycle := g.cycleThrough(i)
		if cycle == nil {
			continue
		}
		ids := make([]string, len(cycle))
		for n, place := range cycle {
			ids[n] = p.packages[place].Manifest.ID
		}
		p.fail(pkg, "dependency cycle: "+strings.Join(ids, " -> "), "Remove one of these dependencies from its manifest.")
	}
	ordered := make([]*Package, 0, len(g))
	for _, place := range g.sorted() {
		ordered = append(ordered, p.packages[place])
	}
	p.packages = ordered
}

func (p *planner) placesByID() map[string]int {
	places := make(map[string]int)
	for i, pkg := range p.packages {
		first, taken := places[pkg.Manifest.ID]
		if !taken {
			places[pkg.Manifest.ID] = i
			continue
		}
		other := p.packages[first]
		p.fail(pkg, fmt.Sprintf("duplicate package id %q: both %s and %s have it", pkg.Manifest.ID, other.Source, pkg.Source),
			other.origin(), pkg.origin(), "Remove one of them, or change the id in its manifest and its code.")
	}
	return places
}

func (p *planner) dependencies(places map[string]int) graph {
	g := make(graph, len(p.packages))
	ids := slices.Sorted(maps.Keys(places))
	for i, pkg := range p.packages {
		for _, id := range slices.Sorted(maps.Keys(pkg.Manifest.Dependencies)) {
			constraint := pkg.Manifest.Dependencies[id]
			place, ok := places[id]
			if !ok {
				if len(p.unresolved) == 0 {
					p.fail(pkg, fmt.Sprintf("missing dependency: %s needs %s %s, which is not among the packages%s", pkg.Manifest.ID, id, constraint, suggest.Hint(id, ids)),
						fmt.Sprintf("Add its source to the packages of %s, then run: frockhost lock", pkg.Position.File))
				}
				continue
			}
			if found := p.packages[place]; !found.Manifest.Satisfies(constraint) {
				p.fail(pkg, fmt.Sprintf("incompatible dependency: %s needs %s %s, but its version is %s", pkg.Manifest.ID, id, constraint, found.Manifest.Version),
					found.origin(), "Use versions of the two that fit, then run: frockhost lock")
			}
			g[i] = append(g[i], place)
		}
		slices.Sort(g[i])
	}
	return g
}

// sorted returns the mount order. That is the file's order, except that each dependency moves to just before the
// first package that needs it. Every package is listed once, even if there are cycles.
func (g graph) sorted() []int {
	order := make([]int, 0, len(g))
	seen := make([]bool, len(g))
	var visit func(int)
	visit = func(place int) {
		if seen[place] {
			return
		}
		seen[place] = true
		for _, dependency := range g[place] {
			visit(dependency)
		}
		order = append(order, place)
	}
	for place := range g {
		visit(place)
	}
	return order
}

// cycleThrough returns a shortest path from start back to start, or nil.
func (g graph) cycleThrough(start int) []int {
	reachedFrom := slices.Repeat([]int{-1}, len(g))
	for queue := []int{start}; len(queue) > 0 && reachedFrom[start] < 0; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if reachedFrom[next] < 0 {
				reachedFrom[next] = queue[0]
				queue = append(queue, next)
			}
		}
	}
	if reachedFrom[start] < 0 {
		return nil
	}
	path := []int{start}
	for place := reachedFrom[start]; place != start; place = reachedFrom[place] {
		path = append(path, place)
	}
	path = append(path, start)
	slices.Reverse(path)
	return path
}
