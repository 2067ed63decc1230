package code

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/plugins/internal/engine"
)

// A script should be the body of a function, but models also write modules, fenced code and whole functions.
// This file rewrites such text into a function's body. Every line keeps its number, so errors name the right one.

// unfence removes a byte order mark, a #! line and a Markdown fence from code. The closing fence may be missing.
func unfence(code string) string {
	code = script.Unfence(code)
	if strings.HasPrefix(code, "#!") {
		return "//" + code
	}
	return code
}

// adapt rewrites code so that it does what its author meant. It drops `export`, calls a lone function with no
// name, turns tools.a-b() into tools["a-b"](), makes an integer past 2^53 a BigInt, and refuses imports. It must
// run before esbuild, which would round such an integer.
func adapt(code string) (string, error) {
	const entry = "__main"
	var (
		ts    = scan(code)
		out   strings.Builder
		done  int
		start string // start names the function that the rewritten script calls at its end, if any.
	)
	replace := func(from, to int, text string) {
		out.WriteString(code[done:from])
		out.WriteString(text + strings.Repeat("\n", strings.Count(code[from:to], "\n")))
		done = to
	}
	for i, t := range ts {
		if t.start < done || t.kind != word || ts.text(i-1) == "." {
			continue
		}
		next, topLevel := ts.text(i+1), t.depth == 0
		switch {
		case t.text == "import" && (topLevel || ts.text(i-1) == "await"):
			return "", syntaxError("a script cannot import; it reaches the outside only through tools", strings.Count(code[:t.start], "\n")+1)
		case t.text == "export" && topLevel && next == "default":
			if name, _ := ts.function(i + 2); name == "" {
				replace(t.start, ts[i+1].end(), "var "+entry+" =")
				start = entry
			} else {
				replace(t.start, ts[i+1].end(), "")
				if !calls(code, name) {
					start = name
				}
			}
		case t.text == "export" && topLevel:
			replace(t.start, t.end(), "")
		case i == 0 && (t.text == "async" || t.text == "function"):
			if name, ok := ts.function(0); ok && name == "" {
				replace(t.start, t.start, "var "+entry+" = ")
				start = entry
			}
		case ts.largeInteger(i):
			replace(t.end(), t.end(), "n")
		case t.text == "tools" && next == ".":
			if end := ts.hyphenated(i + 2); end > 0 {
				replace(ts[i+1].start, end, fmt.Sprintf("[%q]", code[ts[i+2].start:end]))
			}
		}
	}
	out.WriteString(code[done:])
	if start != "" {
		fmt.Fprintf(&out, "\n;return %s(%s)", startFunction, start)
	}
	return out.String(), nil
}

// largeInteger reports whether token i is an integer literal that a JavaScript number could round.
func (ts tokens) largeInteger(i int) bool {
	_, large := engine.LargeInteger(ts[i].text)
	hasFraction := ts.text(i+1) == "." && ts[i+1].start == ts[i].end()
	return large && !hasFraction
}

// function reports whether a function starts at token i, and gives its name if it has one.
func (ts tokens) function(i int) (name string, ok bool) {
	if ts.text(i) == "async" {
		i++
	}
	if ts.text(i) != "function" {
		return "", false
	}
	i++
	if ts.text(i) == "*" {
		i++
	}
	if i < len(ts) && ts[i].kind == word {
		name = ts[i].text
	}
	return name, true
}

// hyphenated looks at token i for a call of a name with hyphens, such as a-b(). It returns the offset at which
// the name ends, or 0 if there is no such call.
func (ts tokens) hyphenated(i int) int {
	last := i
	for ts.text(last+1) == "-" && last+2 < len(ts) && ts[last+2].kind == word && ts[last+2].start == ts[last].end()+1 {
		last += 2
	}
	if last == i || ts.text(last+1) != "(" {
		return 0
	}
	return ts[last].end()
}

// calls reports whether code uses the function that it declares as name.
func calls(code, name string) bool {
	ts := scan(code)
	for i, t := range ts {
		if t.text == name && !slices.Contains([]string{"function", "."}, ts.text(i-1)) && ts.text(i+1) != ":" {
			return true
		}
	}
	return false
}
