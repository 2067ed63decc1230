package glob

import (
	"path"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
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
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

func TestAny(t *testing.T) {
	if patterns := []string{"a*", "b*"}; !Any(patterns, "be") || Any(patterns, "ce") || Any(nil, "a") {
		t.Error("Any must hold exactly when some pattern matches")
	}
}

func TestValid(t *testing.T) {
	if err := Valid("gh-2_*?"); err != nil {
		t.Error(err)
	}
	for _, pattern := range []string{"", "delete_.*", "a|b", "[ab]", "a, b", "é", strings.Repeat("a", maxLength+1)} {
		if Valid(pattern) == nil {
			t.Errorf("Valid(%q) = nil", pattern)
		}
	}
}

func FuzzMatchAgreesWithPath(f *testing.F) {
	f.Add("a*b?c*", "axxbbyc")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if Valid(pattern) != nil || Valid(name) != nil {
			return
		}
		if want, _ := path.Match(pattern, name); Match(pattern, name) != want {
			t.Errorf("Match(%q, %q) = %v", pattern, name, !want)
		}
	})
}
