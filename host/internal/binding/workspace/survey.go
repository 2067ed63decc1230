package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/subpath"
)

// These bound a survey's time, and the mounts that its result takes.
const (
	maxSurveyed = 1_000_000
	maxMatches  = 2000
)

// RealPath returns an absolute path with its links resolved. It need not exist.
func RealPath(path string) string { return realPath(path, new([]string)) }

// Survey returns the paths that the root's rules about names close, as the disk is now: what its grant
// hides and, if it is writable, every .git. The kernel, which confines programs, knows only paths.
func (r *Root) Survey(ctx context.Context) ([]ProtectedPath, error) {
	var (
		top   = RealPath(r.Path)
		found []ProtectedPath
		seen  int
	)
	if slices.Contains(strings.Split(strings.TrimPrefix(fold(top), fold(r.tree)), "/"), ".git") {
		found = append(found, ProtectedPath{Path: top, What: whatGit})
	}
	err := filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		name, _ := subpath.Below(top, path)
		name = fold(name)
		switch seen++; {
		case seen > maxSurveyed:
			return fmt.Errorf("it holds more than %d files to search for .git and excluded names", maxSurveyed)
		case len(found) > maxMatches:
			return fmt.Errorf("it holds more than %d paths that are excluded or named .git", maxMatches)
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil && path == top:
			return err
		case err != nil:
			found = append(found, ProtectedPath{Path: path, Hidden: true, What: "a folder that cannot be searched"})
			return skip(d)
		case path == top:
			return nil
		case slices.ContainsFunc(r.Protected, func(p ProtectedPath) bool { return p.Hidden && p.Path == path }):
			return skip(d)
		// What a link leads to is judged by its own name.
		case d.Type()&fs.ModeSymlink == 0 && hiddenBy(r.WorkspaceGrant, name) != "":
			found = append(found, ProtectedPath{Path: path, Hidden: true, What: "excluded by the workspace grant"})
			return skip(d)
		case r.Write && filepath.Base(name) == ".git":
			for _, git := range gitDirs(filepath.Dir(path)) {
				found = append(found, resolved([]ProtectedPath{{Path: git, What: whatGit}})...)
			}
			if len(r.Exclude) == 0 {
				return skip(d)
			}
		}
		return ctx.Err()
	})
	return found, err
}

func skip(d fs.DirEntry) error {
	if d.IsDir() {
		return fs.SkipDir
	}
	return nil
}
