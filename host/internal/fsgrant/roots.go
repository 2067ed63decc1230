// Package fsgrant works out what a composition's workspace grants mean on this disk: which folders a call
// gets, in a worktree or outside one, and which paths stay protected in them.
//
// The workspace binding and package program both take their folders from [Roots], and apply the
// [protect.Rules] that each [Root] returns. So a plugin and an existing program are held to the same rules.
package fsgrant

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// A Root is a granted workspace folder as one tool call sees it. A sub-agent's isolation may have made it
// read-only or moved it into a worktree.
type Root struct {
	// WorkspaceGrant is the grant, with Path and Write changed to what the run's isolation allows.
	composition.WorkspaceGrant
	// Protected lists the paths that the package may not write, or may not even read, in this folder. The list
	// differs between roots because a worktree lies inside the state folder, which is hidden in every root outside
	// a worktree.
	Protected []protect.Path

	// Granted is the path that the composition gives. It differs from Path only in a worktree.
	Granted string
	// Tree is the top folder of the worktree that the root is in, or "" if it is in none.
	Tree string
	// WhyReadOnly tells the package why Write is false.
	WhyReadOnly string
}

// Roots returns the folders that grants give to one call, in the order of grants. If readOnly is set, none of
// them is writable. If tree is not nil, the folders in its repository are replaced by their copies in the tree,
// and all others become read-only.
func Roots(grants []composition.WorkspaceGrant, protected []protect.Path, readOnly bool, tree *worktree.Tree) (roots []Root) {
	for _, grant := range grants {
		r := Root{WorkspaceGrant: grant, Protected: protected, Granted: grant.Path}
		r.WhyReadOnly = "its grant needs access: write"
		if readOnly {
			r.forbid("this sub-agent is read-only")
		}
		if tree != nil {
			r.moveTo(tree)
		}
		roots = append(roots, r)
	}
	return roots
}

// Rules returns the rules that decide which paths a package may read and write in this granted folder. dir is the
// folder's path with links resolved.
func (r *Root) Rules(dir string, aliases *protect.Aliases) *protect.Rules {
	return protect.NewRules(protect.Grant{
		Root: dir, Write: r.Write, Exclude: r.Exclude, Include: r.Include, Protected: r.Protected, Tree: r.Tree,
	}, aliases)
}

// Survey searches a granted folder for the paths that need protection, as [protect.Rules.Survey] does. For each
// .git file among them, it adds the git folder that the file points to.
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
		r.Write, r.WhyReadOnly = false, why
	}
}

func (r *Root) moveTo(t *worktree.Tree) {
	name, ok := hostfs.Below(t.Repository, hostfs.RealPath(r.Path))
	if !ok || hostfs.Within(name, t.Omitted...) {
		r.forbid("it is not part of this sub-agent's worktree")
		return
	}
	moved := []protect.Path{{Path: filepath.Join(t.Dir, ".git"), What: protect.WhatGit}}
	for _, omitted := range t.Omitted {
		moved = append(moved, protect.Path{Path: filepath.Join(t.Dir, omitted), What: "not part of this sub-agent's worktree"})
	}
	for _, p := range r.Protected {
		// The paths are compared with case and Unicode form folded away, as package protect compares them, since a
		// protected path may be spelled in another case than the one on disk.
		if hostfs.WithinClean(protect.Fold(t.Repository), protect.Fold(p.Path)) {
			p.Path = t.Dir
		} else if rest, ok := belowFolded(t.Repository, p.Path); ok {
			p.Path = filepath.Join(t.Dir, rest)
		} else {
			continue
		}
		moved = append(moved, p)
	}
	r.Path, r.Protected, r.Tree = filepath.Join(t.Dir, name), moved, t.Dir
}

// belowFolded returns path relative to dir, and reports whether it is below dir under any spelling that
// [protect.Fold] treats as the same.
func belowFolded(dir, path string) (string, bool) {
	dir = protect.Fold(dir)
	for top := path; top != filepath.Dir(top); top = filepath.Dir(top) {
		if protect.Fold(top) == dir {
			return hostfs.Below(top, path)
		}
	}
	return "", false
}

// WorktreeSite returns where a composition's worktrees come from: the repository of the first folder that a
// package may write, or else the repository of the composition file.
func WorktreeSite(file *composition.File, stateDir string, private ...string) worktree.Site {
	site := worktree.Site{Home: filepath.Join(stateDir, worktree.Folder)}
	var grants protect.Set
	for _, m := range file.Members() {
		for _, grant := range m.Grants.Workspace {
			if grant.Write && site.Within == "" {
				site.Within = grant.Path
			}
			site.Folders = append(site.Folders, grant.Path)
			grants = append(grants, protect.NewRules(protect.Grant{Root: hostfs.RealPath(grant.Path), Exclude: grant.Exclude, Include: grant.Include}, nil))
		}
	}
	site.Within = cmp.Or(site.Within, file.Dir())
	var hiddenPaths []string
	for _, p := range Hidden(file, stateDir, private...) {
		// Hidden also returns the symbolic links on the way to hidden paths. Those are left out here, since they
		// hold no secret and may be committed.
		if p.Hidden {
			hiddenPaths = append(hiddenPaths, p.Path)
		}
	}
	site.Private = func(path string) bool { return hostfs.Within(path, hiddenPaths...) || grants.Private(path) }
	return site
}
