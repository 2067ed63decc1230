package protect

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// Aliases remembers which files are hard links to a hidden or protected file. Its zero value is ready, and it
// is safe for concurrent use.
//
// A hard link can give a protected file an unprotected name, and no system call lists a file's other names. So
// the protected files are searched for those that have several names, the first time that a package opens any
// file with several. Linking or renaming a file sets its change time, which shows when a search is too old to
// be trusted for that file.
type Aliases struct {
	mu sync.Mutex
	// searches holds the latest search for each grant, keyed by the grant printed as text.
	searches map[string]*search
}

const (
	// maxSearches limits how many searches for hard links are remembered, so that those for worktrees and grants
	// that are gone do not pile up.
	maxSearches = 16
	// clockLag is more than the kernel's clock for file times can be behind the real time.
	clockLag = 20 * time.Millisecond
)

type search struct {
	begun  time.Time
	closed map[fileID]Path
	// judged holds each file's number of hard links from when the file was last checked. A new change time may mean
	// a new link or only a write. If the number is the same, the folder need not be searched again.
	judged map[fileID]uint64
}

type fileID struct{ device, number uint64 }

// An inode holds a file's device and inode numbers, its number of hard links, and its change time.
type inode struct {
	id      fileID
	names   uint64
	changed time.Time
}

// MayOpen returns an error if a regular file must not be opened although its name is allowed, because it is a
// hard link to a hidden file, or to a protected file and write is set.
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

// linked records that a package has made an allowed hard link to a writable file, so that the new link does not
// cause another search.
func (r *Rules) linked(info fs.FileInfo) {
	r.aliases.mu.Lock()
	defer r.aliases.mu.Unlock()
	file := inodeOf(info)
	r.lastSearch().judged[file.id] = file.names
}

// lastSearch returns the latest search of this grant's folder for hard links, which is empty if none has been
// made. The caller holds r.aliases.mu.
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

// closedFiles returns the hidden and protected files that have several hard links. It skips what cannot be
// read, and in a folder too large to search it returns what it has found so far.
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
