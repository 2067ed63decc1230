package worktree

import (
	"context"
	"path/filepath"
	"sync"
	"time"
)

// trackedLife is how long a repository's list of tracked files is cached. Without the cache, a program that
// looks at many files would cause a start of git for each.
const trackedLife = 5 * time.Second

// Tracked knows which files git tracks, in any repository. The zero value is ready, and it is safe for
// concurrent use.
type Tracked struct {
	mu sync.Mutex
	// top is the top folder of the repository that was last asked about.
	top  string
	read time.Time
	// paths holds that repository's tracked files, and the folders above them.
	paths map[string]bool
}

// Tracks reports whether the nearest repository above path tracks that file, or a file below it. If git is not
// installed, nothing is tracked.
func (t *Tracked) Tracks(ctx context.Context, path string) bool {
	top := filepath.Dir(path)
	for isGone(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			return false
		}
		top = filepath.Dir(top)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if top != t.top || time.Since(t.read) > trackedLife {
		names, err := git{dir: top, data: filepath.Join(top, ".git")}.list(ctx, "ls-files", "-z")
		if err != nil {
			return false
		}
		t.top, t.read, t.paths = top, time.Now(), map[string]bool{top: true}
		for _, name := range names {
			for file := filepath.Join(top, name); !t.paths[file]; file = filepath.Dir(file) {
				t.paths[file] = true
			}
		}
	}
	return t.paths[path]
}
