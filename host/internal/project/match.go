package project

// This file finds a composition's entry in the index.
//
// A composition that asks for its data may be one that the index knows, at the same path or after a move
// or a rename. It may also be a copy of a known one, or another project that runs the same code. The
// first kind must get its data, and the others must not. There are four kinds of evidence:
//
//   - The id in the lock. A copy has it too, and a lock from release 0.1.0 has none.
//   - The folder. It is the same one if it was made at the same instant, or if it carries the state folder.
//   - The code that the lock pins. Unrelated projects often share it, so it never moves data by itself.
//   - The generation that last ran before there was an index, which covers config, grants and policy too.
//
// The first of these rules that applies chooses the entry:
//
//  1. The entry at the composition's own path, if the id, the folder or the code agrees.
//  2. An entry at another path, if the id, the folder or the generation agrees, no other entry agrees as
//     well, and the composition is no longer at that path. If it is still there, this one is a copy.
//  3. The entry at its own path, unless something shows that another project has taken that path.
//
// If none applies, the composition is a newcomer and starts empty.

import (
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// A claim is a composition that looks for its entry in an index.
type claim struct {
	index   *index
	request Request

	stateDir string // this and the next two have their links resolved
	path     string
	dir      string
	born     int64
	// holdsState says that the state folder is in dir, and so came with it.
	holdsState bool
	lock       signature
	sources    []string

	locks map[string]map[string]signature // by folder, as far as they have been read
}

func newClaim(r Request, x *index) *claim {
	c := &claim{
		index: x, request: r, stateDir: resolved(r.StateDir), path: resolvedFile(r.File.Path()),
		lock: signatureOf(r.Lock), sources: sourcesOf(r.File.Members()), locks: map[string]map[string]signature{},
	}
	c.dir = filepath.Dir(c.path)
	c.born = birthOf(c.dir)
	c.holdsState = hostfs.Within(c.stateDir, c.dir) || hostfs.Within(r.StateDir, r.File.Dir())
	return c
}

// match returns the claim's entry, or nil for a newcomer.
func (c *claim) match() *entry {
	var here, elsewhere []*entry
	for _, e := range c.index.Compositions {
		if c.pathOf(e) != c.path {
			elsewhere = append(elsewhere, e)
		} else if !c.hasNewName(e) {
			here = append(here, e)
		}
	}
	slices.Reverse(here) // the newest first
	for _, agrees := range []func(*entry) bool{
		c.lock.sameID,
		func(e *entry) bool { return c.sameFolder(e) && !c.lock.otherID(e) },
		c.lock.fits,
	} {
		if i := slices.IndexFunc(here, agrees); i >= 0 {
			return here[i]
		}
	}
	if e := c.movedFrom(elsewhere); e != nil {
		return e
	}
	if i := slices.IndexFunc(here, c.keepsPath); i >= 0 {
		return here[i]
	}
	return nil
}

// movedFrom applies the second rule. Where several entries agree, one from the same folder goes before
// the others, and then one with the same file name.
func (c *claim) movedFrom(entries []*entry) *entry {
	candidates := only(entries, func(e *entry) bool {
		if c.lock.otherID(e) || c.siblingLock(e).fits(e) {
			return false
		}
		sameContent := c.lock.fits(e) || slices.Equal(c.sources, e.Sources)
		return c.lock.sameID(e) || c.sameFolder(e) && sameContent || c.sameGeneration(e)
	})
	sameName := func(e *entry) bool { return filepath.Base(string(e.Path)) == filepath.Base(c.path) }
	for _, closer := range []func(*entry) bool{c.sameFolder, sameName} {
		if some := only(candidates, closer); len(some) > 0 {
			candidates = some
		}
	}
	if len(candidates) == 1 && c.gone(candidates[0]) {
		return candidates[0]
	}
	return nil
}

// keepsPath applies the third rule. The rule exists because a lock gets another id when two people lock
// apart and merge, and because a deployment makes a new folder each time.
func (c *claim) keepsPath(e *entry) bool {
	if c.sameFolder(e) {
		return true
	}
	newFolder := c.born != 0 && e.Born != 0
	hadLock := e.ID != "" || e.Code != "" && c.request.Lock == nil
	return !c.lock.otherID(e) && c.sharesSource(e) && (!newFolder || !hadLock)
}

// sameFolder reports whether the claim's folder is the one that the entry was last seen in, under any
// path, or is a copy of that folder with its own copy of the state.
func (c *claim) sameFolder(e *entry) bool {
	return c.born != 0 && c.born == e.Born || c.holdsState && filepath.Dir(c.pathOf(e)) == c.dir
}

// sameGeneration reports whether the claim has the code, config, grants and policy that the entry last
// ran with. Grants hold absolute paths, so the composition is tried in the entry's folder and in its own.
// An entry that has an id is known by that instead.
func (c *claim) sameGeneration(e *entry) bool {
	if e.ID != "" || e.Generation == "" || !c.lock.fits(e) {
		return false
	}
	return slices.ContainsFunc([]string{filepath.Dir(string(e.Path)), c.request.File.Dir()}, func(dir string) bool {
		return slices.Contains(c.request.Generations(dir), e.Generation)
	})
}

func (c *claim) sharesSource(e *entry) bool {
	return slices.ContainsFunc(e.Sources, func(source string) bool { return slices.Contains(c.sources, source) })
}

// pathOf returns where to expect an entry's composition. If the state folder has moved, the composition
// has either stayed behind or come along. It has come along if the state folder is inside the claim's
// folder just as it was inside the entry's, whatever stands at the old path now.
func (c *claim) pathOf(e *entry) string {
	old, oldState := string(e.Path), string(e.StateDir)
	if oldState == c.stateDir || filepath.Dir(old) == c.dir {
		return old
	}
	along := from(c.stateDir, relative(oldState, old))
	carried := c.holdsState && filepath.Dir(along) == c.dir
	stayed := exists(old) && !exists(oldState)
	if carried || !stayed && exists(filepath.Dir(along)) {
		return along
	}
	return old
}

// gone reports whether an entry's composition is no longer where the index expects it: the file is
// missing, or another composition stands there. One that has only been renamed within its folder is
// not gone, except to a claim from that same folder.
func (c *claim) gone(e *entry) bool {
	file := c.pathOf(e)
	dir := filepath.Dir(file)
	locks := c.locksIn(dir)
	switch {
	case file == c.path:
		return true
	case dir == c.dir:
		return !exists(file) || c.lock.sameID(e) && !locks[stem(file)].sameID(e)
	case exists(file) && (!locks[stem(file)].otherID(e) || e.Born != 0 && e.Born == birthOf(dir)):
		return false
	}
	for _, lock := range locks {
		if lock.fits(e) {
			return false
		}
	}
	return true
}

// hasNewName reports whether an entry at the claim's path has been renamed, and the claim has only taken
// its old name. That shows in a lock of the same folder which has the entry's id and no entry of its own.
func (c *claim) hasNewName(e *entry) bool {
	if c.lock.sameID(e) {
		return false
	}
	for name, lock := range c.locksIn(c.dir) {
		owns := func(o *entry) bool { return lock.sameID(o) && stem(string(o.Path)) == name }
		if lock.sameID(e) && !slices.ContainsFunc(c.index.Compositions, owns) {
			return true
		}
	}
	return false
}

// siblingLock returns the lock of the other composition in the claim's folder that has an entry's file
// name. It is zero if there is none.
func (c *claim) siblingLock(e *entry) signature {
	name := filepath.Base(string(e.Path))
	if name == filepath.Base(c.path) || !exists(filepath.Join(c.dir, name)) {
		return signature{}
	}
	return c.locksIn(c.dir)[stem(name)]
}

// record brings an entry up to date with the claim that it was chosen for. After a move that no id
// proves, it keeps what it replaces, so that the user can be told and can undo the move.
func (c *claim) record(e *entry) {
	if c.pathOf(e) != c.path {
		c.index.binds = true
		if e.Path != "" && !c.lock.sameID(e) {
			e.Handover = &handover{From: e.sighting}
		}
	}
	e.Path, e.StateDir, e.Born, e.Sources = anyBytes(c.path), anyBytes(c.stateDir), c.born, c.sources
	if c.lock.id != "" {
		e.ID = c.lock.id
	}
	if c.lock.code != "" {
		e.Code = c.lock.code
	}
}

func (c *claim) locksIn(dir string) map[string]signature {
	if c.locks[dir] == nil {
		c.locks[dir] = locksIn(dir)
	}
	return c.locks[dir]
}

func sourcesOf(members []composition.Member) (sources []string) {
	for _, m := range members {
		sources = append(sources, m.Source)
	}
	slices.Sort(sources)
	return sources
}

// only returns a new list of the items that keep accepts.
func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
