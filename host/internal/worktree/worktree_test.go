//go:build unix

package worktree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/gittest"
)

type rig struct {
	*gittest.Repo
	t    *testing.T
	site Site
}

func newRig(t *testing.T, files ...string) *rig {
	dir := filepath.Join(t.TempDir(), "café au lait")
	gittest.Write(t, dir, append(files, "a", "old")...)
	r := &rig{Repo: gittest.Init(t, dir), t: t, site: Site{Within: dir, Home: filepath.Join(dir, "state")}}
	r.Commit()
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// read returns the content of a file in dir, or "" if the file is missing.
func read(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

func (r *rig) open(id string, from *Tree) *Tree {
	r.t.Helper()
	tree, err := Open(r.t.Context(), r.site, id, from)
	must(r.t, err)
	return tree
}

func (r *rig) finish(tree *Tree) string {
	r.t.Helper()
	work, err := tree.Finish(r.t.Context(), "Work")
	must(r.t, err)
	for _, path := range []string{tree.home, tree.git.data} {
		if _, err := os.Stat(path); err == nil {
			r.t.Errorf("%s is left", path)
		}
	}
	return work.Branch
}

func (r *rig) changes(branch string) string {
	return strings.Join(strings.Fields(r.Git("diff", "--no-renames", "--name-status", branch+"^", branch)), " ")
}

func TestUncommittedChangesAreTheStartAndStayAsTheyAre(t *testing.T) {
	r := newRig(t, "gone", "1", "dir/f", "2", "file", "3", ".gitignore", "ignored\n")
	gittest.Write(t, r.Dir, "staged", "s")
	r.Git("add", "staged")
	gittest.Write(t, r.Dir, "a", "edited", "new", "n", "ignored", "i", "token", "secret")
	must(t, os.Remove(filepath.Join(r.Dir, "gone")))
	r.site.Private = func(path string) bool { return filepath.Base(path) == "token" }
	status, index := r.Git("status", "--short", "--branch"), read(r.Dir, ".git/index")

	tree := r.open("x", nil)
	for name, want := range map[string]string{"a": "edited", "staged": "s", "new": "n", "gone": "", "ignored": "", "token": ""} {
		equal(t, read(tree.Dir, name), want)
	}
	must(t, os.RemoveAll(filepath.Join(tree.Dir, "dir")))
	must(t, os.Remove(filepath.Join(tree.Dir, "file")))
	must(t, os.Symlink("file", filepath.Join(tree.Dir, "dir")))
	gittest.Write(t, tree.Dir, "a", "child", "file/f", "4", "--all", "5")
	equal(t, r.changes(r.finish(tree)), "A --all M a A dir D dir/f D file A file/f")
	equal(t, r.changes("frockhost-x^"), "M a D gone A new A staged")

	if read(r.Dir, ".git/index") != index {
		t.Error("the index has changed")
	}
	equal(t, r.Git("status", "--short", "--branch"), status)
	equal(t, read(r.Dir, "a"), "edited")

	equal(t, r.finish(r.open("idle", nil)), "")
	equal(t, r.Git("branch", "--format=%(refname:short)"), "frockhost-x\nmain")
}

func TestPrivateFilesStayOutOfEveryCommit(t *testing.T) {
	r := newRig(t, "tracked.key", "committed")
	gittest.Write(t, r.Dir, "tracked.key", "edited", "staged.key", "s", "new.key", "n", "public", "p")
	r.Git("add", "staged.key", "tracked.key")
	start := func(id string) string {
		tree := r.open(id, nil)
		gittest.Write(t, tree.Dir, "b", "work", "made.key", "m")
		return strings.Join(strings.Fields(r.Git("diff", "--name-only", "main", r.finish(tree))), " ")
	}
	equal(t, start("open"), "b made.key new.key public staged.key tracked.key")
	r.site.Private = func(path string) bool { return filepath.Ext(path) == ".key" }
	equal(t, start("private"), "b public")
}

func TestWhatIsNotCommittedIsKept(t *testing.T) {
	r := newRig(t, ".gitignore", "dist\n*.log\n", "src/main", "m", "changed.key", "1", "same.key", "2", "dir/gone.key", "3")
	r.site.Private = func(path string) bool { return filepath.Ext(path) == ".key" }
	tree := r.open("x", nil)
	kept := []string{"dist/deep/report", "src/run.log", "new/debug.log", "changed.key", "made.key", "cloned/file"}
	for _, name := range kept {
		gittest.Write(t, tree.Dir, name, name)
	}
	gittest.Write(t, tree.Dir, "new/code", "c")
	r.Git("init", filepath.Join(tree.Dir, "cloned"))
	must(t, os.RemoveAll(filepath.Join(tree.Dir, "dir")))
	must(t, os.Symlink(filepath.Join(r.Dir, "dir"), filepath.Join(tree.Dir, "dir")))

	// The tree is finished twice, as happens when a host resumes after a crash.
	for range 2 {
		work, err := r.open("x", nil).Finish(t.Context(), "Work")
		must(t, err)
		equal(t, r.changes(work.Branch), "A new/code")
		for _, name := range kept {
			equal(t, read(work.Kept, name), name)
		}
		equal(t, read(work.Kept, "same.key")+read(work.Kept, "new/code"), "")
	}
	equal(t, read(r.Dir, "dir/gone.key"), "3")

	work, err := r.open("idle", nil).Finish(t.Context(), "Work")
	must(t, err)
	equal(t, work.Kept, "")
}

func TestATreeStartsFromAnother(t *testing.T) {
	r := newRig(t)
	outer := r.open("outer", nil)
	gittest.Write(t, outer.Dir, "a", "outer")
	inner := r.open("inner", outer)
	equal(t, read(inner.Dir, "a"), "outer")
	gittest.Write(t, inner.Dir, "b", "inner")
	equal(t, r.changes(r.finish(inner)), "A b")
	equal(t, r.changes(r.finish(outer)), "M a")
}

func TestNoConfiguredCommandRuns(t *testing.T) {
	r, bin := newRig(t), t.TempDir()
	script := func(name string) string {
		gittest.Write(t, bin, name, "#!/bin/sh\necho "+name+" >>'"+bin+"/ran'\nexit 1\n")
		return filepath.Join(bin, name)
	}
	for _, hook := range []string{"post-checkout", "post-index-change", "reference-transaction", "pre-commit"} {
		script(hook)
	}
	for key, value := range map[string]string{
		"core.hooksPath": bin, "core.fsmonitor": script("monitor"), "commit.gpgSign": "true", "gpg.program": script("sign"),
		"filter.a=B.clean": script("clean"), "filter.a=B.smudge": script("smudge"), "filter.p.process": script("process"),
		"includeIf.gitdir:**/worktrees/*.path": filepath.Join(bin, "more"), "user.useConfigOnly": "true",
	} {
		r.Git("config", "--global", key, value)
	}
	gittest.Write(t, bin, "more", "[filter \"w\"]\nrequired = true\nsmudge = "+script("w")+"\nclean = "+script("w")+"\n")
	gittest.Write(t, r.Dir, ".gitattributes", "a filter=a=B\nb filter=p\nc filter=w\n", "a", "1", "b", "2", "c", "3")
	tree := r.open("x", nil)
	gittest.Write(t, tree.Dir, "a", "4", "b", "5", "c", "6", ".git", "gitdir: nowhere")
	branch := r.finish(tree)
	equal(t, read(bin, "ran"), "")
	// Files with a filter must not be committed, since unfiltered they could be git-crypt's plain text.
	equal(t, branch, "")
	equal(t, read(tree.keptPath(), "a")+read(tree.keptPath(), "b")+read(tree.keptPath(), "c"), "456")

	r.Git("add", "a")
	for _, name := range []string{"monitor", "clean", "post-index-change"} {
		if !strings.Contains(read(bin, "ran"), name) {
			t.Errorf("plain git does not run %s either", name)
		}
	}
}

func TestRenamingAFilteredFileDoesNotDeleteItOnTheBranch(t *testing.T) {
	r := newRig(t, ".gitattributes", "*.ipynb filter=strip\n", "old.ipynb", "cells")
	r.Git("config", "filter.strip.clean", "cat")
	tree := r.open("x", nil)
	must(t, os.Rename(filepath.Join(tree.Dir, "old.ipynb"), filepath.Join(tree.Dir, "new.ipynb")))
	gittest.Write(t, tree.Dir, "b", "work")
	equal(t, r.changes(r.finish(tree)), "A b")
	equal(t, read(tree.keptPath(), "new.ipynb"), "cells")
}

func TestACrashAtAnyStageLosesNothing(t *testing.T) {
	r := newRig(t)
	commit := func(tree *Tree) {
		_, err := tree.commit(t.Context(), "Work")
		must(t, err)
	}
	for id, crash := range map[string]func(*Tree){
		"working": func(*Tree) {},
		"committing": func(tree *Tree) {
			gittest.Write(t, tree.home, "index.lock", "")
			gittest.Write(t, tree.common, tree.ref()+".lock", "")
		},
		"committed": commit,
		"removing": func(tree *Tree) {
			commit(tree)
			must(t, os.Remove(tree.recordPath()))
			must(t, os.Remove(filepath.Join(tree.Dir, "a")))
		},
		"finished": func(tree *Tree) { r.finish(tree) },
	} {
		tree := r.open(id, nil)
		gittest.Write(t, tree.Dir, "b", id)
		crash(tree)
		tree = r.open(id, nil)
		equal(t, r.changes(r.finish(tree)), "A b")
		equal(t, r.Git("rev-list", "--count", r.finish(tree)), "2")
	}

	half := r.open("creating", nil)
	for _, path := range []string{half.recordPath(), filepath.Join(half.Dir, "a"), filepath.Join(half.git.data, "HEAD")} {
		must(t, os.Remove(path))
	}
	gittest.Write(t, half.git.data, "locked", "initializing")
	equal(t, read(r.open("creating", nil).Dir, "a"), "old")
}

func TestFoldersThatGitDoesNotCarry(t *testing.T) {
	r := newRig(t, ".gitignore", "out/\n")
	gittest.Write(t, r.Dir, "out/f", "1", "nested/f", "2")
	must(t, os.Mkdir(filepath.Join(r.Dir, "empty"), 0o700))
	r.Git("init", "nested")
	must(t, os.Mkdir(filepath.Join(r.Dir, "module"), 0o700))
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+r.Git("rev-parse", "HEAD")+",module")
	for _, name := range []string{".", "..", "empty", "out", "nested", "module"} {
		r.site.Folders = append(r.site.Folders, filepath.Join(r.Dir, name))
	}
	tree := r.open("x", nil)
	equal(t, strings.Join(tree.Omitted, " "), "module out nested")
	_, err := os.Stat(filepath.Join(tree.Dir, "empty"))
	must(t, err)
	equal(t, r.finish(tree), "")
}

func TestErrorsSayWhatToDo(t *testing.T) {
	site := Site{Within: t.TempDir(), Home: t.TempDir()}
	fails := func(want string) {
		t.Helper()
		if _, err := Open(t.Context(), site, "x", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	gittest.Init(t, site.Within)
	fails("has no commit to start from")
	gittest.Write(t, site.Home, "frockhost-x/record.json", `{"version":2}`)
	fails("newer frockhost")
	must(t, os.RemoveAll(filepath.Join(site.Within, ".git")))
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(site.Within))
	fails("run git init")
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	fails("git is not on the PATH")
	gittest.Write(t, bin, "git", "#!/bin/sh\necho git version 2.30.2\n")
	fails("too old")
}
