package schema

import (
	"regexp"
	"strings"
	"sync"

	"github.com/dlclark/regexp2/v2"
)

// A translation is another language's pattern in the syntax of the backtracking engine, which is that of .NET.
type translation struct {
	expr string
	// approximate is true if a part had no equivalent. expr then shows only whether the rest is well formed.
	approximate bool
}

// patternToken matches one escape, quotation, group opener, open repeat or character of a pattern.
var patternToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\[pPN]\{[^}]*\}|\\U[0-9a-fA-F]{8}|\\.|\(\?P=\w+\)|\(\?P<|\(\?[a-zA-Z]+[:)]|\{,\d*\}|\[\^?|&&|.`)
})

// translatePython translates a pattern of Python's re, or of the Rust engine that pydantic uses by default.
func translatePython(expr string) (t translation) {
	var out strings.Builder
	inClass, previous := false, ""
	for _, token := range patternToken().FindAllString(expr, -1) {
		written := token
		switch {
		case token == `\w`:
			written = class(`\w\p{N}\p{M}`, inClass)
		case token == `\s`:
			written = class(`\s\x1c-\x1f`, inClass)
		case strings.HasPrefix(token, `\U`) && len(token) > 2:
			written = `\x{` + token[2:] + `}`
		case strings.HasPrefix(token, `\N{`):
			written, t.approximate = "x", true
		case inClass && token[0] == '[':
			written = `\` + token
		case inClass:
			inClass = token != "]" || previous[0] == '[' // A class cannot be empty, so a "]" at its start is a member.
		case token[0] == '[':
			inClass = true
		case token == `\Z`:
			written = `\z`
		case token == "(?P<":
			written = "(?<"
		case strings.HasPrefix(token, "(?P="):
			written = `\k<` + token[4:len(token)-1] + ">"
		case strings.HasPrefix(token, "(?"):
			written = withoutFlags(token, "aLu")
		case strings.HasPrefix(token, "{,"):
			written = "{0" + token[1:]
		}
		out.WriteString(written)
		previous = written
	}
	t.expr = out.String()
	return t
}

// javaClasses holds the members of the classes that Java names as POSIX does.
var javaClasses = map[string]string{
	"Lower": `a-z`, "Upper": `A-Z`, "ASCII": `\x00-\x7f`, "Alpha": `a-zA-Z`, "Digit": `0-9`, "Alnum": `a-zA-Z0-9`,
	"Punct": `!-/:-@\[-\x60{-~`, "Graph": `!-~`, "Print": `\x20-~`, "Blank": `\x20\t`, "Cntrl": `\x00-\x1f\x7f`,
	"XDigit": `0-9a-fA-F`, "Space": `\x20\t-\r`,
}

// translateJava translates a pattern of java.util.regex.
func translateJava(expr string) (t translation) {
	var out strings.Builder
	depth := 0 // depth counts the open classes, which can nest in Java.
	for _, token := range patternToken().FindAllString(expr, -1) {
		written, exact := token, true
		switch {
		case strings.HasPrefix(token, `\p{`), strings.HasPrefix(token, `\P{`):
			written, exact = javaProperty(token, depth > 0)
		case token == `\h`:
			written = class(`\t\p{Zs}\u180e`, depth > 0)
		case token == `\v`:
			written = class(`\n-\r\x85\u2028\u2029`, depth > 0)
		case token == `\H`, token == `\V`:
			written, exact = "x", false
		case token[0] == '[':
			depth++
			if depth > 1 { // A nested class adds its members, unless it is negated.
				written, exact = "", token == "["
			}
		case depth > 0 && token == "]":
			depth--
			if depth > 0 {
				written = ""
			}
		case depth > 0:
			exact = token != "&&"
		case strings.HasPrefix(token, "(?"):
			written, exact = withoutFlags(token, "duU"), !strings.Contains(token, "U")
		}
		out.WriteString(written)
		t.approximate = t.approximate || !exact
	}
	t.expr = out.String()
	return t
}

// javaProperty translates an escape such as \p{Alnum} or \P{IsLatin}, and reports whether the result is exact.
func javaProperty(token string, inClass bool) (_ string, exact bool) {
	name, negated := token[3:len(token)-1], token[1] == 'P'
	members, posix := javaClasses[name]
	switch {
	case posix && !negated:
		return class(members, inClass), true
	case posix && !inClass:
		return "[^" + members + "]", true
	case posix:
		return "x", false
	}
	token = token[:3] + strings.TrimPrefix(name, "Is") + "}"
	if _, err := regexp2.Compile(token, regexp2.None); err != nil {
		return "x", false
	}
	return token, true
}

// class returns the text that matches one of members, inside another class or on its own.
func class(members string, inClass bool) string {
	if inClass {
		return members
	}
	return "[" + members + "]"
}

// withoutFlags removes the given letters from a group that sets flags, such as (?iu).
func withoutFlags(group, flags string) string {
	for _, flag := range flags {
		group = strings.ReplaceAll(group, string(flag), "")
	}
	if group == "(?)" {
		return ""
	}
	return group
}
