package program

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// confine translates the package's grants into a [sandbox.Program], as the disk is now. It creates no file or
// folder.
func (s *Spec) confine(ctx context.Context) (sandbox.Program, error) {
	p := sandbox.Program{
		Dir: s.Dir, Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr,
		Proxy: len(s.Package.Grants.HTTP)+len(s.Package.Grants.TCP) > 0, Memory: s.Package.Limits.Memory, Mode: s.Sandbox,
		Watch: s.isWatched(), Sealed: s.Sealed,
	}
	if len(s.Argv) == 0 {
		return p, errors.New("program: Spec.Argv is empty")
	}
	path, err := s.findInterpreter(ctx, s.Argv[0])
	if err != nil {
		return p, err
	}
	p.Argv = append([]string{path}, s.Argv[1:]...)

	protected := fsgrant.Protected(s.File, s.StateDir, s.Private...)
	if err := s.checkPaths(protected); err != nil {
		return p, err
	}
	for _, path := range slices.Concat(s.Read, s.installation(path)) {
		p.Read = append(p.Read, hostfs.RealPath(path))
	}
	err = s.grantFolders(ctx, &p, protected)
	if ctx.Err() != nil {
		return p, context.Cause(ctx)
	}
	return p, err
}

// IsConfined reports whether the kernel holds the program to its grants.
func (s *Spec) IsConfined() bool {
	return s.Sandbox == sandbox.Required || s.Sandbox == sandbox.BestEffort && sandbox.Probe().Available
}

// readable returns the paths that p may read, apart from the system's folders and its own private ones.
func readable(p *sandbox.Program) []string {
	paths := slices.Clone(p.Read)
	for _, root := range p.Roots {
		paths = append(paths, root.Path)
	}
	for _, v := range p.Views {
		paths = append(paths, v.Path)
	}
	return paths
}

// inWorktree returns the copy of path in the run's worktree, or path itself if there is no such copy.
func (s *Spec) inWorktree(path string) string {
	tree := s.Isolation.Tree
	if tree == nil {
		return path
	}
	name, ok := hostfs.Below(tree.Repository, hostfs.RealPath(path))
	if moved := filepath.Join(tree.Dir, name); ok && exists(moved) {
		return moved
	}
	return path
}

// checkPaths refuses a granted path that leads into a hidden path, or that is reached through a link which a
// package could have made.
func (s *Spec) checkPaths(protected []protect.Path) error {
	var granted []string
	for _, root := range s.Package.Grants.Workspace {
		granted = append(granted, root.Path)
	}
	for _, c := range s.Package.Grants.Commands {
		granted = append(granted, c.Read...)
	}
	for _, path := range granted {
		target := hostfs.RealPath(path)
		for _, p := range protected {
			if p.Hidden && hostfs.Within(target, p.Path) {
				return s.problem(fmt.Sprintf("is granted %s, which is %s", path, p.What),
					fmt.Sprintf("Remove that path from the package at %s.", s.Package.Position))
			}
		}
		if dir, ok := fsgrant.WritableSymlinkDir(s.File, path); ok {
			return s.problem(fmt.Sprintf("is granted %s, which is reached by a link in %s, where a program could have made it", path, dir),
				fmt.Sprintf("If %s is meant, name it in the package at %s.", target, s.Package.Position))
		}
	}
	return nil
}
