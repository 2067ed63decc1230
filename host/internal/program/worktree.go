package program

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// inWorktree returns what stands for path in the run's worktree, or else path.
func (s *Spec) inWorktree(path string) string {
	tree := s.Isolation.Tree
	if tree == nil {
		return path
	}
	name, err := filepath.Rel(tree.Repository, workspace.RealPath(path))
	if moved := filepath.Join(tree.Dir, name); err == nil && filepath.IsLocal(name) && exists(moved) {
		return moved
	}
	return path
}

// openWorktree makes a way to the run's worktree, which is in the hidden state folder. It hides what
// is beside that way instead. That misses what the host stores later, so no grant may hold the folder.
func (s *Spec) openWorktree(p *sandbox.Program) error {
	if s.Isolation.Tree == nil {
		return nil
	}
	tree, state := workspace.RealPath(s.Isolation.Tree.Dir), workspace.RealPath(s.StateDir)
	if !inside(tree, state) || !slices.ContainsFunc(p.Roots, func(r sandbox.Root) bool { return inside(r.Path, tree) }) {
		return nil
	}
	for _, path := range readable(p) {
		if inside(state, path) {
			return s.problem(fmt.Sprintf("is granted %s, which holds the state folder, so its programs cannot be given a worktree", path),
				"Grant only folders in the repository or beside it, or move the state folder out of that one.")
		}
	}
	p.Protected = slices.DeleteFunc(p.Protected, func(entry sandbox.Protected) bool { return entry.Path == state })
	for way := tree; way != state; way = filepath.Dir(way) {
		entries, err := os.ReadDir(filepath.Dir(way))
		if err != nil {
			return s.explain(err)
		}
		for _, e := range entries {
			if path := filepath.Join(filepath.Dir(way), e.Name()); path != way {
				p.Protected = append(p.Protected, sandbox.Protected{Path: path, Hidden: true})
			}
		}
	}
	return nil
}
