package project

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/internal/subpath"
)

// A claim is a composition that looks for its entry in an index. It takes, in this order:
//
//  1. The entry at its path, if its lock fits that entry, or if the folder is the very same and the lock
//     has no other id. So a deleted lock changes nothing.
//  2. The one entry elsewhere that it resembles, if that entry's place has lost it. This is a move or a
//     new name. If the place still has it, the claim is a copy.
//  3. The entry at its path, unless something shows that another project has taken that path.
//  4. A new entry.
type claim struct {
	index    *index
	stateDir string // this and the next two have their links resolved
	path     string
	dir      string
	born     int64
	// holdsState says that the state folder is in dir, and so came with it.
	holdsState bool
	locked     bool
	signature
	sources []string

	locks map[string]map[string]signature // by folder, as far as they have been read
}

func newClaim(r Request, x *index) *claim {
	c := &claim{
		index: x, stateDir: resolved(r.StateDir), path: resolvedFile(r.File.Path()),
		locked: r.Lock != nil, signature: signatureOf(r.Lock), locks: map[string]map[string]signature{},
	}
	c.dir = filepath.Dir(c.path)
	c.born = birthOf(c.dir)
	c.holdsState = subpath.Within(c.stateDir, c.dir) || subpath.Within(r.StateDir, r.File.Dir())
	for _, m := range r.File.Members() {
		c.sources = append(c.sources, m.Source)
	}
	slices.Sort(c.sources)
	return c
}

// match returns the claim's entry, or nil if it needs a new one.
func (c *claim) match() *entry {
	var here, elsewhere []*entry
	for _, e := range c.index.Compositions {
		if c.where(e) != c.path {
			elsewhere = append(elsewhere, e)
		} else if !c.renamed(e) {
			here = append(here, e)
		}
	}
	slices.Reverse(here) // the newest first
	for _, proves := range []func(*entry) bool{
		func(e *entry) bool { return e.ID != "" && e.ID == c.id },
		func(e *entry) bool { return c.inFolderOf(e) && !c.contradicts(e) },
		c.fits,
	} {
		if i := slices.IndexFunc(here, proves); i >= 0 {
			return here[i]
		}
	}
	if e := c.origin(elsewhere); e != nil {
		return e
	}
	if i := slices.IndexFunc(here, c.succeeds); i >= 0 {
		return here[i]
	}
	return nil
}

// where returns the path at which e's composition is to be expected. If the state folder is not where
// it was, the composition has either stayed behind or come along.
func (c *claim) where(e *entry) string {
	was, wasState := string(e.Path), string(e.StateDir)
	if wasState == c.stateDir || filepath.Dir(was) == c.dir || exists(was) && !exists(wasState) {
		return was
	}
	if along := from(c.stateDir, relative(wasState, was)); exists(filepath.Dir(along)) {
		return along
	}
	return was
}

// inFolderOf reports whether the claim's folder is known to be the one that e was seen in, wherever
// that was, or a copy of it that has its own copy of the state.
func (c *claim) inFolderOf(e *entry) bool {
	return c.born != 0 && c.born == e.Born || c.holdsState && filepath.Dir(c.where(e)) == c.dir
}

// renamed reports whether e, which is at the claim's path, has left it for a name that no entry has yet.
func (c *claim) renamed(e *entry) bool {
	if e.ID == "" || e.ID == c.id {
		return false
	}
	for name, lock := range c.locksIn(c.dir) {
		if lock.id == e.ID && !slices.ContainsFunc(c.index.Compositions, func(o *entry) bool { return o.ID == e.ID && stem(string(o.Path)) == name }) {
			return true
		}
	}
	return false
}

// origin returns the entry that the claim has been moved or renamed from, if just one can be that.
func (c *claim) origin(entries []*entry) *entry {
	kin := only(entries, func(e *entry) bool { return c.resembles(e) && !c.beside(e) })
	for _, closer := range []func(*entry) bool{
		c.inFolderOf,
		func(e *entry) bool { return filepath.Base(string(e.Path)) == filepath.Base(c.path) },
	} {
		if some := only(kin, closer); len(some) > 0 {
			kin = some
		}
	}
	if len(kin) == 1 && c.gone(kin[0]) {
		return kin[0]
	}
	return nil
}

func (c *claim) resembles(e *entry) bool {
	return c.fits(e) || !c.contradicts(e) && c.inFolderOf(e) && slices.Equal(c.sources, e.Sources)
}

