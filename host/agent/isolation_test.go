package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gittest"
)

func TestReadOnlyHoldsAtEveryBinding(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	address := server.Listener.Addr().String()
	h := probeSite(t, fmt.Sprintf("workspace: [{path: ., access: write}], store: true, notify: true, schedule: true, "+
		"tcp: ['%[1]s'], http: [{host: '%[1]s', methods: [POST], addresses: [127.0.0.1/32]}]", address), "").Start()

	for _, c := range []struct{ op, hook string }{
		{"write f", "denied"}, {"remove g", "denied"}, {"dial " + address, "denied"}, {"schedule", "denied"},
		{"store", "ok"}, {"notify", "ok"}, {"post " + server.URL, "ok"},
	} {
		t.Run(strings.Fields(c.op)[0], func(t *testing.T) {
			equal(t, spawnSteps(t, h, "same", "probe write g", "probe "+c.op, "probe write g", "peek hook "+c.op, "probe write g").Text, "ok,ok,ok,ok,ok")
			equal(t, spawnSteps(t, h, "reader", "peek "+c.op, "peek hook "+c.op, "peek read g").Text, "denied,"+c.hook+",new")
		})
	}
	for _, grandchild := range []string{"same", "copy"} {
		out := spawnSteps(t, h, "reader", grandchild+"> peek dial "+address, "peek hook write f", "probe write f").Text
		if !strings.HasPrefix(out, "denied,denied,") || !strings.Contains(out, "read-only") {
			t.Errorf("a %s child of a read-only one got %q", grandchild, out)
		}
	}
	if pids := strings.Split(spawnSteps(t, h, "same", "peek pid", "same> peek pid", "reader> peek pid").Text, ","); pids[0] != pids[1] || pids[0] == pids[2] {
		t.Errorf("the processes of a parent, a shared child and a read-only one are %v", pids)
	}
}

func TestHooksAreToldTheRunsTypeAndRole(t *testing.T) {
	h := probeSite(t, "", "").Start()
	const ask = `{"Op": "hook origin"}`
	h.Run(nil).Call("peek", ask).Is("chat/")
	h.Run(&host.RunOptions{Type: host.RunAutomation}).Call("peek", ask).Is("automation/")
	equal(t, spawnSteps(t, h, "same", "peek hook origin", "reader> peek hook origin").Text, "subagent/custom,subagent/verify")
}

func TestAWorktreeCommitsNothingThatAGrantHides(t *testing.T) {
	s := probeSite(t, "workspace: [{path: ., access: write, include: [.env.test]}, {path: app, exclude: [keys/, '*.pem']}]", "")
	gittest.Write(t, s.Dir, "app/main", "m", ".gitignore", "dist\n")
	h := s.Start()
	repo := gittest.Init(t, s.Dir)
	repo.Commit()
	gittest.Write(t, s.Dir, "app/keys/deep/id", "k", "app/a.pem", "k", ".env.local", "k", ".env.test", "k", "public.pem", "p")

	out := spawnSteps(t, h, "copy", "probe write notes", "probe write dist/report", "probe write app/b.pem")
	equal(t, repo.Git("diff", "--name-only", "main", out.Branch), "notes\npublic.pem")
	for _, name := range []string{"dist/report", "app/b.pem"} {
		data, err := os.ReadFile(filepath.Join(out.Kept, name))
		must(t, err)
		equal(t, string(data), "new")
	}
}

