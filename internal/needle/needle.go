// Package needle rules out text that a regular expression cannot match, far faster than the expression
// would. builtin:files derives the needles of a search, and the workspace binding looks for them too.
package needle

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// The bounds of a [Set], which also bound the time that looking for it takes.
const (
	MaxTexts  = 16
	MaxLength = 64
)

// A Set is texts of which every match of a pattern holds one. The zero Set rules out nothing.
type Set struct {
	Texts [][]byte
	// Fold says that Texts are ASCII in lower case, and stand for either case.
	Fold bool
}

// Of returns the needles of a pattern in RE2 syntax.
func Of(pattern string) Set {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return Set{}
	}
	var s Set
	for _, literal := range literals(re) {
		text := []byte(string(literal.Rune))
		s.Texts = append(s.Texts, text[:min(len(text), MaxLength)])
		s.Fold = s.Fold || literal.Flags&syntax.FoldCase != 0
	}
	if !s.Fold {
		return s
	}
	for i, text := range s.Texts {
		if slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
			return Set{}
		}
		s.Texts[i] = bytes.ToLower(text)
	}
	return s
}

// literals returns literals of which every match of re holds one, or nil if it knows of none.
func literals(re *syntax.Regexp) (found []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		if !slices.Contains(re.Rune, utf8.RuneError) { // U+FFFD also matches any invalid byte
			return []*syntax.Regexp{re}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return literals(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if own := literals(part); shortest(own) > shortest(found) {
				found = own
			}
		}
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			own := literals(choice)
			if own == nil || len(found)+len(own) > MaxTexts {
				return nil
			}
			found = append(found, own...)
		}
	}
	return found
}

func shortest(literals []*syntax.Regexp) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b *syntax.Regexp) int { return len(a.Rune) - len(b.Rune) }).Rune)
}

// MayBeIn reports whether the pattern may match in text.
func (s Set) MayBeIn(text []byte) bool {
	if s.Fold {
		// Lowering covers the Kelvin sign. The long s is the one other letter that folds to ASCII.
		if bytes.Contains(text, []byte("\u017f")) {
			return true
		}
		text = bytes.ToLower(text)
	}
	return len(s.Texts) == 0 || slices.ContainsFunc(s.Texts, func(needle []byte) bool { return bytes.Contains(text, needle) })
}
