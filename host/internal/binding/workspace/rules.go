package workspace

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/subpath"
)

// fold gives one spelling to all the paths that some file system takes for the same: in another
// case or Unicode form, with invisible characters, or with dots and spaces at a name's end. It does so
// on every system, since any can mount such a disk.
func fold(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = norm.NFC.String(strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return unicode.ToUpper(r)
		}, name))
	}
	parts := strings.Split(strings.ToLower(filepath.ToSlash(name)), "/")
	for i, part := range parts {
		if trimmed := strings.TrimRight(part, ". "); trimmed != "" {
			parts[i] = trimmed
		}
	}
	return strings.Join(parts, "/")
}

// A rule is a protected path, ready to compare.
type rule struct {
	ProtectedPath
	folded string
	info   fs.FileInfo // of a hidden path that exists, to know it under any other name
}

func rulesFor(paths []ProtectedPath) []rule {
	rules := make([]rule, len(paths))
	for i, p := range paths {
		rules[i] = rule{ProtectedPath: p, folded: fold(p.Path)}
		if p.Hidden {
			rules[i].info, _ = os.Stat(p.Path)
		}
	}
	return rules
}

// mayRead judges a path in the root whose parents have passed. info is nil if nothing is there.
func (r *root) mayRead(name string, info fs.FileInfo) error {
	folded := fold(name)
	abs := path.Join(r.folded, folded)
	for _, p := range r.rules {
		if p.Hidden && (subpath.WithinClean(abs, p.folded) || os.SameFile(info, p.info)) {
			return binding.Deny("%q is protected: it is %s", name, p.What)
		}
	}
	for _, pattern := range r.grant.Exclude {
		if name != "." && excludes(fold(pattern), folded) {
			return binding.Deny("%q is excluded by the workspace grant's pattern %q", name, pattern)
		}
	}
	return nil
}

// excludes reads a pattern as git does: with no slash but at its end, it is a name at any depth.
func excludes(pattern, name string) bool {
	if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(strings.TrimPrefix(path.Clean(pattern), "/"), name)
}

// mayChange judges writing or deleting a path in the root that may be read.
func (r *root) mayChange(name string) error {
	abs := path.Join(r.folded, fold(name))
	if slices.Contains(strings.Split(strings.TrimPrefix(abs, fold(r.grant.tree)), "/"), ".git") {
		return binding.Deny("%q is protected: it is %s", name, whatGit)
	}
	for _, p := range r.rules {
		switch {
		case subpath.WithinClean(r.folded, p.folded) && p.source:
			return binding.Deny("%q is protected: the whole root is %s; move the package to a folder of its own", name, p.What)
		case subpath.WithinClean(abs, p.folded):
			return binding.Deny("%q is protected: it is %s", name, p.What)
		case subpath.WithinClean(p.folded, abs):
			return binding.Deny("%q is protected: a path below it is %s", name, p.What)
		}
	}
	return nil
}
