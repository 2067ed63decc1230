package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/worktree"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/view"
)

// A program gets a granted folder in one of three ways:
//
//   - Through a FUSE view, which applies the grant's rules to each operation. This is the default.
//   - Directly, if the grant asks for that and the folder holds nothing to guard.
//   - Behind bind mounts, on a system that has no views. Mounts can guard less than a view, so such a grant
//     opens less or is refused.

// A folder is one workspace grant, as it applies to one start of a program.
type folder struct {
	*protect.Rules
	direct bool
	// isFolder is false for a grant that names a single file.
	isFolder bool
}

// errWholeDisk is why a program that is granted "/" gets no FUSE view of its folders.
var errWholeDisk = errors.New("no view can take the place of the root folder")

// grantFolders adds the package's workspace grants to p. protected lists the paths that no grant opens.
func (s *Spec) grantFolders(ctx context.Context, p *sandbox.Program, protected []protect.Path) error {
	folders, err := s.folders(protected)
	if err != nil {
		return err
	}
	if s.Sandbox == sandbox.Off {
		for _, f := range folders {
			p.Roots = append(p.Roots, sandbox.Root{Path: f.Root, Write: f.Write})
		}
		return nil
	}
	noViews := s.whyNoViews(folders)
	var viewed protect.Set
	// plain lists the granted folders that hold no protected or hidden path.
	var plain []string
	for _, f := range folders {
		protected = append(protected, f.Protected...)
		if noViews == nil && !f.direct && f.isFolder {
			viewed = append(viewed, f.Rules)
			continue
		}
		found, err := fsgrant.Survey(ctx, f.Rules)
		if err != nil {
			return s.unusable(f.Root, err)
		}
		if err := s.checkOuterExcludes(ctx, f, folders); err != nil {
			return err
		}
		guarded := append(f.holds(), found...)
		if err := s.checkUnviewed(f, guarded, noViews); err != nil {
			return err
		}
		// A customary path, such as a .git that does not exist yet, is normally left unprotected in a folder that
		// holds no other protected path. On a system with no namespaces it stays protected unless the grant is
		// direct, so that the sandbox, which can guard nothing there, refuses the grant.
		if len(guarded) == 0 && (f.direct || !errors.Is(noViews, sandbox.ErrNoNamespaces)) {
			plain = append(plain, f.Root)
		}
		p.Roots, protected = append(p.Roots, sandbox.Root{Path: f.Root, Write: f.Write}), append(protected, found...)
	}
	addViews(p, viewed)

	listed := map[sandbox.Protected]bool{}
	for _, path := range protected {
		entry := sandbox.Protected{Path: path.Path, Hidden: path.Hidden}
		if !listed[entry] && (!path.Customary || !hostfs.Within(path.Path, plain...)) {
			listed[entry], p.Protected = true, append(p.Protected, entry)
		}
	}
	p.Trusted = protect.Trusted(protected)
	return nil
}

func (s *Spec) folders(protected []protect.Path) (folders []folder, err error) {
	aliases := new(protect.Aliases)
	for _, root := range fsgrant.Roots(s.Package.Grants.Workspace, protected, s.ReadOnly, s.Isolation.Tree) {
		path := hostfs.RealPath(root.Path)
		info, err := os.Stat(path)
		if err != nil {
			return nil, s.unusable(root.Path, err)
		}
		if slices.ContainsFunc(root.Protected, func(p protect.Path) bool { return hostfs.Within(path, p.Path) }) {
			root.Write = false
		}
		folders = append(folders, folder{root.Rules(path, aliases), root.Direct, info.IsDir()})
	}
	return folders, nil
}

func (s *Spec) unusable(path string, cause error) error {
	return s.problem(fmt.Sprintf("the workspace grant for %s cannot be given to a program: %v", path, cause),
		s.inPackage("grant a folder that exists and holds only what the program needs."))
}

// whyNoViews returns why the folders cannot be shown through FUSE views, or nil if they can.
func (s *Spec) whyNoViews(folders []folder) error {
	if len(folders) == 0 {
		// With no folder to show, there is no need to start the process that tests the system for FUSE.
		return nil
	}
	err := s.views()
	if err == nil && slices.ContainsFunc(folders, func(f folder) bool { return f.Root == "/" }) {
		return errWholeDisk
	}
	return err
}

// holds returns the protected paths in the folder that its grant would let a program write, or read if they are
// hidden. A path that is protected only by custom, such as .git or .mcp.json, counts only if it exists, since
// otherwise no folder could be granted directly.
func (f folder) holds() (held []protect.Path) {
	for _, p := range f.Protected {
		if hostfs.Within(p.Path, f.Root) && (p.Hidden || f.Write) && (!p.Customary || exists(p.Path)) {
			held = append(held, p)
		}
	}
	return held
}

