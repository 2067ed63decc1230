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

// maxSearched limits how many files a search of a granted folder visits. maxMatches limits how many hidden and
// protected paths [Rules.Survey] returns, since the sandbox needs a mount to guard each.
const (
	maxSearched = 1_000_000
	maxMatches  = 2000
)

// Survey searches the granted folder for the paths that its rules close, as the disk is now: the files that the
// grant hides and, if the grant is writable, each .git and each match of a protected pattern. Without a FUSE
// view the kernel enforces the grant with mounts, which need such a list of paths.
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
		// A symbolic link is not hidden by its own name, since the file that it leads to is checked separately.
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

// CheckNoneExcluded returns an error for the first path at or below dir that the grant's exclude patterns
// match, or nil if there is none. dir must be in the granted folder.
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
		seen++
		if seen > maxSearched {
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