// beside reports whether another composition in the claim's folder has e's name and e's lock.
func (c *claim) beside(e *entry) bool {
	name := filepath.Base(string(e.Path))
	return name != filepath.Base(c.path) && exists(filepath.Join(c.dir, name)) && c.locksIn(c.dir)[stem(name)].fits(e)
}

// gone reports whether e's place has lost it.
func (c *claim) gone(e *entry) bool {
	file := c.where(e)
	dir := filepath.Dir(file)
	locks := c.locksIn(dir)
	switch {
	case file == c.path:
		return true
	case dir == c.dir:
		return !exists(file) || e.ID != "" && e.ID == c.id && locks[stem(file)].id != e.ID
	case exists(file) && (!locks[stem(file)].contradicts(e) || e.Born != 0 && e.Born == birthOf(dir)):
		return false
	}
	for _, lock := range locks {
		if lock.fits(e) {
			return false // it has only been renamed there
		}
	}
	return true
}

// succeeds reports whether the claim is e, which is at its path, though the lock does not show it. A
// lock gets another id when two people lock apart and merge, and a deployment makes a new folder.
func (c *claim) succeeds(e *entry) bool {
	if c.inFolderOf(e) {
		return true
	}
	newFolder := c.born != 0 && e.Born != 0
	hadLock := e.ID != "" || e.Code != "" && !c.locked
	return !c.contradicts(e) && c.sharesSource(e) && (!newFolder || !hadLock)
}

func (c *claim) sharesSource(e *entry) bool {
	return slices.ContainsFunc(e.Sources, func(source string) bool {
		_, shared := slices.BinarySearch(c.sources, source)
		return shared
	})
}

// neighbour reports whether e is another composition of the claim's project.
func (c *claim) neighbour(e *entry) bool {
	file := c.where(e)
	if filepath.Dir(file) == c.dir {
		return c.inFolderOf(e) || file != c.path && exists(file) && !c.locksIn(c.dir)[stem(file)].contradicts(e)
	}
	// The folder may have been moved, with e not yet used in it.
	return (c.beside(e) || c.inFolderOf(e) && c.sharesSource(e)) && c.gone(e)
}

// enter adds an entry for the claim, which notes whose data might have been its own.
func (c *claim) enter() *entry {
	all := c.index.Compositions
	e := &entry{record: newRecord()}
	project := c.project()
	e.Name = anyBytes(unused(path.Join(project, filepath.Base(c.path)), func(name string) bool {
		return slices.ContainsFunc(all, func(o *entry) bool { return string(o.Name) == name || string(o.History) == name })
	}))
	e.History = e.Name
	for _, o := range all {
		copied := c.fits(o) && o.project() != e.project()
		if !c.beside(o) && (copied || c.mayBe(o) && c.gone(o)) {
			e.Apart = append(e.Apart, o.Key)
		}
	}
	c.index.Compositions, c.index.binds = append(all, e), true
	return e
}

// mayBe reports whether the claim has enough in common with e to be worth a warning.
func (c *claim) mayBe(e *entry) bool {
	return c.fits(e) || c.sharesSource(e) && (!c.contradicts(e) || c.where(e) == c.path)
}

// project returns the name of the project that a new entry joins.
func (c *claim) project() string {
	all := c.index.Compositions
	neighbours := only(all, c.neighbour)
	if inFolder := only(neighbours, func(e *entry) bool { return filepath.Dir(c.where(e)) == c.dir }); len(inFolder) > 0 {
		return string(inFolder[len(inFolder)-1].project())
	}
	if len(neighbours) > 0 && !slices.ContainsFunc(neighbours, func(e *entry) bool { return e.project() != neighbours[0].project() }) {
		return string(neighbours[0].project())
	}
	taken := map[string]bool{}
	for _, e := range all {
		taken[string(e.project())] = true
	}
	return unused(path.Dir(relative(c.stateDir, c.path)), func(name string) bool { return taken[name] })
}

// record makes e say what the claim is like now.
func (c *claim) record(e *entry) {
	if c.where(e) != c.path {
		c.index.binds = true
	}
	e.Path, e.StateDir, e.Born, e.Sources = anyBytes(c.path), anyBytes(c.stateDir), c.born, c.sources
	if c.id != "" {
		e.ID = c.id
	}
	if c.code != "" {
		e.Code = c.code
	}
}

func (c *claim) locksIn(dir string) map[string]signature {
	if c.locks[dir] == nil {
		c.locks[dir] = locksIn(dir)
	}
	return c.locks[dir]
}

// only returns a new list of the items that keep accepts.
func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
