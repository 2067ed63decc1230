package project

import (
	"path"
	"path/filepath"
	"slices"
)

// enter adds an entry for the claim to a project. The entry lists those whose data the user may have
// expected it to get: the original of a copy, and similar compositions that are gone.
func (c *claim) enter(project string) *entry {
	all := c.index.Compositions
	e := &entry{record: newRecord()}
	e.Name = anyBytes(unused(path.Join(project, filepath.Base(c.path)), func(name string) bool {
		return slices.ContainsFunc(all, func(o *entry) bool { return string(o.Name) == name || string(o.History) == name })
	}))
	e.History = e.Name
	for _, o := range all {
		sameProject := o.project() == e.project()
		if sameProject && c.siblingLock(o).fits(o) {
			continue
		}
		original := c.lock.fits(o) && !sameProject
		similar := c.lock.fits(o) || c.sharesSource(o) && (!c.lock.otherID(o) || c.pathOf(o) == c.path)
		if original || similar && c.gone(o) {
			e.Apart = append(e.Apart, o.Key)
		}
	}
	c.index.Compositions, c.index.binds = append(all, e), true
	return e
}

// project returns the name of the project that a newcomer joins. That is the project of the other
// compositions in its folder, even if the folder has moved and they have not been used there yet.
func (c *claim) project() string {
	var movedHere []string
	for _, e := range slices.Backward(c.index.Compositions) {
		file := c.pathOf(e)
		if filepath.Dir(file) == c.dir {
			stillThere := file != c.path && exists(file) && !c.locksIn(c.dir)[stem(file)].otherID(e)
			if stillThere || c.sameFolder(e) {
				return string(e.project())
			}
		} else if (c.siblingLock(e).sameID(e) || c.sameFolder(e) && (c.sharesSource(e) || c.siblingLock(e).fits(e))) && c.gone(e) {
			movedHere = append(movedHere, string(e.project()))
		}
	}
	if len(slices.Compact(movedHere)) == 1 {
		return movedHere[0]
	}
	return c.newProject()
}

// newProject returns a name that no project has.
func (c *claim) newProject() string {
	taken := map[string]bool{}
	for _, e := range c.index.Compositions {
		taken[string(e.project())] = true
	}
	return unused(path.Dir(relative(c.stateDir, c.path)), func(name string) bool { return taken[name] })
}

// giveBack undoes an entry's handover. The entry keeps the data and describes its former composition
// again, and the claim becomes a new project.
func (c *claim) giveBack(e *entry) {
	e.sighting, e.Handover = e.Handover.From, nil
	own := c.enter(c.newProject())
	c.record(own)
	own.Apart = nil // the user has decided
}
