package workspace

import (
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
)

func TestAnAbsolutePathLeadsToTheWorktree(t *testing.T) {
	repository := RealPath(t.TempDir())
	tree := &worktree.Tree{Repository: repository, Dir: filepath.Join(repository, ".frockhost", "tree")}
	env := &binding.Env{}
	env.Package.Grants.Workspace = []composition.WorkspaceGrant{{Path: repository, Write: true}}
	v := &view{grants: rootsFor(env, binding.Isolation{Tree: tree}, nil), roots: map[int]*root{}}
	for _, dir := range []string{repository, tree.Dir} {
		if got := v.relative(filepath.Join(dir, "src", "a")); got != "@1/src/a" || v.grants[0].Path != tree.Dir {
			t.Errorf("a file in %s is %s of %s, want it in the worktree", dir, got, v.grants[0].Path)
		}
	}
}
