package hostfs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Below returns path relative to dir, and reports whether path is dir or lies in it. It goes by names
// alone, so the caller must resolve links first.
func Below(dir, path string) (string, bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// Within reports whether path is one of dirs, or in one.
func Within(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, ok := Below(dir, path)
		return ok
	})
}

// WithinClean is [Within] for paths that are clean and have forward slashes. It is cheap enough to
// compare thousands of paths in pairs.
func WithinClean(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
		return ok && (rest == "" || rest[0] == '/')
	})
}

var extension = regexp.MustCompile(`.\.[A-Za-z]\w*$`)

// IsFileName reports whether path ends in a name such as notes.db, which people give to a file and not to a folder.
func IsFileName(path string) bool { return extension.MatchString(filepath.Base(path)) }
