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

// capture commits the present files of g's working tree on top of parent, and returns the commit. If the files
// are the same as parent's, it returns parent. It changes no file, index or ref of that working tree.
func (t *Tree) capture(ctx context.Context, g git, parent, message string) (string, error) {
	g.index = t.indexPath()
	if err := copyIndex(filepath.Join(g.data, "index"), g.index); err != nil {
		return "", err
	}
	// The index is updated without "git add", which would run git again inside each submodule, with that
	// submodule's filters. New files go first, since a new file may be a link that has replaced a folder.
	for _, which := range []string{"--others", "--cached"} {
		names, err := g.list(ctx, "ls-files", "-z", "--exclude-standard", which)
		if err != nil {
			return "", err
		}
		names, err = t.committable(ctx, g, names)
		if err != nil {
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

// indexPath returns the path of the private index in which [Tree.capture] builds a commit. Afterwards that
// index lists what the commit holds.
func (t *Tree) indexPath() string { return filepath.Join(t.home, "index") }

func (t *Tree) isPrivate(name string) bool {
	return t.private != nil && t.private(filepath.Join(t.Repository, name))
}

// committable returns those of names whose present state in g's working tree may go into a commit. A file with
// a git filter may not, because filters are switched off, and git-crypt's plain text or a large file would be
// stored as it is. The deletion of such a file may not either, since it could be one half of a rename.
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
	// check-attr prints three fields for each file: its name, the word "filter", and the filter's name.
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(answer) == 3 && !slices.Contains(g.filters, answer[2]) {
			unfiltered = append(unfiltered, answer[0])
		}
	}
	return unfiltered, err
}

// unstagePrivate resets each file that must stay out of commits, such as a secret's file, to the state that it has
// in the commit parent. It changes only g's index, which began as a copy of the user's, where such a file may have
// been staged.
func (t *Tree) unstagePrivate(ctx context.Context, g git, parent string) error {
	changes, err := g.list(ctx, "diff-index", "-z", "--cached", "--no-renames", parent)
	if err != nil {
		return err
	}
	var entries []string
	// diff-index prints two fields for each change: ":OLDMODE NEWMODE OLDID NEWID STATUS" and the file's name.
	for change := range slices.Chunk(changes, 2) {
		if fields, name := strings.Fields(change[0][1:]), change[1]; t.isPrivate(name) {
			// For a file that parent lacks, the old mode is 0, which makes update-index remove the entry.
			entries = append(entries, fields[0]+" "+fields[2]+"\t"+name)
		}
	}
	_, err = g.feed(ctx, terminated(entries), "update-index", "-z", "--index-info")
	return err
}

// copyIndex copies a git index with its modification time, from which git knows which entries may be stale.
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

// survey records in t.Omitted the folders whose content the worktree lacks, such as submodules and ignored
// folders. It also creates each granted folder in folders that git did not check out because it is empty.
func (t *Tree) survey(ctx context.Context, source git, folders []string) error {
	entries, err := t.git.list(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			t.Omitted = append(t.Omitted, filepath.FromSlash(name))
		}
	}
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range t.inside(folders) {
		if slices.ContainsFunc(t.Omitted, func(omitted string) bool { return hostfs.WithinClean(name, filepath.ToSlash(omitted)) }) {
			continue
		}
		_, err := source.run(ctx, "check-ignore", "--quiet", "./"+name+"/")
		switch {
		case err == nil || inOtherRepository(t.Repository, name):
			t.Omitted = append(t.Omitted, filepath.FromSlash(name))
		case !errors.Is(err, errNo):
			return err
		default:
			// The error is ignored. Making the folder fails if a file has taken its place, and the first use of
			// the folder reports that.
			_ = root.MkdirAll(name, 0o777)
		}
	}
	return nil
}

func inOtherRepository(top, name string) bool {
	for ; name != "."; name = filepath.Dir(name) {
		// Stat is used because Lstat would find the dangling .git link that release 0.1.0 left as a
		// placeholder.
		if _, err := os.Stat(filepath.Join(top, name, ".git")); err == nil {
			return true
		}
	}
	return false
}

// inside returns, as git spells them, the relative names of those paths in list that exist below the top of the
// repository.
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
