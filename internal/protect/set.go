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

// A Set judges absolute paths in granted folders that may overlap. A program names a file by its path and not
// by a grant, so all the grants that contain the file decide together:
//
//   - A file that any of the grants excludes or protects is closed.
//   - One grant that includes a .env file is enough to open it, and one that allows writing is enough to write.
//   - A grant has no say inside another grant's folder that it hides, such as a worktree in the state folder.
//
// Each May method returns why the action is refused, or nil if it is allowed.
type Set []*Rules

// ErrReadOnly is the refusal of a change where no grant allows writing.
var ErrReadOnly = errors.New("it is granted for reading only")

// An applicable is a grant whose rules apply to some path, together with that path's name in the granted
// folder.
type applicable struct {
	*Rules
	name string
}

func (s Set) applicableTo(path string) (all []applicable) {
	for _, r := range s {
		if !hostfs.WithinClean(path, r.Root) {
			continue
		}
		hides := func(inner *Rules) bool {
			return len(inner.Root) > len(r.Root) && hostfs.WithinClean(path, inner.Root) && r.mayReach(r.nameOf(inner.Root), nil) != nil
		}
		if !slices.ContainsFunc(s, hides) {
			all = append(all, applicable{r, r.nameOf(path)})
		}
	}
	return all
}

// nameOf returns an absolute path in the granted folder as a name relative to that folder.
func (r *Rules) nameOf(path string) string {
	if path == r.Root {
		return "."
	}
	return strings.TrimPrefix(path[len(r.Root):], "/")
}

// MayRead returns an error if path must not be read or shown in a listing. info describes the file at path, and
// may be nil.
func (s Set) MayRead(path string, info fs.FileInfo) error {
	// A path that no grant contains is refused with this error.
	refusal := fs.ErrPermission
	for _, j := range s.applicableTo(path) {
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

// Private reports whether a path must stay out of anything that may be published, such as a commit. That is so
// if any one of the grants hides the path, and for every .env file, even one that a grant includes.
func (s Set) Private(path string) bool {
	return IsDotEnv(Fold(filepath.Base(path))) || slices.ContainsFunc(s, func(r *Rules) bool {
		name, inside := hostfs.Below(r.Root, path)
		return inside && r.mayReach(filepath.ToSlash(name), nil) != nil
	})
}

// MayWrite returns an error if the content, mode or times of the file at path must not be changed, or if no folder
// may be made there.
func (s Set) MayWrite(path string) error { return s.mayChange(path, (*Rules).MayWrite) }

// MayReplace returns an error if the file at path must not be removed, or if nothing but a new folder may be
// put there.
func (s Set) MayReplace(path string) error { return s.mayChange(path, (*Rules).MayReplace) }

func (s Set) mayChange(path string, rule func(*Rules, string) error) error {
	if err := s.MayRead(path, nil); err != nil {
		return err
	}
	refusal := ErrReadOnly
	for _, j := range s.applicableTo(path) {
		if err := rule(j.Rules, j.name); err != nil {
			return err
		}
		if j.Write && j.mayReach(j.name, nil) == nil {
			refusal = nil
		}
	}
	return refusal
}

// MayOpen returns an error if the regular file at path is a hard link to a hidden file, or to a protected file and
// write is set.
func (s Set) MayOpen(path string, info fs.FileInfo, write bool) error {
	if inodeOf(info).names < 2 {
		return nil
	}
	for _, j := range s.applicableTo(path) {
		if err := j.MayOpen(j.name, info, write); err != nil {
			return err
		}
	}
	return nil
}

// Linked records that path is a new hard link to a writable file, so that opening it does not cause a search
// for the file's other names.
func (s Set) Linked(path string, info fs.FileInfo) {
	for _, j := range s.applicableTo(path) {
		j.linked(info)
	}
}

// MayMoveContents returns an error if the folder from must not be renamed to the path to because of what it
// holds. Every path in the folder changes, so none may be protected, and each file must be hidden afterwards
// exactly if it is hidden now.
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
