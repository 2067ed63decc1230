package clientconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A splice puts text in place of the bytes from start to end.
type splice struct {
	start, end int
	text       string
}

// apply makes splices, which must be in order and must not overlap.
func (d *document) apply(splices ...splice) error {
	text := slices.Clone(d.text)
	for _, s := range slices.Backward(splices) {
		text = slices.Replace(text, s.start, s.end, []byte(s.text)...)
	}
	return d.parse(text)
}

// comma returns the offset of the comma after a value, if it has one.
func (d *document) comma(n node) (int, bool) {
	at := n.EndOffset + len(n.AfterExtra)
	return at, at < len(d.text) && d.text[at] == ','
}

// remove takes the members with the given name out of the object at path. Comments inside a member go with it, and
// those around it stay.
func (d *document) remove(path []string, name string) error {
	members := d.root.at(path...).members()
	if len(members) == 0 {
		return nil
	}
	_, trailing := d.comma(members[len(members)-1].value)
	lastKept := -1
	for i, m := range members {
		if m.name != name {
			lastKept = i
		}
	}
	var splices []splice
	for i, m := range members {
		comma, hasComma := d.comma(m.value)
		switch {
		case m.name == name && hasComma && len(bytes.TrimSpace(m.value.AfterExtra)) == 0:
			splices = append(splices, d.erasing(m.start, comma+1))
		case m.name == name && hasComma:
			splices = append(splices, d.erasing(m.start, m.value.EndOffset), splice{comma, comma + 1, ""})
		case m.name == name:
			splices = append(splices, d.erasing(m.start, m.value.EndOffset))
		case i == lastKept && hasComma && !trailing:
			splices = append(splices, splice{comma, comma + 1, ""})
		}
	}
	return d.apply(splices...)
}

// erasing returns a splice that takes out a stretch and the blanks after it, and its line if nothing else is on that.
func (d *document) erasing(start, end int) splice {
	rest := bytes.TrimLeft(d.text[end:], " \t")
	if lineBreak := bytes.TrimPrefix(rest, []byte("\r")); d.beginsLine(start) && bytes.HasPrefix(lineBreak, []byte("\n")) {
		return splice{d.lineStart(start), len(d.text) - len(lineBreak) + 1, ""}
	}
	return splice{start, len(d.text) - len(rest), ""}
}

func (d *document) beginsLine(offset int) bool {
	return len(bytes.TrimSpace(d.text[d.lineStart(offset):offset])) == 0
}

// indentAt returns the blanks that begin the line which holds offset.
func (d *document) indentAt(offset int) string {
	line := d.text[d.lineStart(offset):offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// put gives the member at path the JSON text value, unless it has a value already. It makes the objects on the way.
func (d *document) put(path []string, value string) error {
	switch old := d.root.at(path...); {
	case old.is('n'):
		return d.apply(splice{old.StartOffset, old.EndOffset, value})
	case !old.absent():
		return nil
	}
	parent, name := path[:len(path)-1], path[len(path)-1]
	if err := d.put(parent, "{}"); err != nil {
		return err
	}
	return d.appendTo(parent, '{', quote(name)+": "+value)
}

// push appends the JSON text value to the array at path, which it makes if need be.
func (d *document) push(path []string, value string) error {
	if err := d.put(path, "[]"); err != nil {
		return err
	}
	return d.appendTo(path, '[', value)
}

// appendTo makes item the last in the object or the array at path, laid out as the item before it is.
func (d *document) appendTo(path []string, kind hujson.Kind, item string) error {
	n := d.root.at(path...)
	if !n.is(kind) {
		return d.errorAt(n.StartOffset, fmt.Sprintf("%q must be %s; correct it or take it out", path[len(path)-1], kindName(kind)))
	}
	items := append(n.members(), n.elements()...)
	closing := n.EndOffset - 1
	// The item goes after any last comment, and before the blanks that lead to the closing bracket.
	end := len(bytes.TrimRight(d.text[:closing], " \t\r\n"))
	closesOwnLine := d.beginsLine(closing)
	indent := d.indentAt(n.StartOffset)
	if len(items) == 0 {
		item = d.newline() + indent + d.indentUnit() + item
		if !closesOwnLine {
			return d.apply(splice{end, closing, item + d.newline() + indent})
		}
		return d.apply(splice{end, end, item})
	}
	last := items[len(items)-1]
	switch {
	case d.beginsLine(last.start):
		item = d.newline() + d.indentAt(last.start) + item
	case closesOwnLine:
		item = d.newline() + indent + d.indentUnit() + item
	default:
		item = " " + item
	}
	if _, trailing := d.comma(last.value); trailing {
		return d.apply(splice{end, end, item + ","})
	}
	return d.apply(splice{last.value.EndOffset, last.value.EndOffset, ","}, splice{end, end, item})
}

// indentUnit returns one level of the document's indentation.
func (d *document) indentUnit() string {
	unit := ""
	if members := d.root.members(); len(members) > 0 {
		unit = d.indentAt(members[0].start)
	}
	return cmp.Or(unit, "  ")
}

func kindName(kind hujson.Kind) string {
	if kind == '[' {
		return "a list"
	}
	return "an object"
}

func quote(s string) string { return string(hujson.String(s)) }

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
