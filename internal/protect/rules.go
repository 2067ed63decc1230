// Package protect decides what a workspace grant opens. The workspace binding and a program's view of a
// folder both ask it, so a plugin and an existing program are held to one set of rules.
//
// [Rules] judge the names in one granted folder, and a [Set] those in folders that overlap. A [Marker]
// remembers which files a package wrote, so that [ReadTrusted] can refuse one that becomes the
// composition or the lock.
package protect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
)

// A Path is a file, or a folder and all below it, that no package may write. It need not exist.
type Path struct {
	Path string // absolute
	// What names the path in a refusal.
	What string
	// Hidden forbids reading too.
	Hidden bool
	// Pattern says that the last name of Path is a pattern, which stands for the files of that folder.
	Pattern bool
	// Customary says that every granted folder has this path protected, whether it is used there or not.
	Customary bool
	// Source says that the path is a package's folder.
	Source bool
	// Trusted says that the path is the composition or the lock, or a link on the way to one.
	Trusted bool
}

// Trusted returns each of the trusted paths once.
func Trusted(paths []Path) (trusted []string) {
	for _, p := range paths {
		if p.Trusted && !slices.Contains(trusted, p.Path) {
			trusted = append(trusted, p.Path)
		}
	}
	return trusted
}

// WhatGit is the [Path.What] of a repository's own files.
const WhatGit = "part of git's own data"

// A Grant is a granted folder, and what stays closed in it.
type Grant struct {
	Root  string // absolute, and free of links
	Write bool
	// Exclude holds the patterns of files to hide, and Include those of .env files to open.
	Exclude, Include []string
	Protected        []Path
	// Tree is the top of the worktree that Root is in, or "". A .git above it does not close Root.
	Tree string
}

// Rules judge the names in one granted folder. A name is relative to that folder, has forward slashes
// and passes through no link. Rules are safe for concurrent use.
type Rules struct {
	Grant
	aliases *Aliases

	// These are folded.
	root, tree       string
	exclude, include []string
	paths            []rule
}

// A rule is a protected path, ready to compare.
type rule struct {
	Path
	folded string
	info   fs.FileInfo // of a hidden path that exists, to know it under any other name
}

// NewRules returns the rules of a grant. They keep what they learn about hard links in aliases.
func NewRules(g Grant, aliases *Aliases) *Rules {
	r := &Rules{
		Grant: g, aliases: aliases,
		root: Fold(g.Root), tree: Fold(g.Tree), exclude: foldAll(g.Exclude), include: foldAll(g.Include), paths: make([]rule, len(g.Protected)),
	}
	for i, p := range g.Protected {
		r.paths[i] = rule{Path: p, folded: Fold(p.Path)}
		if p.Hidden {
			r.paths[i].info, _ = os.Stat(p.Path)
		}
	}
	return r
}

var errDotEnv = errors.New("hidden, since .env files hold secrets; to open it, name it under include in the workspace grant")

func protected(name, what string) error { return fmt.Errorf("%q is protected: it is %s", name, what) }

// MayRead says why a name is hidden, or returns nil. It judges only the name's last part, so the caller
// must have asked about each folder on the way. info describes what has the name, and may be nil.
func (r *Rules) MayRead(name string, info fs.FileInfo) error {
	folded := Fold(name)
	abs := path.Join(r.root, folded)
	for i := range r.paths {
		if p := &r.paths[i]; p.Hidden && (hostfs.WithinClean(abs, p.folded) || p.is(info)) {
			return protected(name, p.What)
		}
	}
	if name == "." {
		return nil
	}
	matchesName := func(pattern string) bool { return matches(pattern, folded) }
	if i := slices.IndexFunc(r.exclude, matchesName); i >= 0 {
		return fmt.Errorf("%q is excluded by the workspace grant's pattern %q", name, r.Exclude[i])
	}
	if isDotEnv(folded) && !slices.ContainsFunc(r.include, matchesName) {
		return fmt.Errorf("%q is %w", name, errDotEnv)
	}
	return nil
}

// is reports whether info describes the rule's hidden file. A match is confirmed on the disk, because a
// file that has been replaced since the rule was made may have left its number to an unrelated one.
func (p *rule) is(info fs.FileInfo) bool {
	return os.SameFile(info, p.info) && isAt(p.Path.Path, info)
}

func isAt(path string, info fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, info)
}

// mayReach is MayRead for the name and for each folder on the way to it. It prefers any other refusal
// to that of a .env file, which another grant can lift.
func (r *Rules) mayReach(name string, info fs.FileInfo) (refusal error) {
	for {
		err := r.MayRead(name, info)
		if errors.Is(err, errDotEnv) {
			refusal = err
		} else if err != nil {
			return err
		}
		name, info = path.Dir(name), nil
		if name == "." {
			return refusal
		}
	}
}

// MayWrite says why the content or the attributes of a readable name cannot be changed, or returns nil.
// The caller checks Grant.Write.
func (r *Rules) MayWrite(name string) error {
	if what, source := r.protection(name); source {
		return fmt.Errorf("%q is protected: the whole root is %s; move the package to a folder of its own", name, what)
	} else if what != "" {
		return protected(name, what)
	}
	return nil
}

// protection says what protected thing a name is, or returns "". wholeRoot reports that the granted
// folder itself is among a package's sources.
func (r *Rules) protection(name string) (what string, wholeRoot bool) {
	abs := path.Join(r.root, Fold(name))
	if strings.Contains("/"+strings.TrimPrefix(abs, r.tree)+"/", "/.git/") {
		return WhatGit, false
	}
	for i := range r.paths {
		p := &r.paths[i]
		if hostfs.WithinClean(abs, p.folded) || p.Pattern && path.Dir(abs) == path.Dir(p.folded) && matches(path.Base(p.folded), abs) {
			return p.What, p.Source && hostfs.WithinClean(r.root, p.folded)
		}
	}
	return "", false
}

// MayReplace is MayWrite for removing a name or putting another file there, which also must not be done
// to a folder on the way to a protected path.
func (r *Rules) MayReplace(name string) error {
	if err := r.MayWrite(name); err != nil {
		return err
	}
	abs := path.Join(r.root, Fold(name))
	for i := range r.paths {
		if p := &r.paths[i]; hostfs.WithinClean(p.folded, abs) {
			return fmt.Errorf("%q is protected: a path below it is %s", name, p.What)
		}
	}
	return nil
}