// checkOuterExcludes refuses a workspace grant with direct: true if its folder lies inside another granted folder,
// and holds a file that the outer grant excludes.
func (s *Spec) checkOuterExcludes(ctx context.Context, f folder, all []folder) error {
	for _, outer := range all {
		if !f.direct || outer.Rules == f.Rules || !hostfs.Within(f.Root, outer.Root) {
			continue
		}
		if err := outer.CheckNoneExcluded(ctx, f.Root); err != nil {
			return s.problem(fmt.Sprintf("the workspace grant for %s cannot be direct: in the grant for %s, %v", f.Root, outer.Root, err),
				s.inPackage("remove direct, or move that file out of the folder."))
		}
	}
	return nil
}

// checkUnviewed refuses a workspace grant that gets no FUSE view, if only a view could enforce it. guarded lists
// the protected paths in the folder, and noViews says why there is no view.
func (s *Spec) checkUnviewed(f folder, guarded []protect.Path, noViews error) error {
	if !f.direct {
		// Without FUSE, a file is hidden by mounting over it, which lasts only until the file is replaced. That is
		// enough for the state folder, which is never replaced, and for a command, whose mounts are made anew for
		// each call.
		if s.OneCall || s.Sandbox == sandbox.BestEffort || !f.isFolder || errors.Is(noViews, sandbox.ErrNoNamespaces) {
			return nil
		}
		guarded = slices.DeleteFunc(slices.Clone(guarded), func(p protect.Path) bool { return !p.Hidden || p.What == fsgrant.WhatState })
	}
	var cause string
	switch {
	case len(f.Exclude) > 0:
		cause = "has an exclude"
	case len(guarded) > 0:
		cause = fmt.Sprintf("holds %s, which is %s", guarded[0].Path, guarded[0].What)
	default:
		return nil
	}
	if f.direct {
		return s.problem(fmt.Sprintf("the workspace grant for %s cannot be direct, because it %s", f.Root, cause),
			s.inPackage("remove direct, or put it on a grant of a folder that has nothing to guard. Or move that file out."))
	}
	remedies := []string{s.inPackage("grant only folders that have no exclude and hold no hidden file.")}
	if !errors.Is(noViews, errWholeDisk) {
		remedies = append(remedies, sandbox.ViewRemedy+" The grant can then stay as it is.")
	}
	return s.problem(fmt.Sprintf("the workspace grant for %s %s, so a server needs a FUSE view of it, and can have none: %v", f.Root, cause, noViews), remedies...)
}

// inPackage prefixes a remedy with the package's position in the composition. A server that "frockhost wrap" is
// trying out has no position yet.
func (s *Spec) inPackage(step string) string {
	if s.Package.Position == (composition.Position{}) {
		return "For this package, " + step
	}
	return fmt.Sprintf("In the package at %s, %s", s.Package.Position, step)
}

// addViews gives the program p one FUSE view for each outermost granted folder. That view also serves the granted
// folders nested in it, so that a rename between them works as it does outside the sandbox.
func addViews(p *sandbox.Program, grants protect.Set) {
	p.Read = slices.DeleteFunc(p.Read, func(path string) bool { return grants.MayRead(path, nil) == nil })
	outerFirst := slices.SortedFunc(slices.Values(grants), func(a, b *protect.Rules) int { return strings.Compare(a.Root, b.Root) })
	var covered []string
	for _, outer := range outerFirst {
		if hostfs.Within(outer.Root, covered...) {
			continue
		}
		covered = append(covered, outer.Root)
		inside := slices.DeleteFunc(slices.Clone(grants), func(r *protect.Rules) bool { return !hostfs.Within(r.Root, outer.Root) })
		p.Views = append(p.Views, sandbox.View{
			Root:   sandbox.Root{Path: outer.Root, Write: slices.ContainsFunc(inside, func(r *protect.Rules) bool { return r.Write })},
			Server: &view.View{Root: outer.Root, Rules: inside, Git: new(worktree.Tracked)},
		})
		if git := filepath.Join(outer.Root, ".git"); isOpenFolder(git, inside) {
			// The real .git is mounted read-only over the FUSE view, since no program may write it and git reads
			// it far faster without FUSE.
			p.Read = append(p.Read, git)
		}
	}
}

// isOpenFolder reports whether dir is a folder in which the grants have nothing to hide.
func isOpenFolder(dir string, grants protect.Set) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && grants.MayRead(dir, info) == nil && !slices.ContainsFunc(grants, func(r *protect.Rules) bool {
		return len(r.Exclude) > 0 || slices.ContainsFunc(r.Protected, func(p protect.Path) bool { return p.Hidden && hostfs.Within(p.Path, dir) })
	})
}
