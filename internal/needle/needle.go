// Package needle rules out text that a regular expression cannot match, far faster than the expression would. It
// looks for needles: plain strings, at least one of which every match must contain. builtin:files derives the
// needles of a search, and the host's workspace binding uses them to skip files.
package needle

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// These limits on the number and length of a [Set]'s strings bound the time that a search for them takes.
const (
	MaxTexts  = 16
	MaxLength = 64
)

// A Set holds plain strings, at least one of which is in every match of some regular expression. The zero Set rules
// out no text.
type Set struct {
	Texts [][]byte
	// Fold says that Texts are ASCII in lower case, and stand for either case.
	Fold bool
}

// Of returns the strings of which every match of pattern, in RE2 syntax, must contain at least one.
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

// literals returns plain strings, at least one of which is in every match of re, or nil if it finds no such set.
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

// MayBeIn reports whether the regular expression that s came from may match somewhere in text.
func (s Set) MayBeIn(text []byte) bool {
	if s.Fold {
		// Two letters beyond ASCII match ASCII ones when case is ignored. ToLower turns the Kelvin sign into k, but
		// leaves the long s, so text with a long s is never ruled out.
		if bytes.Contains(text, []byte("\u017f")) {
			return true
		}
		text = bytes.ToLower(text)
	}
	return len(s.Texts) == 0 || slices.ContainsFunc(s.Texts, func(needle []byte) bool { return bytes.Contains(text, needle) })
}
