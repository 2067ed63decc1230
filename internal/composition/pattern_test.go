package composition

import (
	"strings"
	"testing"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"read", "read", true},
		{"read", "read_file", false},
		{"read", "Read", false},
		{"*", "anything", true},
		{"write_*", "write_", true},
		{"write_*", "gh_write_file", false},
		{"*_file", "read_file_file", true},
		{"a*b*c", "abbcbc", true},
		{"get?", "get", false},
		{"get?", "gets", true},
		{strings.Repeat("*a", 30) + "b", strings.Repeat("a", 64), false},
	} {
		if got := Matches(c.pattern, c.name); got != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

func TestMatchesAny(t *testing.T) {
	if patterns := []string{"a*", "b*"}; !MatchesAny(patterns, "be") || MatchesAny(patterns, "ce") || MatchesAny(nil, "a") {
		t.Error("MatchesAny must hold exactly when some pattern matches")
	}
}

func TestValidatePattern(t *testing.T) {
	if err := validatePattern("gh-2_*?"); err != nil {
		t.Error(err)
	}
	for _, pattern := range []string{"", "delete_.*", "a|b", "[ab]", "a, b", "é", strings.Repeat("a", maxPatternLength+1)} {
		if validatePattern(pattern) == nil {
			t.Errorf("validatePattern(%q) = nil", pattern)
		}
	}
}

// A Go program's patterns are not validated, and must not admit more than they seem to.
func TestOtherSyntaxMatchesNothing(t *testing.T) {
	if MatchesAny([]string{"[a-z]*", `\w*`}, "write") || !Matches("w*", "write") {
		t.Error("only * and ? may be special")
	}
}
