package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// keptPath returns the folder that receives the tree's uncommitted files. The folder outlasts the tree, and
// only the user removes it.
func (t *Tree) keptPath() string { return filepath.Join(filepath.Dir(t.home), "kept", t.name) }

// keepUncommitted moves the files that the last commit left out to [Tree.keptPath]: ignored, private and
// filtered files, and other repositories. It returns that folder, or "" if nothing was ever moved there.
func (t *Tree) keepUncommitted(ctx context.Context) (string, error) {
	names, err := t.uncommitted(ctx)
	if err != nil {
		return "", err
	}
	kept := t.keptPath()
	for _, name := range names {
		target := filepath.Join(kept, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return "", err
		}
		if err := os.Rename(filepath.Join(t.Dir, name), target); err != nil {
			return "", err
		}
	}
	if isGone(kept) {
		return "", nil
	}
	return kept, nil
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

// uncommitted lists the files and whole folders that differ from the tree's last commit. No listed name leads
// through a link, since git counts a file behind a link as deleted.
func (t *Tree) uncommitted(ctx context.Context) ([]string, error) {
	if whole, err := t.load(); !whole {
		return nil, err
	}
	g := t.git
	g.index = t.indexPath()
	added, err := g.list(ctx, "ls-files", "-z", "--others", "--directory", "--no-empty-directory")
	if err != nil {
		return nil, err
	}
	changed, err := g.list(ctx, "diff-files", "-z", "--name-only", "--diff-filter=d", "--ignore-submodules")
	return slices.Concat(added, changed), err
}
