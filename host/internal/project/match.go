package project

// This file finds a composition's entry in the index.
//
// A composition that asks for its data may be one that the index knows, at the same path or after a move
// or a rename. It may also be a copy of a known one, or another project that runs the same code. The
// first kind must get its data, and the others must not. There are four kinds of evidence, which
// evidence.go gathers:
//
//   - The project id in the lock. A copy has it too, and a lock from release 0.1.0 has none.
//   - The folder. It is the same one if it was made at the same instant, or if it carries the state folder.
//   - The code that the lock pins. Unrelated projects often share it, so it never moves data by itself.
//   - The generation that last ran before there was an index, which covers config, grants and policy too.
//
// The first of these rules that applies chooses the entry:
//
//  1. It has stayed: an entry at the composition's path has the same id, folder or code.
//  2. It has moved: exactly one entry at another path has the same id, folder or generation, and its
//     composition is no longer there. If that is still there, this one is a copy.
//  3. It has changed in place: an entry is at the composition's path, and nothing shows that another
//     project has taken that path.
//
// If no rule applies, the composition is new and starts empty.

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// A lookup is the search of an index for one composition's entry. Its paths have their links resolved.
type lookup struct {
	index    *index
	request  Request
	stateDir string

	path, dir  string // These are the composition's file and its folder.
	born       int64  // born is when the composition's folder was made, or 0 if that is unknown.
	holdsState bool   // holdsState says that the state folder is inside the composition's folder.
	// lock holds the project id and the code digest from the composition's lock file.
	lock lockIdentity
	// sources lists where each of the composition's packages comes from, sorted.
	sources []string

	// locks caches what locksIn found in each folder: the project id and code digest of each lock file.
	locks map[string]map[string]lockIdentity
}

func newLookup(r Request, x *index) *lookup {
	l := &lookup{
		index: x, request: r, stateDir: resolved(r.StateDir), path: resolvedFile(r.File.Path()),
		lock: identityOf(r.Lock), sources: sourcesOf(r.File.Members()), locks: map[string]map[string]lockIdentity{},
	}
	l.dir = filepath.Dir(l.path)
	l.born = birthOf(l.dir)
	l.holdsState = hostfs.Within(l.stateDir, l.dir) || hostfs.Within(r.StateDir, r.File.Dir())
	return l
}

// match returns the composition's entry, or nil if the composition is new to the index.
func (l *lookup) match() *entry {
	var here, elsewhere []*entry
	for _, e := range slices.Backward(l.index.Compositions) { // The newest entry for a path is tried first.
		if l.expectedPath(e) != l.path {
			elsewhere = append(elsewhere, e)
		} else if !l.wasRenamed(e) {
			here = append(here, e)
		}
	}
	if e := l.stayed(here); e != nil {
		return e
	}
	if e := l.moved(elsewhere); e != nil {
		return e
	}
	return first(here, l.changedInPlace)
}

// stayed chooses among the index entries that are recorded at the composition's own path. It prefers one with the
// same project id, then one whose folder is the same, then one with the same pinned code. It returns nil if none
// matches.
func (l *lookup) stayed(here []*entry) *entry {
	return cmp.Or(
		first(here, l.lock.sameID),
		first(here, func(e *entry) bool { return l.sameFolder(e) && !l.lock.otherID(e) }),
		first(here, l.lock.couldBelongTo),
	)
}

// moved returns the index entry, recorded at another path, that describes the composition before it moved, or nil.
// If several could, it prefers those whose folder is the same one under a new path, and then those with the same
// file name. If several still remain, it does not guess.
func (l *lookup) moved(elsewhere []*entry) *entry {
	origins := filter(elsewhere, l.mayHaveMovedFrom)
	origins = prefer(origins, l.sameFolder)
	origins = prefer(origins, l.sameFileName)
	if len(origins) == 1 && l.gone(origins[0]) {
		return origins[0]
	}
	return nil
}

// mayHaveMovedFrom reports whether the composition may be the one that an index entry records at another path,
// judging by its project id, its folder and the generation that it last ran.
func (l *lookup) mayHaveMovedFrom(e *entry) bool {
	belongsToSibling := l.siblingLock(e).couldBelongTo(e)
	if l.lock.otherID(e) || belongsToSibling {
		return false
	}
	samePackages := l.lock.couldBelongTo(e) || slices.Equal(l.sources, e.Sources)
	return l.lock.sameID(e) || l.sameFolder(e) && samePackages || l.sameGeneration(e)
}

// changedInPlace reports whether an index entry at the composition's path still describes this composition,
// although the lock file no longer matches the entry. That happens when two people lock separately and then merge,
// which changes the project id, and when a deployment makes a new folder each time.
func (l *lookup) changedInPlace(e *entry) bool {
	if l.sameFolder(e) {
		return true
	}
	// If the folder was made anew and has no lock file, or one without the entry's project id, it holds a new
	// project.
	folderIsNew := l.born != 0 && e.Born != 0
	lostLock := e.ID != "" || e.Code != "" && l.request.Lock == nil
	if l.lock.otherID(e) || folderIsNew && lostLock {
		return false
	}
	return l.sharesSource(e)
}

// updateEntry records in an index entry what its composition is like now. After a move that no matching project id
// proves, it keeps the old description too, so that the user can be told of the move and can undo it.
func (l *lookup) updateEntry(e *entry) {
	if l.expectedPath(e) != l.path {
		l.index.mustSave = true
		if e.Path != "" && !l.lock.sameID(e) {
			e.Move = &unprovenMove{From: e.lastSeen}
		}
	}
	e.Path, e.StateDir, e.Born, e.Sources = rawString(l.path), rawString(l.stateDir), l.born, l.sources
	e.ID = cmp.Or(l.lock.id, e.ID)
	e.Code = cmp.Or(l.lock.code, e.Code)
}

func sourcesOf(members []composition.Member) (sources []string) {
	for _, m := range members {
		sources = append(sources, m.Source)
	}
	slices.Sort(sources)
	return sources
}

// filter returns a new list of the items that keep accepts.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// prefer returns the items that better accepts, or all of them if it accepts none.
func prefer[T any](items []T, better func(T) bool) []T {
	if some := filter(items, better); len(some) > 0 {
		return some
	}
	return items
}

// first returns the first of the entries that accept accepts, or nil.
func first(entries []*entry, accept func(*entry) bool) *entry {
	if i := slices.IndexFunc(entries, accept); i >= 0 {
		return entries[i]
	}
	return nil
}
