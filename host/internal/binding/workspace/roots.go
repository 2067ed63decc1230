package workspace

import (
	"context"
	"path/filepath"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// A Root is a granted folder as one call has it, under its run's isolation.
type Root struct {
	// WorkspaceGrant has the Path and Write that are in effect.
	composition.WorkspaceGrant
	// Protected is what stays closed in this root. It differs between roots: a worktree is in the
	// state folder, which is hidden from all the others.
	Protected []protect.Path

	granted  string // the path that the composition gives, which Path is unless there is a worktree
	name     string // of the granted folder
	tree     string // the top of the worktree that it is in, or ""
	readOnly string // why Write is false
}

// Roots returns the folders that a call may use, in the grant's order and as the disk is now. Every
// binding that touches the workspace takes them from here.
func Roots(env *binding.Env, call *binding.Call) []Root {
	roots := rootsFor(env, call.Isolation, Protected(env.Latest(), env.StateDir, env.Private...))
	for i := range roots {
		if call.ReadOnly {
			roots[i].forbid("this call is read-only")
		}
	}
	return roots
}

// rootsFor leaves a read-only call to [binding.Use.Effect].
func rootsFor(env *binding.Env, isolation binding.Isolation, protected []protect.Path) (roots []Root) {
	for _, grant := range env.Package.Grants.Workspace {
		r := Root{WorkspaceGrant: grant, Protected: protected, granted: grant.Path, name: filepath.Base(grant.Path)}
		r.readOnly = "its grant needs access: write"
		if isolation.ReadOnly {
			r.forbid("this sub-agent is read-only")
		}
		if isolation.Tree != nil {
			r.moveTo(isolation.Tree)
		}
		roots = append(roots, r)
	}
	return roots
}

// Rules returns the rules of the root, whose folder is at dir once links are resolved.
func (r *Root) Rules(dir string, aliases *protect.Aliases) *protect.Rules {
	return protect.NewRules(protect.Grant{
		Root: dir, Write: r.Write, Exclude: r.Exclude, Include: r.Include, Protected: r.Protected, Tree: r.tree,
	}, aliases)
}

// Survey is [protect.Rules.Survey], and adds the folder that each .git file names.
func Survey(ctx context.Context, rules *protect.Rules) ([]protect.Path, error) {
	found, err := rules.Survey(ctx)
	for _, p := range found {
		if p.What != protect.WhatGit || p.Path == rules.Root {
			continue
		}
		for _, git := range gitDirs(filepath.Dir(p.Path)) {
			found = append(found, resolved([]protect.Path{{Path: git, What: protect.WhatGit}})...)
		}
	}
	return found, err
}

func (r *Root) forbid(why string) {
	if r.Write {
		r.Write, r.readOnly = false, why
	}
}

func (r *Root) moveTo(t *worktree.Tree) {
	name, ok := hostfs.Below(t.Repository, realPath(r.Path, new([]string)))
	if !ok || hostfs.Within(name, t.Apart...) {
		r.forbid("it is not part of this sub-agent's worktree")
		return
	}
	moved := []protect.Path{{Path: filepath.Join(t.Dir, ".git"), What: protect.WhatGit}}
	for _, apart := range t.Apart {
		moved = append(moved, protect.Path{Path: filepath.Join(t.Dir, apart), What: "not part of this sub-agent's worktree"})
	}
	for _, p := range r.Protected {
		// By folded names, as rules are: a protected path may be spelled in another case than it is stored.
		if hostfs.WithinClean(protect.Fold(t.Repository), protect.Fold(p.Path)) {
			p.Path = t.Dir
		} else if rest, ok := belowFolded(t.Repository, p.Path); ok {
			p.Path = filepath.Join(t.Dir, rest)
		} else {
			continue
		}
		moved = append(moved, p)
	}
	r.Path, r.Protected, r.tree = filepath.Join(t.Dir, name), moved, t.Dir
}

// belowFolded is like [hostfs.Below], for any spelling of dir.
func belowFolded(dir, path string) (string, bool) {
	dir = protect.Fold(dir)
	for top := path; top != filepath.Dir(top); top = filepath.Dir(top) {
		if protect.Fold(top) == dir {
			return hostfs.Below(top, path)
		}
	}
	return "", false
}

// WorktreeSite returns where a composition's worktrees come from: the repository of the first folder
// that it lets a package write, or else its own.
func WorktreeSite(file *composition.File, stateDir string, private ...string) worktree.Site {
	site := worktree.Site{Home: filepath.Join(stateDir, worktree.Folder)}
	var grants protect.Set
	for _, m := range file.Members() {
		for _, grant := range m.Grants.Workspace {
			if grant.Write && site.Within == "" {
				site.Within = grant.Path
			}
			site.Folders = append(site.Folders, grant.Path)
			grants = append(grants, protect.NewRules(protect.Grant{Root: RealPath(grant.Path), Exclude: grant.Exclude, Include: grant.Include}, nil))
		}
	}
	if site.Within == "" {
		site.Within = file.Dir()
	}
	var hiddenPaths []string
	for _, p := range hidden(file, stateDir, private...) {
		if p.Hidden { // the others are links on the way to one, which are the user's to commit
			hiddenPaths = append(hiddenPaths, p.Path)
		}
	}
	site.Private = func(path string) bool { return hostfs.Within(path, hiddenPaths...) || grants.Private(path) }
	return site
}
