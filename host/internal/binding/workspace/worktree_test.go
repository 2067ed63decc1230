package workspace

import (
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
)

func TestAnAbsolutePathLeadsToTheWorktree(t *testing.T) {
	repository := hostfs.RealPath(t.TempDir())
	tree := &worktree.Tree{Repository: repository, Dir: filepath.Join(repository, ".frockhost", "tree")}
	grants := []composition.WorkspaceGrant{{Path: repository, Write: true}}
	v := &view{grants: fsgrant.Roots(grants, nil, false, tree), roots: map[int]*root{}}
	for _, dir := range []string{repository, tree.Dir} {
		if got := v.relative(filepath.Join(dir, "src", "a")); got != "@1/src/a" || v.grants[0].Path != tree.Dir {
			t.Errorf("a file in %s is %s of %s, want it in the worktree", dir, got, v.grants[0].Path)
		}
	}
}
