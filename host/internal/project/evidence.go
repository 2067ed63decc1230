package project

// This file gathers evidence of whether a composition is the one that an entry in the state folder's index
// describes. The rules in match.go weigh that evidence.

import (
	"path/filepath"
	"slices"
)

// sameFolder reports whether the composition is in the folder where the entry was last seen, under any
// path, or in a copy of that folder that has its own copy of the state folder.
func (l *lookup) sameFolder(e *entry) bool {
	sameBirth := l.born != 0 && l.born == e.Born
	return sameBirth || l.holdsState && filepath.Dir(l.expectedPath(e)) == l.dir
}

func (l *lookup) sameFileName(e *entry) bool {
	return filepath.Base(string(e.Path)) == filepath.Base(l.path)
}

// sameGeneration reports whether the composition has the code, config, grants and policy that were last run by the
// index entry e, which has no project id. The digest of those covers the grants' absolute paths, so it is computed
// both as if the composition were still in the entry's folder and for its present folder.
func (l *lookup) sameGeneration(e *entry) bool {
	if e.ID != "" || e.Generation == "" || !l.lock.couldBelongTo(e) {
		return false
	}
	return slices.Contains(l.request.Generations(filepath.Dir(string(e.Path))), e.Generation) ||
		slices.Contains(l.request.Generations(l.request.File.Dir()), e.Generation)
}

func (l *lookup) sharesSource(e *entry) bool {
	return slices.ContainsFunc(e.Sources, func(source string) bool { return slices.Contains(l.sources, source) })
}

// expectedPath returns where an entry's composition should be now. That is its recorded path, unless the
// state folder has moved and the composition has come along with it.
func (l *lookup) expectedPath(e *entry) string {
	old, oldState := string(e.Path), string(e.StateDir)
	if oldState == l.stateDir || filepath.Dir(old) == l.dir {
		return old
	}
	along := absolute(l.stateDir, relative(oldState, old))
	switch {
	case l.holdsState && filepath.Dir(along) == l.dir:
		return along // The project's folder has moved with the state folder inside it.
	case exists(old) && !exists(oldState):
		return old // The state folder has moved alone.
	case exists(filepath.Dir(along)):
		return along // A folder above the project and the state folder has moved.
	}
	return old
}

// gone reports whether the composition that an index entry describes is no longer at its expected path: the file
// is missing, or is now another composition. A composition that was only renamed within its folder counts as gone
// only if the composition being looked up is in that same folder.
func (l *lookup) gone(e *entry) bool {
	file := l.expectedPath(e)
	if file == l.path {
		return true // The composition that is being looked up has taken the entry's path.
	}
	dir := filepath.Dir(file)
	locks := l.locksIn(dir)
	lockThere := locks[stem(file)]
	if dir == l.dir {
		idMovedHere := l.lock.sameID(e) && !lockThere.sameID(e)
		return !exists(file) || idMovedHere
	}
	sameBirth := e.Born != 0 && e.Born == birthOf(dir)
	if exists(file) && (sameBirth || !lockThere.otherID(e)) {
		return false
	}
	for _, lock := range locks {
		if lock.couldBelongTo(e) {
			return false // The entry's lock is still in its folder, under another name.
		}
	}
	return true
}

// wasRenamed reports whether the index entry e, recorded at this composition's path, really describes another
// composition file that has since been renamed. The sign of that is another lock file in the folder which has the
// entry's project id and no entry of its own.
func (l *lookup) wasRenamed(e *entry) bool {
	if l.lock.sameID(e) {
		return false
	}
	for name, lock := range l.locksIn(l.dir) {
		ownsLock := func(o *entry) bool { return lock.sameID(o) && stem(string(o.Path)) == name }
		if lock.sameID(e) && first(l.index.Compositions, ownsLock) == nil {
			return true
		}
	}
	return false
}

// siblingLock looks in this composition's folder for another composition with the file name that the index entry e
// records, and returns the project id and code digest from its lock file. It returns the zero value if there is no
// such composition.
func (l *lookup) siblingLock(e *entry) lockIdentity {
	name := filepath.Base(string(e.Path))
	if l.sameFileName(e) || !exists(filepath.Join(l.dir, name)) {
		return lockIdentity{}
	}
	return l.locksIn(l.dir)[stem(name)]
}

func (l *lookup) locksIn(dir string) map[string]lockIdentity {
	if l.locks[dir] == nil {
		l.locks[dir] = locksIn(dir)
	}
	return l.locks[dir]
}
