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

// Fold returns one spelling for all the paths that some file system treats as the same: those in another case
// or Unicode form, with invisible characters, or with dots and spaces at the end of a name. Paths are folded on
// every system, since any system can mount such a disk.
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

// IsDotEnv reports whether a folded path names a .env file or an editor's copy of one. A template such as
// .env.example does not count. Nor does a file that an npm package ships, which npm must be able to unpack and
// remove.
func IsDotEnv(file string) bool {
	if strings.Contains("/"+file, "/node_modules/") {
		return false
	}
	// Editors name their copies of a .env file .env~, #.env# or ..env.un~.
	name := strings.Replace(strings.Trim(path.Base(file), "~#"), "..env", ".env", 1)
	isTemplate := slices.Contains([]string{".example", ".sample", ".template"}, path.Ext(name))
	return name == ".env" || strings.HasPrefix(name, ".env.") && !isTemplate
}

// matches reports whether name matches a pattern as .gitignore would read it. A pattern with no slash, except
// at its end, matches a name at any depth.
func matches(pattern, name string) bool {
	pattern = strings.TrimSuffix(pattern, "/")
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(strings.TrimPrefix(path.Clean(pattern), "/"), name)
}
