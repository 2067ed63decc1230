package protect

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// Fold gives one spelling to all the paths that some file system takes for the same: in another
// case or Unicode form, with invisible characters, or with dots and spaces at a name's end. It does so
// on every system, since any can mount such a disk.
func Fold(name string) string {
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

func foldAll(names []string) (folded []string) {
	for _, name := range names {
		folded = append(folded, Fold(name))
	}
	return folded
}

// isDotEnv reports whether a folded path is that of a .env file or of an editor's copy of one. A template
// is not, and nor is a file that an npm package ships, which npm must be able to unpack and remove.
func isDotEnv(file string) bool {
	if strings.Contains("/"+file, "/node_modules/") {
		return false
	}
	name := strings.Replace(strings.Trim(path.Base(file), "~#"), "..env", ".env", 1) // as in .env~, #.env# and ..env.un~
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