func TestAWorktreeChildLeavesItsParentsFilesAlone(t *testing.T) {
	outside := t.TempDir()
	s := probeSite(t, fmt.Sprintf("schedule: true, workspace: [{path: ., access: write}, {path: sub, access: write}, "+
		"{path: '%s', access: write}, {path: out, access: write}]", outside), "secrets: {key: {file: key}}")
	gittest.Write(t, outside, "f", "outside")
	gittest.Write(t, s.Dir, "a", "old", "sub/b", "old", "key", "a secret's value", ".gitignore", "out\n", "out/f", "ignored")
	h := s.Start()
	repo := gittest.Init(t, s.Dir)
	repo.Commit()
	gittest.Write(t, s.Dir, "a", "edited")

	out := spawnSteps(t, h, "copy", "peek read a", "probe write a", "peek read a", "probe remove @2/b", "peek hook write hooked", "same> probe write c")
	equal(t, out.Text, "edited,ok,new,ok,ok,ok")
	equal(t, repo.Git("diff", "--name-status", out.Branch+"^", out.Branch), "M\ta\nA\tc\nA\thooked\nD\tsub/b")

	out = spawnSteps(t, h, "copy", "peek read @3/f", "peek read @4/f", "peek read key", "probe write @3/f", "probe write @4/f", "probe write out/f",
		"probe write frockhost.yaml", "probe write .git", "probe write .mcp.json", "probe write .frockhost/f", "probe schedule")
	equal(t, out.Text, "outside,ignored"+strings.Repeat(",denied", 9))
	equal(t, out.Branch, "")

	out = spawnSteps(t, h, "copy", "probe write d", "copy> peek read d", "probe write e", "reader> peek read e", "peek hook write f")
	equal(t, out.Text, "ok,new,ok,new,denied")
	equal(t, repo.Git("diff", "--name-only", out.Branch+"^", out.Branch), "d")
	equal(t, repo.Git("log", "--branches", "--format=", "--name-only", "--", "e"), "e")

	equal(t, repo.Git("status", "--short"), "M a")
	equal(t, string(s.Read("a")), "edited")
	if left, _ := filepath.Glob(s.Path(".frockhost/worktrees/frockhost-*")); left != nil {
		t.Errorf("%v are left", left)
	}
	equal(t, spawnSteps(t, h, "same", "peek read .frockhost/worktrees/.gitignore", "probe write @3/f", "probe write @4/f").Text, "denied,ok,ok")
}

func openTree(t *testing.T, dir string) *worktree.Tree {
	gittest.Write(t, dir, "a", "old")
	gittest.Init(t, dir).Commit()
	tree, err := worktree.Open(t.Context(), worktree.Site{Within: dir, Home: t.TempDir()}, "x", nil)
	must(t, err)
	return tree
}

func TestASpeculativeReadIsCheckedInTheWorktree(t *testing.T) {
	p := hosttest.NewBindings(t, "workspace: [{path: .}]", "", workspace.Kind)
	tree := openTree(t, p.Dir)
	p.Isolation.Tree, p.Trace = tree, new(binding.Trace)
	p.Call(func(ctx context.Context) { equal(t, probe(ctx, "read a"), "old") })
	gittest.Write(t, p.Dir, "a", "the parent's")
	must(t, p.Trace.Check(t.Context()))
	gittest.Write(t, tree.Dir, "a", "the child's")
	if p.Trace.Check(t.Context()) == nil {
		t.Error("the read stands, though the child's file has changed")
	}
}

func TestARootThatBecomesALinkLeadsNowhere(t *testing.T) {
	p := hosttest.NewBindings(t, "workspace: [{path: sub, access: write}]", "", workspace.Kind)
	gittest.Write(t, p.Dir, "sub/f", "old")
	p.Isolation.Tree = openTree(t, p.Dir)
	p.Call(func(ctx context.Context) { equal(t, probe(ctx, "write f"), "ok") })
	root := filepath.Join(p.Isolation.Tree.Dir, "sub")
	must(t, os.RemoveAll(root))
	if err := os.Symlink(filepath.Join(p.Dir, "sub"), root); err != nil {
		t.Skip("links cannot be made:", err)
	}
	p.Call(func(ctx context.Context) {
		if got := probe(ctx, "write f"); !strings.Contains(got, "it is a link") {
			t.Errorf("got %q", got)
		}
	})
}

func TestRootsAreThoseInEffect(t *testing.T) {
	dir := t.TempDir()
	tree := openTree(t, dir)
	file, err := composition.Parse(filepath.Join(dir, composition.FileName),
		[]byte("version: 1\npackages: [{source: ./p, grants: {workspace: [{path: ., access: write}, {path: .., access: write}]}}]"))
	must(t, err)
	for _, readOnly := range []bool{false, true} {
		roots := fsgrant.Roots(file.Members()[0].Grants.Workspace, fsgrant.Protected(file, ""), readOnly, tree)
		equal(t, fmt.Sprint(roots[0].Path, roots[0].Write, roots[1].Path, roots[1].Write), fmt.Sprint(tree.Dir, !readOnly, filepath.Dir(dir), false))
		if !strings.Contains(fmt.Sprint(roots[0].Protected), filepath.Join(tree.Dir, composition.FileName)) {
			t.Errorf("the composition's copy is not among %v", roots[0].Protected)
		}
	}
}
