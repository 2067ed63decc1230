package project

import (
	"path"
	"path/filepath"
	"slices"
)

// addEntry adds the composition to the index, as a new member of the named project. The new entry's Candidates,
// which the user is warned of, are the compositions whose data the user may have expected it to get: the original
// of a copy, and similar compositions that are gone.
func (l *lookup) addEntry(project string) *entry {
	all := l.index.Compositions
	e := &entry{record: newRecord()}
	e.Name = rawString(unused(path.Join(project, filepath.Base(l.path)), func(name string) bool {
		return slices.ContainsFunc(all, func(o *entry) bool { return string(o.Name) == name || string(o.History) == name })
	}))
	e.History = e.Name
	for _, o := range all {
		sameProject := o.project() == e.project()
		if sameProject && l.siblingLock(o).couldBelongTo(o) {
			continue
		}
		original := l.lock.couldBelongTo(o) && !sameProject
		similar := l.lock.couldBelongTo(o) || l.sharesSource(o) && (!l.lock.otherID(o) || l.expectedPath(o) == l.path)
		if original || similar && l.gone(o) {
			e.Candidates = append(e.Candidates, o.Key)
		}
	}
	l.index.Compositions, l.index.mustSave = append(all, e), true
	return e
}

// project returns the name of the project that a new composition joins. That is the project of the other
// compositions in its folder, even if the folder has moved and the index still records them at the old path.
func (l *lookup) project() string {
	var movedHere []string
	for _, e := range slices.Backward(l.index.Compositions) {
		file := l.expectedPath(e)
		if filepath.Dir(file) == l.dir {
			stillThere := file != l.path && exists(file) && !l.locksIn(l.dir)[stem(file)].otherID(e)
			if stillThere || l.sameFolder(e) {
				return string(e.project())
			}
			continue
		}
		sibling := l.siblingLock(e)
		cameWithFolder := l.sameFolder(e) && (l.sharesSource(e) || sibling.couldBelongTo(e))
		if (sibling.sameID(e) || cameWithFolder) && l.gone(e) {
			movedHere = append(movedHere, string(e.project()))
		}
	}
	if len(slices.Compact(movedHere)) == 1 {
		return movedHere[0]
	}
	return l.newProject()
}

// newProject returns a project name that the index does not have yet.
func (l *lookup) newProject() string {
	taken := map[string]bool{}
	for _, e := range l.index.Compositions {
		taken[string(e.project())] = true
	}
	return unused(path.Dir(relative(l.stateDir, l.path)), func(name string) bool { return taken[name] })
}

// undoMove reverses the guess that this composition is the index entry e after a move. The entry keeps its data
// and describes its former composition again, and this composition becomes a new, empty project.
func (l *lookup) undoMove(e *entry) {
	e.lastSeen, e.Move = e.Move.From, nil
	own := l.addEntry(l.newProject())
	l.updateEntry(own)
	own.Candidates = nil // The user has just declined the other composition's data, so there is nothing to warn of.
}
