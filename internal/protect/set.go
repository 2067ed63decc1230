package protect

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// A Set judges absolute paths in granted folders that may overlap. A program names a file by its path
// and not by a grant, so the grants that hold the file decide together:
//
//   - What one of them excludes or protects is closed.
//   - One that includes a .env file opens it, and one that allows writing is enough to write.
//   - A grant has no say in another grant's folder that it hides, such as a worktree in the state folder.
//
// Its methods return why the action is refused, or nil.
type Set []*Rules

// ErrReadOnly is the refusal of a change where no grant allows writing.
var ErrReadOnly = errors.New("it is granted for reading only")

// A judge is a grant that has a say in a path, with the path's name in that grant.
type judge struct {
	*Rules
	name string
}

func (s Set) judges(path string) (all []judge) {
	for _, r := range s {
		if !hostfs.WithinClean(path, r.Root) {
			continue
		}
		hides := func(inner *Rules) bool {
			return len(inner.Root) > len(r.Root) && hostfs.WithinClean(path, inner.Root) && r.mayReach(r.nameOf(inner.Root), nil) != nil
		}
		if !slices.ContainsFunc(s, hides) {
			all = append(all, judge{r, r.nameOf(path)})
		}
	}
	return all
}

// nameOf returns the name of a path that is in the granted folder.
func (r *Rules) nameOf(path string) string {
	if path == r.Root {
		return "."
	}
	return strings.TrimPrefix(path[len(r.Root):], "/")
}

// MayRead judges reading a path and seeing it in a list. info describes what is there, and may be nil.
func (s Set) MayRead(path string, info fs.FileInfo) error {
	refusal := fs.ErrPermission // which stands if no grant holds the path
	for _, j := range s.judges(path) {
		err := j.mayReach(j.name, info)
		switch {
		case err != nil && !errors.Is(err, errDotEnv):
			return err
		case refusal != nil:
			refusal = err
		}
	}
	return refusal
}

// Private reports whether a path must stay out of what may be published, such as a commit: any one of the
// grants hides it, or it is a .env file, whatever they include.
func (s Set) Private(path string) bool {
	return isDotEnv(Fold(filepath.Base(path))) || slices.ContainsFunc(s, func(r *Rules) bool {
		name, inside := hostfs.Below(r.Root, path)
		return inside && r.mayReach(filepath.ToSlash(name), nil) != nil
	})
}

// MayWrite judges changing the content or the attributes of what is at path, or making a folder there.
func (s Set) MayWrite(path string) error { return s.mayChange(path, (*Rules).MayWrite) }

// MayReplace judges removing what is at path, or putting anything but a new folder there.
func (s Set) MayReplace(path string) error { return s.mayChange(path, (*Rules).MayReplace) }

func (s Set) mayChange(path string, rule func(*Rules, string) error) error {
	if err := s.MayRead(path, nil); err != nil {
		return err
	}
	refusal := ErrReadOnly
	for _, j := range s.judges(path) {
		if err := rule(j.Rules, j.name); err != nil {
			return err
		}
		if j.Write && j.mayReach(j.name, nil) == nil {
			refusal = nil
		}
	}
	return refusal
}

// MayOpen judges the other names of the regular file at path, as [Rules.MayOpen] does.
func (s Set) MayOpen(path string, info fs.FileInfo, write bool) error {
	if inodeOf(info).names < 2 {
		return nil
	}
	for _, j := range s.judges(path) {
		if err := j.MayOpen(j.name, info, write); err != nil {
			return err
		}
	}
	return nil
}

// Linked notes that path is a new name of a file that may be written, which spares a search for it.
func (s Set) Linked(path string, info fs.FileInfo) {
	for _, j := range s.judges(path) {
		j.linked(info)
	}
}

// MayMoveContents judges what is in a folder that is to be renamed. Every path in it changes, so nothing
// in it may be protected, and each file must be hidden afterwards exactly if it is hidden now.
func (s Set) MayMoveContents(from, to string) error {
	return filepath.WalkDir(from, func(old string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		moved := to + old[len(from):]
		hidden := s.MayRead(old, nil) != nil
		switch {
		case hidden != (s.MayRead(moved, nil) != nil):
			return fmt.Errorf("%q is hidden under only one of the two names", old)
		case hidden:
			return skip(d)
		}
		return s.MayWrite(old)
	})
}
