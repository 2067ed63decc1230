package edit

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// This file writes random compositions for the property test. It shares no code with the editor.

// A shape is a YAML value before it has a layout.
type shape struct {
	scalar string // scalar is a string, unless raw is set.
	raw    bool   // raw marks a number, a boolean, an alias or a null, which is written as it is.
	open   string // open is "[" or "{" for a list or a mapping.
	keys   []string
	values []*shape
	anchor string
	owner  string // owner is the source of the package whose entry this is.
	grows  bool   // grows marks a list or mapping that the editor adds packages or secrets to.
}

func (s *shape) set(key string, value *shape) *shape {
	s.keys, s.values = append(s.keys, key), append(s.values, value)
	return s
}

func object() *shape               { return &shape{open: "{"} }
func array(items ...*shape) *shape { return &shape{open: "[", values: items} }
func str(s string) *shape          { return &shape{scalar: s} }
func raw(s string) *shape          { return &shape{scalar: s, raw: true} }

// A sampleLine is a line of a generated file.
type sampleLine struct {
	text   string
	owners []string // owners holds the packages that have text on the line.
	// joint is true if an edit of another package may change the line, since it holds an alias, or a comma or bracket of
	// a list that grows.
	joint bool
}

type generator struct {
	*rapid.T
	json     bool
	step     int
	serial   int
	anchors  map[string][]string // anchors holds the names defined so far, by what their values are good for.
	owner    string
	lines    []sampleLine
	comments map[string]string // comments maps each comment to the package that it belongs to, or to "".
}

func (g *generator) oneIn(n int) bool { return rapid.IntRange(0, n-1).Draw(g.T, "choice") == n-1 }

func (g *generator) upTo(n int) int { return rapid.IntRange(0, n).Draw(g.T, "count") }

func (g *generator) unique(format string) string {
	g.serial++
	return fmt.Sprintf(format, g.serial)
}

