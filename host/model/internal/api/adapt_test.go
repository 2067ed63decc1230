package api

import (
	"strings"
	"testing"
)

func TestWord(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range []string{"", "a_b", "a.b", "a:b", "é", strings.Repeat("x", 41), strings.Repeat("x", 42)} {
		word := Word(s, 40)
		if seen[word] || word == "" || len(word) > 40 || strings.ContainsAny(word, ".:é") || (word == s) != (s == "a_b") {
			t.Errorf("%q became %q", s, word)
		}
		seen[word] = true
	}
}
