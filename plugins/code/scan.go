package code

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// The scanner splits JavaScript or TypeScript into tokens even if the text stops halfway, which neither goja nor
// esbuild can do. It tells a regular expression from a division only by the previous token, and can be wrong, so
// whatever is built from its tokens is then checked by a real parser.

type tokenKind int

const (
	word    tokenKind = iota // A word is a name, a keyword or digits.
	literal                  // A literal is a string, a regular expression or a piece of a template.
	mark                     // A mark is a bracket or an operator.
)

type token struct {
	kind    tokenKind
	text    string
	start   int
	depth   int  // depth counts the brackets around the token. A bracket does not count itself.
	newline bool // newline says that a line ends between the previous token and this one.
	// operand says that an expression could end with this token.
	operand bool
}

func (t token) end() int { return t.start + len(t.text) }

type tokens []token

// text returns the text of token i, or "" if i is out of range.
func (ts tokens) text(i int) string {
	if i < 0 || i >= len(ts) {
		return ""
	}
	return ts[i].text
}

// prefixWords are the keywords that cannot end an expression, so a slash after one starts a regular expression.
var prefixWords = []string{
	"as", "await", "case", "const", "delete", "do", "else", "extends", "in", "instanceof", "let", "new", "of",
	"return", "satisfies", "throw", "typeof", "var", "void", "yield",
}

// scan returns code's tokens. The last token may be incomplete.
func scan(code string) tokens {
	var (
		ts      tokens
		open    []int // open holds the indexes of the brackets and template substitutions that are not yet closed.
		newline bool
	)
	for at := 0; at < len(code); {
		rest := code[at:]
		if n := blank(rest); n > 0 {
			newline = newline || strings.Contains(rest[:n], "\n")
			at += n
			continue
		}
		t := token{kind: literal, start: at, newline: newline, operand: true}
		opener := -1
		if strings.IndexByte(")]}", rest[0]) >= 0 && len(open) > 0 {
			opener, open = open[len(open)-1], open[:len(open)-1]
		}
		t.depth = len(open)
		switch c := rest[0]; {
		case c == '`', opener >= 0 && ts[opener].kind == literal:
			var more bool
			t.text, more = templatePiece(rest)
			if more {
				open, t.operand = append(open, len(ts)), false
			}
		case c == '"', c == '\'', c == '/' && (len(ts) == 0 || !ts[len(ts)-1].operand):
			t.text = quoted(rest)
		case isWordByte(c):
			n := 1
			for n < len(rest) && isWordByte(rest[n]) {
				n++
			}
			t.kind, t.text = word, rest[:n]
			t.operand = ts.text(len(ts)-1) == "." || !slices.Contains(prefixWords, t.text)
		default:
			t.kind, t.text = mark, rest[:1]
			if pair := rest[:min(2, len(rest))]; pair == "=>" || pair == "++" || pair == "--" {
				t.text = pair
			}
			switch t.text {
			case "(", "[", "{":
				open, t.operand = append(open, len(ts)), false
			case ")":
				t.operand = !slices.Contains([]string{"if", "for", "while"}, ts.text(opener-1)) || ts.text(opener-2) == "."
			case "!": // After an operand, this is TypeScript's non-null assertion, which can end an expression.
				t.operand = !newline && len(ts) > 0 && ts[len(ts)-1].operand
			default:
				t.operand = slices.Contains([]string{"]", "}", "++", "--"}, t.text)
			}
		}
		ts, at, newline = append(ts, t), t.end(), false
	}
	return ts
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c == '#' || c >= utf8.RuneSelf
}

// blank returns the length of the space or comment that text starts with.
func blank(text string) int {
	through := func(end string) int {
		if i := strings.Index(text[2:], end); i >= 0 {
			return 2 + i + len(end)
		}
		return len(text)
	}
	switch {
	case text[0] <= ' ':
		return 1
	case strings.HasPrefix(text, "//"):
		return through("\n")
	case strings.HasPrefix(text, "/*"):
		return through("*/")
	}
	return 0
}

// quoted returns the string or regular expression that text starts with.
func quoted(text string) string {
	inClass := false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case text[0] == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		case c == text[0] && !inClass:
			return text[:i+1]
		}
	}
	return text
}

// templatePiece returns text up to the end of its template or, with more set, the next substitution.
func templatePiece(text string) (piece string, more bool) {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == '`':
			return text[:i+1], false
		case strings.HasPrefix(text[i:], "${"):
			return text[:i+2], true
		}
	}
	return text, false
}