var awkwardTexts = []string{
	"plain", "two words", "a, b", "a: b", "a #b", "#", "]", "}", "é😀", "it's", `"\`, "010", "true", "null", "", "- x", "*x", "&x",
	"one\n# two\n", "one\n\n", "one\ntwo", "tab\t", "\u2028\x1b", "./path", "---",
}

func (g *generator) text() string { return rapid.SampledFrom(awkwardTexts).Draw(g.T, "text") }

// shared returns a value for a role. It is an alias of an earlier one, or a new one that may get an anchor.
func (g *generator) shared(role string, fresh func() *shape) *shape {
	known := g.anchors[role]
	if len(known) > 0 && g.oneIn(2) {
		return raw("*" + rapid.SampledFrom(known).Draw(g.T, "alias"))
	}
	s := fresh()
	if !g.json && !s.raw && g.oneIn(2) {
		s.anchor = g.unique("a%dx")
		g.anchors[role] = append(g.anchors[role], s.anchor)
	}
	return s
}

// merging returns a mapping that may begin with a merge key.
func (g *generator) merging(role string) *shape {
	switch known := g.anchors[role]; {
	case len(known) > 1 && g.oneIn(4):
		return object().set("<<", array(raw("*"+known[1]), raw("*"+known[0])))
	case len(known) > 0 && g.oneIn(2):
		return object().set("<<", raw("*"+rapid.SampledFrom(known).Draw(g.T, "merge")))
	}
	return object()
}

func (g *generator) maybe(s *shape, key, role string, fresh func() *shape) {
	switch {
	case g.oneIn(12):
		s.set(key, raw(rapid.SampledFrom([]string{"null", ""}).Draw(g.T, "null")))
	case g.oneIn(2):
		s.set(key, g.shared(role, fresh))
	}
}

func (g *generator) several(item func() *shape) *shape {
	s := array()
	for range g.upTo(3) {
		s.values = append(s.values, item())
	}
	return s
}

func (g *generator) textShape() *shape {
	return g.shared("text", func() *shape { return str(g.text()) })
}

func (g *generator) grants() *shape {
	s := g.merging("grants")
	g.maybe(s, "workspace", "workspace", func() *shape {
		return array(g.shared("folder", func() *shape { return object().set("path", str("./data")).set("exclude", array(str("*.key"))) }))
	})
	g.maybe(s, "http", "http", func() *shape {
		return array(object().set("host", str("a.example")).set("headers", object().set("x-key", str("old"))))
	})
	g.maybe(s, "tcp", "tcp", func() *shape { return g.several(func() *shape { return str(g.unique("db:%d")) }) })
	g.maybe(s, "env", "env", func() *shape { return g.merging("env").set("A", g.textShape()) })
	if g.oneIn(3) {
		s.set("roots", raw("false"))
	}
	return s
}

func (g *generator) member() *shape {
	kind := rapid.SampledFrom([]string{"./p%d", "builtin:p%d", "oci://r.example/p%d:1.0", "git+https://g.example/p%d.git?ref=v1"}).Draw(g.T, "kind")
	source := g.unique(kind)
	s := g.merging("package").set("source", str(source))
	s.owner = strings.TrimSuffix(strings.TrimSuffix(source, ":1.0"), "?ref=v1")
	g.maybe(s, "args", "args", func() *shape { return g.several(g.textShape) })
	g.maybe(s, "grants", "grants", g.grants)
	g.maybe(s, "config", "config", func() *shape { return g.merging("config").set("n", raw("1.50")).set("text", g.textShape()) })
	if !g.json && g.oneIn(3) {
		s.anchor = g.unique("a%dx")
		g.anchors["package"] = append(g.anchors["package"], s.anchor)
	}
	return s
}

func (g *generator) root() *shape {
	root := object()
	root.grows = true
	growing := func(key string, s *shape) {
		s.grows = true
		root.set(key, s)
	}
	for _, key := range rapid.Permutation([]string{"version", "x-shared", "packages", "secrets", "checks"}).Draw(g.T, "order") {
		switch {
		case key == "version":
			root.set(key, raw("1"))
		case key == "packages" && !g.oneIn(12):
			growing(key, g.several(g.member))
		case g.oneIn(2):
		case key == "x-shared":
			root.set(key, array(g.shared("grants", g.grants), g.textShape()))
		case key == "checks":
			root.set(key, array(object().set("call", str("t")).set("args", object().set("text", g.textShape()))))
		case key == "secrets" && g.oneIn(2):
			growing(key, object().set("old", object().set("env", str("OLD"))))
		default:
			growing(key, raw(""))
		}
	}
	return root
}

func (g *generator) write(text string) {
	l := &g.lines[len(g.lines)-1]
	l.text += text
	if g.owner != "" && !slices.Contains(l.owners, g.owner) {
		l.owners = append(l.owners, g.owner)
	}
}

func (g *generator) joint(is bool) {
	l := &g.lines[len(g.lines)-1]
	l.joint = l.joint || is
}

func (g *generator) newLine(indent int) {
	g.lines = append(g.lines, sampleLine{})
	g.write(strings.Repeat(" ", indent))
}

func (g *generator) comment() string {
	c := g.unique("# it's c%d: [é] ")
	g.comments[c] = g.owner
	return c
}

func (g *generator) maybeCommentAfter() {
	if !g.json && g.oneIn(3) {
		g.write(" " + g.comment())
	}
}

func (g *generator) maybeCommentLine(indent int) {
	if !g.json && g.oneIn(4) {
		g.newLine(indent)
		g.write(g.comment())
	}
}

func (g *generator) writeScalar(s *shape) {
	isPlain := slices.Contains([]string{"plain", "two words", "é😀"}, s.scalar) || strings.HasPrefix(s.scalar, "./")
	switch {
	case s.raw && s.scalar == "":
		g.write("null")
	case s.raw:
		g.write(s.scalar)
		g.joint(s.scalar[0] == '*')
	case !g.json && isPlain && !g.oneIn(3):
		g.write(s.scalar)
	case !g.json && !strings.ContainsAny(s.scalar, "\n\t\x1b") && g.oneIn(2):
		g.write("'" + strings.ReplaceAll(s.scalar, "'", "''") + "'")
	default:
		g.write(strings.ReplaceAll(fmt.Sprintf("%q", s.scalar), `\x1b`, `\u001b`))
	}
	g.joint(s.grows)
}

// within runs write with the package that s is the entry of, if any, as the owner of all text.
func (g *generator) within(s *shape, write func()) {
	if s.owner != "" {
		g.owner = s.owner
		defer func() { g.owner = "" }()
	}
	write()
}

// writeFlow writes s in brackets. With spread, it may give each entry a line.
func (g *generator) writeFlow(s *shape, indent int, spread bool) {
	if s.anchor != "" {
		g.write("&" + s.anchor + " ")
	}
	if s.open == "" {
		g.writeScalar(s)
		return
	}
	spread = spread && len(s.values) > 0 && !g.oneIn(3)
	lastComma := !g.json && g.oneIn(3)
	g.write(s.open)
	g.joint(s.grows)
	for i, v := range s.values {
		g.within(v, func() {
			if spread {
				g.maybeCommentLine(indent + g.step)
				g.newLine(indent + g.step)
			} else if i > 0 {
				g.write(" ")
			}
			if s.keys != nil {
				g.write(fmt.Sprintf(map[bool]string{true: "%q: ", false: "%s: "}[g.json], s.keys[i]))
			}
			g.writeFlow(v, indent+g.step, spread)
			if i < len(s.values)-1 || lastComma {
				g.write(",")
			}
			g.joint(s.grows)
			if spread {
				g.maybeCommentAfter()
			}
		})
	}
	if spread {
		g.newLine(indent)
	}
	g.write(map[string]string{"[": "]", "{": "}"}[s.open])
	g.joint(s.grows)
}

// writeValue writes s after a colon or a dash at the given indentation.
func (g *generator) writeValue(s *shape, indent int, afterDash bool) {
	g.joint(s.grows)
	anchor := strings.TrimSuffix(" &"+s.anchor, " &")
	switch {
	case s.raw && s.scalar == "":
		g.maybeCommentAfter()
	case strings.HasPrefix(s.scalar, "one\n") && !g.oneIn(3):
		g.write(anchor + map[int]string{0: " |-", 1: " |", 2: " |+"}[len(s.scalar)-len(strings.TrimRight(s.scalar, "\n"))])
		g.joint(true)
		g.maybeCommentAfter()
		for l := range strings.Lines(s.scalar) {
			g.newLine((indent + 2) * min(1, len(l)-1))
			g.write(strings.TrimSuffix(l, "\n"))
		}
	case strings.Contains(s.scalar, "example/") && anchor == "" && g.oneIn(2):
		g.write(" " + s.scalar)
	case len(s.values) == 0 || g.oneIn(3):
		g.write(" ")
		g.writeFlow(s, indent+g.step, true)
		g.maybeCommentAfter()
	case afterDash && anchor == "" && !g.oneIn(6):
		g.write(strings.Repeat(" ", g.step-1))
		g.writeBlock(s, indent+g.step, true)
	default:
		g.write(anchor)
		g.maybeCommentAfter()
		if afterDash || s.open == "{" || !g.oneIn(3) {
			indent += g.step
		}
		g.writeBlock(s, indent, false)
	}
}

// writeBlock writes the entries of s. With sameLine, the first goes on the line that has been begun.
func (g *generator) writeBlock(s *shape, indent int, sameLine bool) {
	for i, v := range s.values {
		if s.grows && g.oneIn(4) {
			g.maybeCommentLine(0)
			g.newLine(0)
		}
		g.within(v, func() {
			if i > 0 || !sameLine {
				g.maybeCommentLine(indent)
				g.newLine(indent)
			}
			if s.keys != nil {
				g.write(s.keys[i] + ":")
			} else {
				g.write("-")
			}
			g.writeValue(v, indent, s.keys == nil)
			if v.owner != "" && !g.json && g.oneIn(4) {
				g.newLine(indent + 1)
				g.write(g.comment())
			}
		})
	}
}

// generate returns a generator that has written a composition.
func generate(t *rapid.T) *generator {
	g := &generator{T: t, anchors: map[string][]string{}, comments: map[string]string{}, lines: []sampleLine{{}}}
	g.json, g.step = g.oneIn(6), rapid.SampledFrom([]int{2, 4, 3}).Draw(t, "step")
	root := g.root()
	switch {
	case g.json || g.oneIn(10):
		g.writeFlow(root, 0, true)
	case g.oneIn(5):
		g.write("---")
		g.writeBlock(root, 0, false)
		g.newLine(0)
		g.write("...")
	default:
		g.writeBlock(root, 0, true)
		g.maybeCommentLine(0)
	}
	return g
}
