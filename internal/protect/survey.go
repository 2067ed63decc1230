package protect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// These bound a search of a folder, and the mounts that the result of a survey takes.
const (
	maxSearched = 1_000_000
	maxMatches  = 2000
)

// Survey returns the paths that the rules about names close, as the disk is now: what the grant hides
// and, if it is writable, each .git and each match of a protected pattern. It serves the guards that
// the kernel enforces, which know only paths.
func (r *Rules) Survey(ctx context.Context) (found []Path, err error) {
	if what, _ := r.protection("."); what != "" && r.Write {
		found = append(found, Path{Path: r.Root, What: what})
	}
	err = r.walk(r.Root, func(file, name string, d fs.DirEntry, err error) error {
		switch {
		case len(found) > maxMatches:
			return fmt.Errorf("it holds more than %d paths that are hidden or named .git", maxMatches)
		case err != nil && name == ".":
			return err
		case err != nil:
			found = append(found, Path{Path: file, Hidden: true, What: "a folder that cannot be searched"})
			return skip(d)
		case name == ".":
		case r.listsHidden(file):
			return skip(d)
		// What a link leads to is judged by its own name.
		case d.Type()&fs.ModeSymlink == 0 && r.MayRead(name, nil) != nil, r.isHiddenAlias(name, d):
			found = append(found, Path{Path: file, Hidden: true, What: "hidden by the workspace grant"})
			return skip(d)
		case r.Write && r.MayWrite(name) != nil && r.MayWrite(path.Dir(name)) == nil:
			what, _ := r.protection(name)
			found = append(found, Path{Path: file, What: what})
		}
		if d.IsDir() && d.Name() == ".git" && len(r.Exclude) == 0 {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return found, err
}

// CheckNoneExcluded returns the refusal of the first path at or below dir that the grant's patterns
// exclude, or nil. dir is in the granted folder.
func (r *Rules) CheckNoneExcluded(ctx context.Context, dir string) error {
	if len(r.Exclude) == 0 {
		return nil
	}
	patterns := NewRules(Grant{Root: r.Root, Exclude: r.Exclude, Include: []string{"*"}}, r.aliases)
	return r.walk(dir, func(_, name string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, patterns.mayReach(name, nil), ctx.Err())
	})
}

func (r *Rules) isHiddenAlias(name string, d fs.DirEntry) bool {
	if !d.Type().IsRegular() {
		return false
	}
	info, err := d.Info()
	return err == nil && r.MayOpen(name, info, false) != nil
}

func (r *Rules) listsHidden(file string) bool {
	for _, p := range r.Protected {
		if p.Hidden && p.Path == file {
			return true
		}
	}
	return false
}

// walk visits top, which is in the granted folder, as [filepath.WalkDir] does, and gives each file's name in
// the grant as well. It passes over files that vanish meanwhile.
func (r *Rules) walk(top string, visit func(file, name string, d fs.DirEntry, err error) error) error {
	seen := 0
	return filepath.WalkDir(top, func(file string, d fs.DirEntry, err error) error {
		if seen++; seen > maxSearched {
			return fmt.Errorf("it holds more than %d files to search for .git and hidden names", maxSearched)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		name, _ := hostfs.Below(r.Root, file)
		return visit(file, filepath.ToSlash(name), d, err)
	})
}

func skip(d fs.DirEntry) error {
	if d.IsDir() {
		return fs.SkipDir
	}
	return nil
}
