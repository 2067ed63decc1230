// Package review shows a person how one manifest differs from another.
//
// Most of a manifest is text that a model will read and may obey, and its author may want a change to go unnoticed.
// Invariants:
//
//   - Every change is shown, with all of its new text. Only text that has not changed is left out.
//   - The comparison walks the JSON document, so a field that is added to the format is covered with no change here.
//   - A package's text appears only in double quotes or as a plain name, with whatever is invisible spelt out. So it
//     cannot pass for one of the review's own lines or marks.
//   - Time and output grow in proportion to the documents.
package review

import (
	"bytes"
	"slices"
	"strings"
)

// Manifests returns the lines that say how the manifest after differs from before. Both are in canonical form. A nil
// before stands for a manifest with nothing in it. The caller names in except the top-level fields that it reports
// by itself.
func Manifests(before, after []byte, except ...string) []string {
	if bytes.Equal(before, after) {
		return nil
	}
	old, oldOrder := outline(before, except)
	now, order := outline(after, except)
	var p page
	for _, c := range compare(old, now).parts {
		p.change(0, c)
	}
	if !slices.Equal(shared(oldOrder, now), shared(order, old)) {
		p.line(0, "the order of its tools or prompts changed")
	}
	return p.lines
}

// outline decodes a manifest, and gives each tool, argument and prompt a key of its own, so that they are compared by
// name. It also returns the keys of the tools and prompts in their order.
func outline(canonical []byte, except []string) (m object, order []key) {
	m, ok := decode(canonical).(object)
	if !ok {
		return object{}, nil
	}
	for _, name := range except {
		delete(m, key{name: name})
	}
	order = hoistList(m, m, "tools", toolKey)
	for _, k := range order {
		outlineTool(m[k].(object))
	}
	if server, ok := m[key{name: "mcp"}].(object); ok {
		order = append(order, hoistList(m, server, "prompts", promptKey)...)
	}
	return m, order
}

// hoistList moves the elements of a list in from into the object to, each under its name. A manifest that parses has
// a distinct name in every element. Any other list stays where it is, so that no element can hide another.
func hoistList(to, from object, field string, kind keyKind) (order []key) {
	list, ok := from[key{name: field}].(array)
	named := object{}
	for _, element := range list {
		members, _ := element.(object)
		if name, ok := members[key{name: "name"}].(str); ok {
			order = append(order, key{kind, string(name)})
			named[key{kind, string(name)}] = members
		}
	}
	if !ok || len(named) != len(list) {
		return nil
	}
	delete(from, key{name: field})
	for k, element := range named {
		delete(element.(object), key{name: "name"})
		to[k] = element
	}
	return order
}

// outlineTool moves a tool's arguments and promises to keys of their own kinds.
func outlineTool(tool object) {
	for _, name := range []string{"readOnly", "idempotent"} {
		if promise, ok := tool[key{name: name}]; ok {
			delete(tool, key{name: name})
			tool[key{promiseKey, name}] = promise
		}
	}
	schema, _ := tool[key{name: "inputSchema"}].(object)
	if arguments, ok := schema[key{name: "properties"}].(object); ok {
		delete(schema, key{name: "properties"})
		for k, argument := range arguments {
			tool[key{argumentKey, k.name}] = argument
		}
	}
}

// shared returns those of keys that other has too.
func shared(keys []key, other object) []key {
	return slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return other[k] == nil })
}

// A page collects the lines of a review.
type page struct{ lines []string }

func (p *page) line(depth int, s string) { p.lines = append(p.lines, strings.Repeat("  ", depth)+s) }

// change writes one change. The changes inside an object are nested below its name. If each line had its whole path,
// a long name above many changes would be repeated without bound.
func (p *page) change(depth int, c change) {
	label := c.key.String()
	for len(c.parts) == 1 && c.key.isPath() && c.parts[0].key.isPath() && c.inOneLine() == "" {
		c = c.parts[0]
		label += c.key.step()
	}
	short := c.inOneLine()
	oldText, wasText := c.before.(str)
	newText, isText := c.after.(str)
	switch {
	case c.before == nil:
		p.whole(depth, label+": added", "+", c.after)
	case c.after == nil && (c.key.kind == toolKey || c.key.kind == promptKey):
		p.line(depth, label+": removed")
	case c.after == nil:
		p.whole(depth, label+": removed", "-", c.before)
	case short != "":
		p.line(depth, label+": "+short)
	case wasText && isText:
		p.line(depth, label+":")
		p.prose(depth+1, string(oldText), string(newText))
	case c.parts != nil:
		p.line(depth, label+":")
		for _, part := range c.parts {
			p.change(depth+1, part)
		}
	default:
		p.whole(depth, label+": was", "-", c.before)
		p.whole(depth, label+": is now", "+", c.after)
	}
}

// inOneLine words a change between two short values, or returns "". Two objects are always compared member by member.
func (c change) inOneLine() string {
	if _, ok := c.before.(object); ok && c.parts != nil {
		return ""
	}
	was, wasShort := inline(c.before)
	is, isShort := inline(c.after)
	if !wasShort || !isShort || len(was)+len(is) > lineWidth {
		return ""
	}
	return "changed from " + was + " to " + is
}

// whole writes all of a value after head, on the same line if it fits. Each further line carries mark.
func (p *page) whole(depth int, head, mark string, v value) {
	if short, ok := inline(v); ok {
		p.line(depth, head+" "+short)
		return
	}
	p.line(depth, head)
	p.contents(strings.Repeat("  ", depth+1)+mark+" ", v)
}

// contents writes a value that is too long for one line. Each line begins with margin.
func (p *page) contents(margin string, v value) {
	if s, ok := v.(str); ok {
		for _, line := range quoteLines(string(s)) {
			p.line(0, margin+line)
		}
	}
	for k, part := range partsOf(v) {
		if short, ok := inline(part); ok {
			p.line(0, margin+k.String()+": "+short)
			continue
		}
		p.line(0, margin+k.String()+":")
		p.contents(margin+"  ", part)
	}
}
