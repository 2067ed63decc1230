package protect

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// Aliases remembers which files with several names have a hidden or protected one. Its zero value is
// ready, and it is safe for concurrent use.
//
// A hard link gives a closed file an open name, and no system call lists a file's other names. So the
// granted folder is searched for them, the first time that a file with several names is opened. Linking
// or renaming a file sets its change time, which tells when a search is too old to judge that file.
type Aliases struct {
	mu       sync.Mutex
	searches map[string]*search // by the grant, as text
}

const (
	// maxSearches keeps the searches for worktrees and grants that are gone from piling up.
	maxSearches = 16
	// clockLag is more than the clock of file times can be behind the real one.
	clockLag = 20 * time.Millisecond
)

type search struct {
	begun  time.Time
	closed map[fileID]Path
	// judged holds how many names a file had when its names were last known, so that writing to the
	// file, which also sets its change time, does not call for a new search.
	judged map[fileID]uint64
}

type fileID struct{ device, number uint64 }

// An inode is what the system says of a file apart from its names.
type inode struct {
	id      fileID
	names   uint64
	changed time.Time
}

// MayOpen says why a regular file cannot be opened although its name allows that, or returns nil. The
// cause is another name of the same file that is hidden, or that is protected if write is set.
func (r *Rules) MayOpen(name string, info fs.FileInfo, write bool) error {
	file := inodeOf(info)
	if file.names < 2 {
		return nil
	}
	r.aliases.mu.Lock()
	defer r.aliases.mu.Unlock()
	s := r.lastSearch()
	if s.begun.IsZero() || !file.changed.Before(s.begun) && file.names > s.judged[file.id] {
		s.begun = time.Now().Add(-clockLag)
		s.closed = r.closedFiles()
	}
	s.judged[file.id] = file.names
	if other, ok := s.closed[file.id]; ok && (other.Hidden || write) && isAt(other.Path, info) {
		return protected(name, "a hard link to a file that is "+other.What)
	}
	return nil
}

// linked notes that a file which may be written has been given one more open name.
func (r *Rules) linked(info fs.FileInfo) {
	r.aliases.mu.Lock()
	defer r.aliases.mu.Unlock()
	file := inodeOf(info)
	r.lastSearch().judged[file.id] = file.names
}

// lastSearch returns the search for this grant, which may not have begun. The caller holds the lock.
func (r *Rules) lastSearch() *search {
	a, key := r.aliases, fmt.Sprint(r.Grant)
	if a.searches[key] == nil {
		if a.searches == nil || len(a.searches) == maxSearches {
			a.searches = map[string]*search{}
		}
		a.searches[key] = &search{judged: map[fileID]uint64{}}
	}
	return a.searches[key]
}

// closedFiles returns the hidden and protected files that have several names. It passes over what
// cannot be read, and in a folder too large to search it returns what it has found.
func (r *Rules) closedFiles() map[fileID]Path {
	closed := map[fileID]Path{}
	collect := func(p Path) {
		_ = filepath.WalkDir(p.Path, func(file string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() {
				return nil
			}
			if info, err := d.Info(); err == nil {
				if found := inodeOf(info); found.names > 1 && !closed[found.id].Hidden {
					closed[found.id] = Path{Path: file, Hidden: p.Hidden, What: p.What}
				}
			}
			return nil
		})
	}
	for _, p := range r.Protected {
		if p.Path != "/proc" && !hostfs.Within(r.Root, p.Path) {
			collect(p)
		}
	}
	_ = r.walk(r.Root, func(file, name string, d fs.DirEntry, _ error) error {
		switch {
		case name == ".":
		case r.listsHidden(file):
			return skip(d)
		case r.MayRead(name, nil) != nil:
			collect(Path{Path: file, Hidden: true, What: "hidden by the workspace grant"})
			return skip(d)
		case r.Write && Fold(d.Name()) == ".git":
			collect(Path{Path: file, What: WhatGit})
		}
		return nil
	})
	return closed
}
