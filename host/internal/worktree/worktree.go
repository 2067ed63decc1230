// Package worktree gives a sub-agent a git worktree, and turns the changes that it leaves there into a branch.
// Its invariants:
//
//   - The user's repository gains objects, one branch, and git's entry for the worktree while that lasts. Its
//     files, index, HEAD and settings never change.
//   - git starts no hook, monitor, filter or signing program.
//   - A tree's record file exists only while the tree is complete. The record is written last, and is removed
//     first once the work is on the branch. So after a crash, a tree with a record is resumed, and a tree
//     without one is deleted.
//   - The branch exists only if there is work on it.
//   - A commit gains no private file, and no file that a filter such as git-crypt's would have changed.
//   - Nothing that was written in a tree is deleted with it. What is not committed is moved to a folder that
//     stays.
package worktree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
)

// A Site says which repository worktrees are made from, and where they are put. Its paths are absolute.
type Site struct {
	// Within is any folder inside the repository.
	Within string
	// Home is the folder that holds the worktrees.
	Home string
	// Folders lists the folders that must exist in a worktree, even if they are empty and so unknown to git.
	Folders []string
	// Private, if set, reports whether a path in the repository, with no link in it, must stay out of commits.
	Private func(path string) bool
}

// Work says where a sub-agent's changes went when its worktree was finished.
type Work struct {
	// Branch names the git branch with the changes that were committed, or is empty if there were none.
	Branch string
	// Kept is the folder that holds the files that were not committed, or "" if there are none.
	Kept string
}

// A Tree is one sub-agent's git worktree. Only one goroutine at a time may call [Tree.Finish].
type Tree struct {
	// Repository is the top folder of the user's own working tree, and Dir is the top folder of this worktree.
	// Neither path has a link in it.
	Repository, Dir string
	// Omitted lists the folders whose content the worktree lacks: submodules, and those of Site.Folders that
	// git ignores or that are in another repository. The paths are relative to Dir.
	Omitted []string

	// name is the name of the tree's branch, of its folder, and of git's entry for the worktree.
	name string
	// home is the folder that holds Dir and the tree's record file.
	home string
	// common is the git folder that all the repository's working trees share.
	common  string
	private func(path string) bool
	base    string
	user    git
	git     git

	mu    sync.Mutex
	stops []func()
}

type record struct {
	Version int    `json:"version"`
	Base    string `json:"base"`
}

const (
	recordVersion = 1
	namePrefix    = "frockhost-"
)

// Folder is the name of the folder, inside the state folder, that holds the worktrees.
const Folder = "worktrees"

var validID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// worktreesMu is held while a worktree is added to git's list or removed from it, since git fails if it sees an
// entry that is half made.
var worktreesMu sync.Mutex

// Open returns the worktree with this id as it was left, or makes it. A new worktree starts from the present
// files of the worktree from, or from the user's if from is nil, including uncommitted changes.
func Open(ctx context.Context, site Site, id string, from *Tree) (*Tree, error) {
	if !validID.MatchString(id) {
		return nil, fmt.Errorf("%.80q cannot be part of a branch's name", id)
	}
	t := &Tree{name: namePrefix + id, private: site.Private}
	if err := t.locate(ctx, site); err != nil {
		return nil, err
	}
	source := t.user
	if from != nil {
		source = from.git
	}
	whole, err := t.load()
	switch {
	case err != nil:
	case whole:
		t.git, err = t.git.withoutHooks(ctx)
	default:
		err = t.create(ctx, source)
		if err != nil {
			err = errors.Join(err, t.remove())
		}
	}
	if err != nil {
		return nil, err
	}
	return t, t.survey(ctx, t.user, site.Folders)
}

