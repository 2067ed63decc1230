package code

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/plugins/internal/engine"
)

// What models write that is no function body is mended here, as text. Every line keeps its number.

// unfence removes a byte order mark, a #! line and a Markdown fence, whose end may be missing.
func unfence(code string) string {
	code = string(charset.Decode([]byte(code)))
	if strings.HasPrefix(code, "#!") {
		return "//" + code
	}
	fenced := strings.TrimLeft(code, " \t\r\n")
	if !strings.HasPrefix(fenced, "```") {
		return code
	}
	_, body, _ := strings.Cut(fenced, "\n")
	if i := strings.LastIndex(body, "```"); i >= 0 && strings.Trim(body[i:], "` \t\r\n") == "" {
		fence := fenced[:len(fenced)-len(strings.TrimLeft(fenced, "`"))]
		body = strings.TrimSuffix(body[:i+3], fence)
	}
	return code[:len(code)-len(fenced)] + "\n" + body
}

// adapt turns `export`, a function with no name, tools.a-b() and an integer past 2^53 into what they
// mean, and refuses imports. It comes before esbuild, which would round the integer.
func adapt(code string) (string, error) {
	const entry = "__main"
	var (
		ts    = scan(code)
		out   strings.Builder
		done  int
		start string // what to call at the end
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
			} else if replace(t.start, ts[i+1].end(), ""); !calls(code, name) {
				start = name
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

// largeInteger says whether token i is a whole literal, and an integer that a number may not hold.
func (ts tokens) largeInteger(i int) bool {
	_, large := engine.LargeInteger(ts[i].text)
	hasFraction := ts.text(i+1) == "." && ts[i+1].start == ts[i].end()
	return large && !hasFraction
}

// function says whether a function starts at token i, and gives its name if it has one.
func (ts tokens) function(i int) (name string, ok bool) {
	if ts.text(i) == "async" {
		i++
	}
	if ts.text(i) != "function" {
		return "", false
	}
	if i++; ts.text(i) == "*" {
		i++
	}
	if i < len(ts) && ts[i].kind == word {
		name = ts[i].text
	}
	return name, true
}

// hyphenated returns the end of a name such as a-b that starts at token i and is called, or else 0.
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

// calls says whether code uses the function that it declares as name.
func calls(code, name string) bool {
	ts := scan(code)
	for i, t := range ts {
		if t.text == name && !slices.Contains([]string{"function", "."}, ts.text(i-1)) && ts.text(i+1) != ":" {
			return true
		}
	}
	return false
}
