package files

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A needle is text that every match of a pattern holds. Looking for it is far quicker than the pattern,
// and rules out most files. The zero needle rules out none.
type needle struct {
	text []byte
	fold bool
}

func needleOf(pattern string) (longest needle) {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return needle{}
	}
	parts := []*syntax.Regexp{re}
	if re.Op == syntax.OpConcat {
		parts = re.Sub
	}
	for _, part := range parts {
		n := needle{text: []byte(string(part.Rune)), fold: part.Flags&syntax.FoldCase != 0}
		// U+FFFD also matches any invalid byte.
		if part.Op != syntax.OpLiteral || len(n.text) <= len(longest.text) || slices.Contains(part.Rune, utf8.RuneError) {
			continue
		}
		if !n.fold {
			longest = n
		} else if isASCII(n.text) {
			longest = needle{text: bytes.ToLower(n.text), fold: true}
		}
	}
	return longest
}

func (n needle) mayBeIn(text []byte) bool {
	if !n.fold {
		return bytes.Contains(text, n.text)
	}
	// Lowering covers the Kelvin sign. The long s is the one other letter that folds to ASCII.
	return bytes.Contains(bytes.ToLower(text), n.text) || bytes.Contains(text, []byte("\u017f"))
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}