// Unfinished returns the Dir of each complete worktree in home that has not been finished, by id.
func Unfinished(home string) (map[string]string, error) {
	entries, err := os.ReadDir(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	dirs := map[string]string{}
	for _, entry := range entries {
		t := &Tree{home: filepath.Join(home, entry.Name())}
		id, ours := strings.CutPrefix(entry.Name(), namePrefix)
		dir := filepath.Join(t.home, entry.Name())
		_, noRecord := os.Stat(t.recordPath())
		// A tree whose files are gone is skipped, since the user may have deleted them on purpose.
		if _, noFiles := os.Stat(dir); ours && noRecord == nil && noFiles == nil {
			dirs[id] = dir
		}
	}
	return dirs, nil
}

func (t *Tree) locate(ctx context.Context, site Site) error {
	if err := checkVersion(ctx); err != nil {
		return err
	}
	var paths [3]string
	for i, query := range []string{"--show-toplevel", "--git-dir", "--git-common-dir"} {
		path, err := git{dir: site.Within}.run(ctx, "rev-parse", "--path-format=absolute", query)
		if err == nil {
			paths[i], err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return fmt.Errorf("no git repository can be used at %q (%w); run git init there and commit, or choose another isolation", site.Within, err)
		}
	}
	if err := statedir.Prepare(site.Home); err != nil {
		return err
	}
	home, err := filepath.EvalSymlinks(site.Home)
	if err != nil {
		return err
	}
	t.Repository, t.common, t.home = paths[0], paths[2], filepath.Join(home, t.name)
	t.Dir = filepath.Join(t.home, t.name)
	t.git = git{dir: t.Dir, data: filepath.Join(t.common, "worktrees", t.name), settings: []string{"core.sparseCheckout", "false"}}
	t.user, err = git{dir: t.Repository, data: paths[1]}.withoutHooks(ctx)
	return err
}

// Scratch returns a folder outside Dir, for files that must last only as long as the worktree. The folder may
// not exist yet.
func (t *Tree) Scratch() string { return filepath.Join(t.home, "scratch") }

func (t *Tree) recordPath() string { return filepath.Join(t.home, "record.json") }

func (t *Tree) ref() string { return "refs/heads/" + t.name }

// load reads the tree's record file, and reports whether there is one.
func (t *Tree) load() (bool, error) {
	data, err := os.ReadFile(t.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil || r.Version != recordVersion {
		return false, fmt.Errorf("%q is damaged, or from a newer frockhost; upgrade, or save what you need from that folder and delete it", t.recordPath())
	}
	t.base = r.Base
	return true, nil
}

func (t *Tree) create(ctx context.Context, source git) (err error) {
	if err := errors.Join(t.remove(), os.Mkdir(t.home, 0o700)); err != nil {
		return err
	}
	t.base, err = t.start(ctx, source)
	if err != nil {
		return err
	}
	worktreesMu.Lock()
	_, err = t.user.run(ctx, "worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", t.Dir, t.base)
	worktreesMu.Unlock()
	if err != nil {
		return err
	}
	t.git, err = t.git.withoutHooks(ctx)
	if err != nil {
		return err
	}
	if _, err := t.git.run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", t.base); err != nil {
		return err
	}
	data, err := json.Marshal(record{Version: recordVersion, Base: t.base})
	if err != nil {
		return err
	}
	return hostfs.WriteAtomic(t.recordPath(), data)
}

// start returns the commit to check out in a new worktree. That is the tip of its branch if an earlier worktree
// with the same id left one, and otherwise a commit of source's present files.
func (t *Tree) start(ctx context.Context, source git) (string, error) {
	if tip, err := t.user.resolve(ctx, t.ref()); tip != "" || err != nil {
		return tip, err
	}
	head, err := source.resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	} else if head == "" {
		return "", fmt.Errorf("the git repository at %q has no commit to start from; make one, or choose another isolation", t.Repository)
	}
	return t.capture(ctx, source, head, "Record the uncommitted changes that a sub-agent starts from")
}

// BeforeFinish registers a function that Finish calls first, to stop whatever still runs in the worktree.
// BeforeFinish may be called concurrently.
func (t *Tree) BeforeFinish(stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stops = append(t.stops, stop)
}

// Finish commits the tree's changes, keeps the files that cannot be committed, and removes the tree.
// It is idempotent. If the work cannot be saved, the tree stays.
func (t *Tree) Finish(ctx context.Context, message string) (work Work, err error) {
	t.mu.Lock()
	stops := t.stops
	t.stops = nil
	t.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
	tip, err := t.commit(ctx, message)
	if err != nil {
		return work, fmt.Errorf("the work cannot be committed, and is left in %q: %w", t.Dir, err)
	}
	if tip != "" {
		work.Branch = t.name
	}
	work.Kept, err = t.keepUncommitted(ctx)
	if err != nil {
		return work, fmt.Errorf("the files that were not committed cannot be moved, and are left in %q: %w", t.Dir, err)
	}
	return work, t.remove()
}

// commit commits the worktree's changes to its branch, and returns the branch's tip, or "" if there is no
// branch.
func (t *Tree) commit(ctx context.Context, message string) (string, error) {
	tip, err := t.user.resolve(ctx, t.ref())
	if err != nil {
		return "", err
	}
	if whole, err := t.load(); !whole {
		return tip, err
	}
	parent := cmp.Or(tip, t.base)
	work, err := t.capture(ctx, t.git, parent, message)
	if err != nil || work == parent {
		return tip, err
	}
	// Only this tree writes its branch, so a lock file on the branch was left by a crash and can be removed.
	if err := os.RemoveAll(filepath.Join(t.common, t.ref()+".lock")); err != nil {
		return "", err
	}
	_, err = t.user.run(ctx, "update-ref", t.ref(), work, tip)
	return work, err
}

// remove deletes the worktree's files and git's entry for it. It does so without git, which refuses to remove a
// worktree that a crash has left half made.
func (t *Tree) remove() error {
	if err := os.RemoveAll(t.recordPath()); err != nil {
		return err
	}
	worktreesMu.Lock()
	err := os.RemoveAll(t.git.data)
	worktreesMu.Unlock()
	return errors.Join(err, statedir.RemoveAll(t.home))
}
