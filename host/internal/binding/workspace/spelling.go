package workspace

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// This file accepts other spellings of a path. Each one is turned into the plain spelling before any rule
// is applied, so it reaches nothing that the plain one would not.

// A top is one absolute path of a root's folder.
type top struct {
	path string
	root int // counted from 1
}

// relative spells an absolute path as "@N/name", in the innermost root that holds it, and returns any other
// path as it is. The path is compared by name alone, so the answer tells nothing of the disk outside the roots.
func (v *view) relative(given string) string {
	if !filepath.IsAbs(given) || slices.Contains(strings.Split(filepath.ToSlash(given), "/"), "..") {
		return given
	}
	if v.tops == nil {
		for i, g := range v.grants {
			// A task names files in the granted folder, and a command's output names them in the worktree.
			for _, dir := range []string{g.Path, RealPath(g.Path), g.granted, RealPath(g.granted)} {
				v.tops = append(v.tops, top{dir, i + 1})
			}
		}
		slices.SortStableFunc(v.tops, func(a, b top) int { return len(b.path) - len(a.path) })
	}
	for _, t := range v.tops {
		for _, spelled := range []string{given, norm.NFC.String(given), norm.NFD.String(given)} {
			if name, ok := hostfs.Below(t.path, spelled); ok {
				return filepath.ToSlash(filepath.Join("@"+strconv.Itoa(t.root), name))
			}
		}
	}
	return given
}

// lookInEitherForm is [place.look]. If nothing has the place's very name, it moves to a file whose name is
// the same text with its accents composed, as keyboards type them, or apart, as macOS stores them.
func (p *place) lookInEitherForm() error {
	err := p.look()
	if err != nil || p.info != nil || len(p.missing) > 0 {
		return err
	}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		name := form.String(p.name)
		if name == p.name {
			continue
		}
		if _, err := p.dir().Lstat(name); err == nil {
			p.name = name
			return p.look()
		}
	}
	return nil
}
