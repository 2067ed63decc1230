// Package glob matches tool names against patterns, in which * stands for any
// run of characters and ? for exactly one. Tool names are ASCII and case matters.
package glob

import (
	"errors"
	"fmt"
	"slices"
)

const maxLength = 128

// Match reports whether pattern matches the whole of name. It does not
// allocate, and its time is at worst the product of the two lengths.
func Match(pattern, name string) bool {
	// Only the latest star is ever revisited: whatever an earlier star could
	// swallow, the latest can swallow instead.
	p, n := 0, 0
	star, resume := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// Any reports whether one of patterns matches name.
func Any(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// Valid refuses a pattern that no tool name could match, such as a regular
// expression, since a rule that silently never applies protects nothing.
func Valid(pattern string) error {
	if pattern == "" {
		return errors.New(`the pattern is empty; write "*" for every tool`)
	}
	if len(pattern) > maxLength {
		return fmt.Errorf("the pattern is longer than %d bytes", maxLength)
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
