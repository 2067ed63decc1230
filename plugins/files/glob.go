package files

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// A glob chooses files by their paths. The zero glob chooses all.
type glob struct{ wanted, unwanted []string }

// literalBrackets makes a pattern also find a folder such as app/[id], as web frameworks name them.
var literalBrackets = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `\]`, `\]`, `[`, `\[`, `]`, `\]`)

// parseGlob reads patterns with commas between them. A pattern that begins with ! leaves out what it matches.
func parseGlob(text string) (g glob, err error) {
	for _, pattern := range splitPatterns(norm.NFC.String(text)) {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		if pattern == "" {
			continue
		}
		if !doublestar.ValidatePattern(pattern) {
			return glob{}, fmt.Errorf("%q is not a glob such as *.go, src/**/*.ts or *.c,*.h,!vendor", text)
		}
		pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		spellings := slices.Compact([]string{pattern, literalBrackets.Replace(pattern)})
		if negated {
			g.unwanted = append(g.unwanted, spellings...)
		} else {
			g.wanted = append(g.wanted, spellings...)
		}
	}
	return g, nil
}

// splitPatterns splits text at each comma that is not escaped, and is outside of braces and brackets.
func splitPatterns(text string) (patterns []string) {
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth <= 0:
			patterns, start = append(patterns, text[start:i]), i+1
		}
	}
	return append(patterns, text[start:])
}

// chooses reports whether the glob wants a file below the folder top.
func (g glob) chooses(top, name string) bool {
	return g.wanted == nil || matchesAny(g.wanted, top, name)
}

// rejects reports whether the glob leaves out a file below the folder top, or a folder with all that it holds.
func (g glob) rejects(top, name string) bool { return matchesAny(g.unwanted, top, name) }

// matchesAny reports whether a pattern matches a path, taken either from the searched folder top or from the
// workspace's root, since models write globs both ways. Only the host knows where the root lies in an absolute
// path, so a pattern may match such a path from any of its parts.
func matchesAny(patterns []string, top, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		name := norm.NFC.String(name)
		if path.IsAbs(top) && doublestar.MatchUnvalidated("**/"+pattern, name[1:]) {
			return true
		}
		below, ok := strings.CutPrefix(name, norm.NFC.String(top)+"/")
		return doublestar.MatchUnvalidated(pattern, name) || ok && doublestar.MatchUnvalidated(pattern, below)
	})
}
