package gitrepo

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/internal/statedir"
)

// Each name in the folder of revisions begins with a commit and a hyphen, or with scratchPrefix. The process that uses a
// scratch folder holds a lock of the same name. One whose lock is free is a leftover, which anyone may delete.
const scratchPrefix = "scratch-"

func folderIn(stateDir string) string { return filepath.Join(stateDir, "git") }

// keptPath returns the path of a kept revision. It depends on the ref because the file holds the ref's tag, and on the
// URL so that a commit which one repository gave is not taken for another's.
func (r *Remote) keptPath(commit string) string {
	sum := sha256.Sum256([]byte(r.url + "\n" + r.ref))
	return filepath.Join(r.dir, fmt.Sprintf("%s-%x", commit, sum[:8]))
}

// A scratch is a temporary folder beside the kept revisions, where no package can reach it.
type scratch struct {
	dir    string
	unlock func()
}

func newScratch(parent string) (*scratch, error) {
	name := scratchPrefix + rand.Text()
	dir, err := filepath.Abs(filepath.Join(parent, name))
	if err != nil {
		return nil, err
	}
	unlock, err := statedir.Lock(parent, name)
	if err != nil {
		return nil, err
	}
	_ = statedir.RemoveLeftovers(parent, scratchPrefix) // Sweep reports leftovers that cannot be removed.
	if err := os.Mkdir(dir, 0o700); err != nil {
		unlock()
		return nil, err
	}
	return &scratch{dir: dir, unlock: unlock}, nil
}

func (s *scratch) remove() {
	_ = statedir.RemoveAll(s.dir) // What stays is a leftover from now on.
	s.unlock()
}

// Sweep removes the kept revisions for which keep returns false, and whatever a killed process has left. It returns the
// number of revisions, which with dryRun it only counts.
func Sweep(stateDir string, keep func(commit string, kept fs.FileInfo) bool, dryRun bool) (revisions int, _ error) {
	dir := folderIn(stateDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for _, e := range entries {
		commit, _, _ := strings.Cut(e.Name(), "-")
		info, err := e.Info()
		if err != nil || !fullID.MatchString(commit) || keep(commit, info) {
			continue
		}
		if !e.IsDir() { // A folder holds what was installed for a revision, or notes a build of it.
			revisions++
		}
		if dryRun {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
			return revisions, err
		}
	}
	if dryRun {
		return revisions, nil
	}
	_, err = statedir.Sweep(dir, false)
	return revisions, errors.Join(err, statedir.RemoveLeftovers(dir, scratchPrefix))
}
