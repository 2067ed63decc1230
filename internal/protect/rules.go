// Package protect decides which files a workspace grant opens. The workspace binding and a program's FUSE view
// both ask this package, so a plugin and an existing program are held to one set of rules.
//
// [Rules] judge the names in one granted folder, and a [Set] judges the paths in folders that overlap. A
// [Marker] records which files a package wrote, so that [ReadTrusted] can refuse such a file if it becomes the
// composition or the lock.
//
// Package composition reads files through this package, so the list of a composition's protected paths is
// worked out one level up, in host/internal/fsgrant.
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
	// Path is absolute.
	Path string
	// What describes the path in a refusal, as in "the composition".
	What string
	// Hidden forbids reading the path as well as writing it.
	Hidden bool
	// Pattern is set if the last element of Path is a glob, which stands for the matching files in that folder.
	Pattern bool
	// Customary is set for a path, such as .git, that is protected in every granted folder whether or not it
	// exists there.
	Customary bool
	// Source is set if the path is the folder that holds a package's source code.
	Source bool
	// Trusted says that the path is the composition or the lock file, or a symbolic link on the way to one.
	Trusted bool
}

// Trusted returns the paths that are the composition, the lock or a link on the way to one, without duplicates.
func Trusted(paths []Path) (trusted []string) {
	for _, p := range paths {
		if p.Trusted && !slices.Contains(trusted, p.Path) {
			trusted = append(trusted, p.Path)
		}
	}
	return trusted
}

// WhatGit is how a refusal describes the files in a repository's .git, in [Path.What].
const WhatGit = "part of git's own data"

// A Grant is a granted folder, and what stays closed in it.
type Grant struct {
	// Root is the granted folder's absolute path, with no link in it.
	Root  string
	Write bool
	// Exclude holds the patterns of files to hide, and Include those of .env files to open.
	Exclude, Include []string
	Protected        []Path
	// Tree is the top folder of the worktree that Root is in, or "" if it is in none. A folder named .git above
	// Tree does not make Root protected.
	Tree string
}

// Rules judge the names in one granted folder. A name is relative to that folder, has forward slashes
// and passes through no link. Rules are safe for concurrent use.
type Rules struct {
	Grant
	aliases *Aliases

	// root, tree, exclude, include and paths are the Grant's fields in the spelling that [Fold] gives.
	root, tree       string
	exclude, include []string
	paths            []rule
}

// A rule is a protected path together with its folded spelling, which is what names are compared with.
type rule struct {
	Path
	folded string
	// info describes a hidden path that exists, so that the same file is recognized under any other name.
	info fs.FileInfo
}

// NewRules returns the rules of a grant. The rules cache what they learn about hard links in aliases.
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

// MayRead returns an error if name is hidden from the package. It checks only the name's last element, so the
// caller must already have asked about each folder on the way. info describes the file that has the name, and
// may be nil.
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
	if IsDotEnv(folded) && !slices.ContainsFunc(r.include, matchesName) {
		return fmt.Errorf("%q is %w", name, errDotEnv)
	}
	return nil
}

// is reports whether info describes the rule's hidden file. A match is confirmed on the disk, because the
// hidden file may have been replaced since the rule was made, and its inode number reused for an unrelated
// file.
func (p *rule) is(info fs.FileInfo) bool {
	return os.SameFile(info, p.info) && isAt(p.Path.Path, info)
}

func isAt(path string, info fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, info)
}

// mayReach applies [Rules.MayRead] to name and to each folder on the way to it. It prefers any other refusal to the
// one for a .env file, since an overlapping grant that includes the .env file can override only that one.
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

// MayWrite returns an error if name, which is readable, is protected, so that its content, mode and times must not
// be changed. The caller checks Grant.Write itself.
func (r *Rules) MayWrite(name string) error {
	if what, source := r.protection(name); source {
		return fmt.Errorf("%q is protected: the whole root is %s; move the package to a folder of its own", name, what)
	} else if what != "" {
		return protected(name, what)
	}
	return nil
}

// protection returns the description of the protected path that name is or lies in, or "" if name is not
// protected. wholeRoot is set if the granted folder itself is among a package's sources.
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

// MayReplace returns an error if name must not be removed or replaced by another file. It refuses what
// [Rules.MayWrite] does, and also a folder on the way to a protected path.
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
