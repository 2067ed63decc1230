package edit

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// word returns a string that is written without quotes wherever that is safe, such as a key or a source.
func word(s string) *node { return &node{kind: scalarKind, text: s} }

// quoted returns a string that is written in quotes, unless it is plainly a path.
func quoted(s string) *node {
	if explicitPath.MatchString(s) {
		return word(s)
	}
	return &node{kind: scalarKind, text: s, quote: '"'}
}

func truth() *node { return &node{kind: scalarKind, text: "true", typed: true} }

func list(items ...*node) *node {
	n := &node{kind: listKind}
	for _, item := range items {
		n.entries = append(n.entries, &entry{value: item})
	}
	return n
}

func field(key string, value *node) *entry { return &entry{key: word(key), value: value} }

func mapping(fields ...*entry) *node { return &node{kind: mappingKind, entries: fields} }

// asBlock makes n take a line for each entry, where the file's layout allows that.
func (n *node) asBlock() *node {
	n.block = true
	return n
}

// put adds a field to the mapping n, unless the value is an empty list or mapping.
func (n *node) put(key string, value *node) {
	if value.kind == scalarKind || len(value.entries) > 0 {
		n.entries = append(n.entries, field(key, value))
	}
}

func (n *node) wantsLines() bool { return n.block && len(n.entries) > 0 }

var (
	explicitPath = regexp.MustCompile(`^\.{0,2}/[\w./-]*$`)
	// plainInFlow and plainInBlock match strings that need no quotes, inside and outside brackets.
	plainInFlow  = regexp.MustCompile(`^[\w./][\w./+@=-]*$`)
	plainInBlock = regexp.MustCompile(`^[\w./]([\w./+@=?:-]*[\w./])?$`)
	// reservedWord matches what is no string without quotes, to frockhost or to a reader of YAML 1.1.
	reservedWord = regexp.MustCompile(`^(?i:null|y|yes|n|no|on|off|\.\.\..*)$`)
)

// A style is the way in which a file spells its values.
type style struct {
	json bool   // json is true if the file must stay valid as JSON.
	step string // step is the indentation of one level.
}

// inline returns n on one line. inFlow is true if it goes inside brackets.
func (st style) inline(n *node, inFlow bool) string {
	var text string
	switch n.kind {
	case nullKind:
		text = "null"
		if n.text == "~" {
			text = n.text
		}
	case aliasKind:
		text = "*" + n.text
	case scalarKind:
		text = st.scalar(n, inFlow)
	case listKind, mappingKind:
		parts := make([]string, len(n.entries))
		for i, e := range n.entries {
			parts[i] = st.label(e, true) + st.inline(e.value, true)
		}
		text = bracket(n, strings.Join(parts, ", "))
	}
	return strings.TrimPrefix(n.anchorMark()+" ", " ") + text
}

func (n *node) anchorMark() string {
	if n.anchor == "" {
		return ""
	}
	return "&" + n.anchor
}

func bracket(n *node, inside string) string {
	if n.kind == listKind {
		return "[" + inside + "]"
	}
	return "{" + inside + "}"
}

// label returns what comes before an entry's value: the key with its colon and a space, or nothing in a list.
func (st style) label(e *entry, inFlow bool) string {
	switch {
	case e.key == nil:
		return ""
	case e.merges:
		return "<<: "
	}
	return st.inline(e.key, inFlow) + ": "
}

func (st style) scalar(n *node, inFlow bool) string {
	plain := plainInBlock
	if inFlow {
		plain = plainInFlow
	}
	switch s := n.text; {
	case n.typed:
		return s
	case n.quote == '\'' && !strings.ContainsFunc(s, needsEscape):
		return "'" + strings.ReplaceAll(s, "'", "''") + "'"
	case n.quote == 0 && !st.json && plain.MatchString(s) && !reservedWord.MatchString(s) && !typedScalar.MatchString(s):
		return s
	}
	return doubleQuote(n.text)
}

// needsEscape leaves out characters beyond U+FFFF, for which JSON and YAML share no escape.
func needsEscape(r rune) bool { return r <= 0xffff && !unicode.IsPrint(r) }

// doubleQuote returns s as a string that means the same in YAML and in JSON.
func doubleQuote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		case needsEscape(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

// blockLines returns the lines of a block list or mapping with the given entries. dash begins each item of a list.
func (st style) blockLines(entries []*entry, dash string) (out []string) {
	for _, e := range entries {
		v := e.value
		switch {
		case e.key == nil && v.wantsLines() && v.anchor == "":
			inner := st.blockLines(v.entries, "- ")
			out = append(append(out, dash+inner[0]), indented(strings.Repeat(" ", len(dash)), inner[1:])...)
		case e.key == nil:
			out = append(out, dash+st.inline(v, false))
		case v.wantsLines():
			out = append(out, strings.TrimSuffix(st.label(e, false)+v.anchorMark(), " "))
			out = append(out, indented(st.step, st.blockLines(v.entries, "- "))...)
		default:
			out = append(out, st.label(e, false)+st.inline(v, false))
		}
	}
	return out
}

// spread returns n in brackets as a pretty-printer lays out JSON. Its lines after the first begin with margin.
func (st style) spread(n *node, margin string) string {
	if !n.wantsLines() {
		return st.inline(n, true)
	}
	parts := make([]string, len(n.entries))
	for i, e := range n.entries {
		parts[i] = margin + st.step + st.label(e, true) + st.spread(e.value, margin+st.step)
	}
	return bracket(n, "\n"+strings.Join(parts, ",\n")+"\n"+margin)
}

func indented(margin string, lines []string) []string {
	out := make([]string, len(lines))
	for i, l := range lines {
		out[i] = margin + l
	}
	return out
}
