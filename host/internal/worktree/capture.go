package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// capture returns a commit of the files in g's tree, as they are now, on top of parent; or parent, if
// they are as it has them. It changes no file, index or ref of that tree.
func (t *Tree) capture(ctx context.Context, g git, parent, message string) (string, error) {
	g.index = t.indexPath()
	if err := copyIndex(filepath.Join(g.data, "index"), g.index); err != nil {
		return "", err
	}
	// "git add" would run git again inside each submodule, with that one's filters. New files go first,
	// since one may be a link that has replaced a folder.
	for _, which := range []string{"--others", "--cached"} {
		names, err := g.list(ctx, "ls-files", "-z", "--exclude-standard", which)
		if err != nil {
			return "", err
		}
		if names, err = t.committable(ctx, g, names); err != nil {
			return "", err
		}
		_, err = g.feed(ctx, terminated(names), "update-index", "--add", "--remove", "--replace", "--ignore-skip-worktree-entries", "-z", "--stdin")
		if err != nil {
			return "", err
		}
	}
	if err := t.unstagePrivate(ctx, g, parent); err != nil {
		return "", err
	}
	tree, err := g.run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if before, err := g.resolve(ctx, parent+"^{tree}"); err != nil || before == tree {
		return parent, err
	}
	return g.feed(ctx, strings.ReplaceAll(message, "\x00", "")+"\n", "commit-tree", "--no-gpg-sign", "-p", parent, tree)
}

// indexPath returns the index in which capture builds a commit. It then says what the commit holds.
func (t *Tree) indexPath() string { return filepath.Join(t.home, "index") }

func (t *Tree) isPrivate(name string) bool {
	return t.private != nil && t.private(filepath.Join(t.Repository, name))
}

// committable returns those of names whose present state in g's tree may go into a commit. A file with
// a filter may not: the filter is off, so git-crypt's plain text or a large file would be stored as it is.
// Nor may its deletion, which could be one half of a rename.
func (t *Tree) committable(ctx context.Context, g git, names []string) ([]string, error) {
	names = slices.DeleteFunc(names, func(name string) bool {
		isRepository := strings.HasSuffix(name, "/")
		return isRepository || t.isPrivate(name) || sandbox.IsPlaceholder(filepath.Join(g.dir, name))
	})
	if len(g.filters) == 0 {
		return names, nil
	}
	out, err := g.feed(ctx, terminated(names), "check-attr", "-z", "--stdin", "filter")
	var unfiltered []string
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) { // the name, "filter" and its value
		if len(answer) == 3 && !slices.Contains(g.filters, answer[2]) {
			unfiltered = append(unfiltered, answer[0])
		}
	}
	return unfiltered, err
}

// unstagePrivate gives each private file in g's index the state that it has in parent. The index began as
// a copy of the user's, in which they may have staged one.
func (t *Tree) unstagePrivate(ctx context.Context, g git, parent string) error {
	changes, err := g.list(ctx, "diff-index", "-z", "--cached", "--no-renames", parent)
	if err != nil {
		return err
	}
	var entries []string
	for change := range slices.Chunk(changes, 2) { // ":OLDMODE NEWMODE OLDID NEWID STATUS" and the name
		if fields, name := strings.Fields(change[0][1:]), change[1]; t.isPrivate(name) {
			entries = append(entries, fields[0]+" "+fields[2]+"\t"+name) // a mode of 0 removes the entry
		}
	}
	_, err = g.feed(ctx, terminated(entries), "update-index", "-z", "--index-info")
	return err
}

// copyIndex keeps the time too, by which git knows which entries it must not trust.
func copyIndex(from, to string) error {
	if err := errors.Join(os.RemoveAll(to), os.RemoveAll(to+".lock")); err != nil {
		return err
	}
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// survey makes the folders that git does not, since they are empty, and notes what the tree lacks.
func (t *Tree) survey(ctx context.Context, source git, folders []string) error {
	entries, err := t.git.list(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			t.Apart = append(t.Apart, filepath.FromSlash(name))
		}
	}
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range t.inside(folders) {
		if slices.ContainsFunc(t.Apart, func(apart string) bool { return hostfs.WithinClean(name, filepath.ToSlash(apart)) }) {
			continue
		}
		_, err := source.run(ctx, "check-ignore", "--quiet", "./"+name+"/")
		switch {
		case err == nil || inOtherRepository(t.Repository, name):
			t.Apart = append(t.Apart, filepath.FromSlash(name))
		case !errors.Is(err, errNo):
			return err
		default:
			_ = root.MkdirAll(name, 0o777) // a file may have taken its place, which a use of it reports
		}
	}
	return nil
}

func inOtherRepository(top, name string) bool {
	for ; name != "."; name = filepath.Dir(name) {
		if _, err := os.Stat(filepath.Join(top, name, ".git")); err == nil { // not Lstat, which finds a placeholder
			return true
		}
	}
	return false
}

// inside returns git's names for those of paths that exist below the top of the repository.
func (t *Tree) inside(list []string) (names []string) {
	for _, path := range list {
		path, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if name, ok := hostfs.Below(t.Repository, path); ok && name != "." {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names
}
