package workspace

import (
	"fmt"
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

	"github.com/frockhost/frockhost/composition"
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
	abs := path.Join(r.folded, fold(name))
	for _, p := range r.rules {
		if p.Hidden && (subpath.WithinClean(abs, p.folded) || os.SameFile(info, p.info)) {
			return binding.Deny("%q is protected: it is %s", name, p.What)
		}
	}
	if why := hiddenBy(r.grant.WorkspaceGrant, name); why != "" {
		return binding.Deny("%q is %s", name, why)
	}
	return nil
}

// hiddenBy says why a grant hides the path name of its root, or returns "". It judges only the last
// part of the path, so the caller must have asked about each folder on the way.
func hiddenBy(grant composition.WorkspaceGrant, name string) (why string) {
	if name == "." {
		return ""
	}
	name = fold(name)
	matchesName := func(pattern string) bool { return matches(fold(pattern), name) }
	if i := slices.IndexFunc(grant.Exclude, matchesName); i >= 0 {
		return fmt.Sprintf("excluded by the workspace grant's pattern %q", grant.Exclude[i])
	}
	if isDotEnv(path.Base(name)) && !slices.ContainsFunc(grant.Include, matchesName) {
		return "hidden, since .env files hold secrets; to open it, name it under include in the workspace grant"
	}
	return ""
}

// isDotEnv reports whether a folded file name is that of a .env file, and not of a template for one.
func isDotEnv(name string) bool {
	isTemplate := slices.Contains([]string{".example", ".sample", ".template"}, path.Ext(name))
	return name == ".env" || strings.HasPrefix(name, ".env.") && !isTemplate
}

// matches reads a pattern as git does: with no slash but at its end, it is a name at any depth.
func matches(pattern, name string) bool {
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
		case subpath.WithinClean(abs, p.folded), p.Pattern && path.Dir(abs) == path.Dir(p.folded) && matches(path.Base(p.folded), abs):
			return binding.Deny("%q is protected: it is %s", name, p.What)
		case subpath.WithinClean(p.folded, abs):
			return binding.Deny("%q is protected: a path below it is %s", name, p.What)
		}
	}
	return nil
}
