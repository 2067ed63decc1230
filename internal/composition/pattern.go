package composition

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

const maxPatternLength = 128

// Matches reports whether a pattern matches the whole of a tool's name. In a pattern, * stands for any run of
// characters and ? for exactly one, and case matters. A pattern with any other syntax of [path.Match] matches nothing.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched && !strings.ContainsAny(pattern, `[\`)
}

// MatchesAny reports whether one of patterns matches a tool's name.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) })
}

// validatePattern refuses a pattern that no tool name could match, such as a regular
// expression, since a rule that silently never applies protects nothing.
func validatePattern(pattern string) error {
	if pattern == "" {
		return errors.New(`the pattern is empty; write "*" for every tool`)
	}
	if len(pattern) > maxPatternLength {
		return fmt.Errorf("the pattern is longer than %d bytes", maxPatternLength)
	}
	for _, r := range pattern {
		switch {
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		case r == '_', r == '-', r == '*', r == '?':
		default:
			return fmt.Errorf("the pattern %q holds %q; use letters, digits, _ and -, with * for any run of characters and ? for one", pattern, r)
		}
	}
	return nil
}
