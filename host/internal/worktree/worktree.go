// Package worktree gives a sub-agent a git worktree, and turns what it leaves there into a branch.
//
//   - The repository gains objects, one branch, and git's note of the worktree while that lasts. Its
//     files, index, HEAD and settings never change.
//   - git starts no hook, monitor, filter or signing program.
//   - A tree's record exists only while the tree is whole. It is written last and removed first, once
//     the work is on the branch. So after a crash, a tree with a record is kept, and one without is rubbish.
//   - The branch exists only if there is work on it.
//   - A commit gains no private file, and none that a filter such as git-crypt's would have changed.
//   - Nothing that was written in a tree is deleted with it. What is not committed moves to a kept folder.
package worktree

import (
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

// A Site says where trees come from and go. Its paths are absolute.
type Site struct {
	// Within is any folder of the repository.
	Within string
	// Home holds the trees.
	Home string
	// Folders lists those that a tree needs, even if they are empty.
	Folders []string
	// Private, if set, reports whether a path in the repository, with no link in it, must stay out of commits.
	Private func(path string) bool
}

// Work says where the files of a finished tree went.
type Work struct {
	// Branch holds the changes that were committed, and is empty if there are none.
	Branch string
	// Kept is the folder with the files that were not committed, and is empty if there are none.
	Kept string
}

// A Tree is one worktree. One goroutine at a time may finish it.
type Tree struct {
	// Repository is the top of the user's own tree, and Dir that of this one. Neither has a link in it.
	Repository, Dir string
	// Apart lists, relative to both, the submodules, and those of the site's folders that git ignores
	// or that are in another repository. The tree has none of their content.
	Apart []string

	name    string // of the branch, the folder, and git's note of the worktree
	home    string // holds Dir and the record
	common  string // the git folder that all the repository's trees share
	private func(path string) bool
	base    string
	user    git
	git     git

	mu     sync.Mutex
	vacate []func()
}

type record struct {
	Version int    `json:"version"`
	Base    string `json:"base"`
}

const (
	recordVersion = 1
	namePrefix    = "frockhost-"
)

// Folder is the name of a [Site]'s Home in the state folder.
const Folder = "worktrees"

var validID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// noting is held while git's notes of worktrees change, since git fails on one that is half made.
var noting sync.Mutex

// Open returns the tree with this id, as it was left. A new one starts from the files of from, or
// if that is nil, from the user's, with whatever is not yet committed.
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
		t.git, err = t.git.disarmed(ctx)
	default:
		if err = t.create(ctx, source); err != nil {
			err = errors.Join(err, t.remove())
		}
	}
	if err != nil {
		return nil, err
	}
	return t, t.survey(ctx, t.user, site.Folders)
}

// Unfinished returns the Dir of each whole tree in home, by id.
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
		if _, noFiles := os.Stat(dir); ours && noRecord == nil && noFiles == nil { // the user may have discarded them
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
	t.user, err = git{dir: t.Repository, data: paths[1]}.disarmed(ctx)
	return err
}

// Scratch returns a folder outside Dir for what must last only as long as the tree. It may not exist yet.
func (t *Tree) Scratch() string { return filepath.Join(t.home, "scratch") }

func (t *Tree) recordPath() string { return filepath.Join(t.home, "record.json") }

func (t *Tree) ref() string { return "refs/heads/" + t.name }

// load reads the record, and reports whether there is one.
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
	if t.base, err = t.start(ctx, source); err != nil {
		return err
	}
	noting.Lock()
	_, err = t.user.run(ctx, "worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", t.Dir, t.base)
	noting.Unlock()
	if err != nil {
		return err
	}
	if t.git, err = t.git.disarmed(ctx); err != nil {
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

// start returns the commit to check out: the branch, if the tree has been finished before.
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

// BeforeFinish has Finish call vacate first, to end whatever still runs in the tree. It may be called
// concurrently.
func (t *Tree) BeforeFinish(vacate func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.vacate = append(t.vacate, vacate)
}

// Finish commits the tree's changes, keeps the files that cannot be committed, and removes the tree.
// It is idempotent. If the work cannot be saved, the tree stays.
func (t *Tree) Finish(ctx context.Context, message string) (work Work, err error) {
	t.mu.Lock()
	occupants := t.vacate
	t.vacate = nil
	t.mu.Unlock()
	for _, vacate := range occupants {
		vacate()
	}
	tip, err := t.commit(ctx, message)
	if err != nil {
		return work, fmt.Errorf("the work cannot be committed, and is left in %q: %w", t.Dir, err)
	}
	if tip != "" {
		work.Branch = t.name
	}
	if work.Kept, err = t.keepUncommitted(ctx); err != nil {
		return work, fmt.Errorf("the files that were not committed cannot be moved, and are left in %q: %w", t.Dir, err)
	}
	return work, t.remove()
}

// commit returns the branch's tip, or "".
func (t *Tree) commit(ctx context.Context, message string) (string, error) {
	tip, err := t.user.resolve(ctx, t.ref())
	if err != nil {
		return "", err
	}
	if whole, err := t.load(); !whole {
		return tip, err
	}
	parent := t.base
	if tip != "" {
		parent = tip
	}
	work, err := t.capture(ctx, t.git, parent, message)
	if err != nil || work == parent {
		return tip, err
	}
	// Nobody else writes this ref, so a lock on it is from a crash.
	if err := os.RemoveAll(filepath.Join(t.common, t.ref()+".lock")); err != nil {
		return "", err
	}
	_, err = t.user.run(ctx, "update-ref", t.ref(), work, tip)
	return work, err
}

// remove does not ask git, which refuses a worktree that a crash has left half made.
func (t *Tree) remove() error {
	if err := os.RemoveAll(t.recordPath()); err != nil {
		return err
	}
	noting.Lock()
	err := os.RemoveAll(t.git.data)
	noting.Unlock()
	return errors.Join(err, statedir.RemoveAll(t.home))
}
