package workspace

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// This file accepts other spellings of a path: absolute ones, and other Unicode forms. Each is turned into the
// plain spelling before any rule is applied, so it reaches nothing that the plain spelling would not.

// A rootSpelling is one of the absolute paths by which a granted folder is known.
type rootSpelling struct {
	path string
	// root is the number of the granted folder, counted from 1.
	root int
}

// relative rewrites an absolute path as "@N/name", where N is the innermost granted folder that holds it, and
// returns any other path as it is. Paths are compared as text, so the answer tells nothing of the disk outside
// the granted folders.
func (v *view) relative(given string) string {
	if !filepath.IsAbs(given) || slices.Contains(strings.Split(filepath.ToSlash(given), "/"), "..") {
		return given
	}
	if v.spellings == nil {
		for i, g := range v.grants {
			// In a worktree, a path must work both under the original granted folder and under its copy in the
			// worktree: a sub-agent's task names files by the first, and a command's output names them by the
			// second.
			for _, dir := range []string{g.Path, hostfs.RealPath(g.Path), g.Granted, hostfs.RealPath(g.Granted)} {
				v.spellings = append(v.spellings, rootSpelling{dir, i + 1})
			}
		}
		slices.SortStableFunc(v.spellings, func(a, b rootSpelling) int { return len(b.path) - len(a.path) })
	}
	for _, t := range v.spellings {
		for _, spelled := range []string{given, norm.NFC.String(given), norm.NFD.String(given)} {
			if name, ok := hostfs.Below(t.path, spelled); ok {
				return filepath.ToSlash(filepath.Join("@"+strconv.Itoa(t.root), name))
			}
		}
	}
	return given
}

// lookInEitherForm is like [place.look], but if no file has the exact name, it tries the name's other Unicode
// forms: with accents composed, as keyboards type them, or decomposed, as macOS stores them.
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
