package edit

import (
	"fmt"
	"slices"
	"strings"
)

// A draft is a text that is changed step by step. A step replaces the draft's fields and never writes through them,
// so a copy of a draft is a point to go back to.
type draft struct {
	*syntax
	lines   lines
	endLast bool  // endLast is true if a line break ends the file.
	means   *node // means is the meaning of the root.
}

func newDraft(ls lines, endLast bool) (draft, error) {
	s, err := parse(ls.String(), endLast)
	if err != nil {
		return draft{}, err
	}
	return draft{syntax: s, lines: ls, endLast: endLast, means: s.root.meaning()}, nil
}

// A layoutError says that a step cannot be made without changing what the file means elsewhere.
type layoutError struct {
	line int // line is a number in the saved file.
}

func (e *layoutError) Error() string {
	return fmt.Sprintf("the YAML at line %d cannot be edited safely", e.line)
}

func (d *draft) refuse(n *node) error { return &layoutError{d.lines.savedNumber(n.outer().start)} }

// try makes the splices if the text then means want, and reports whether it has.
func (d *draft) try(splices []splice, want *node) bool {
	ls := d.lines.with(slices.Concat(splices, d.chomp(splices)))
	// If a block scalar becomes the end of the file, it needs its line break even where the file had none.
	for _, endLast := range slices.Compact([]bool{d.endLast, true}) {
		next, err := newDraft(ls, endLast)
		if err == nil && sameMeaning(next.means, want) {
			*d = next
			return true
		}
	}
	return false
}

// chomp handles a block scalar that ends a file with no last line break. If the splices add lines after it, its value
// would gain a line break, so chomp returns the splice that turns its "|" into "|-".
func (d *draft) chomp(splices []splice) []splice {
	n := d.root.lastScalar()
	header := d.text[n.header.start:n.header.end]
	appends := slices.ContainsFunc(splices, func(s splice) bool { return s.start == len(d.text) })
	if header == "" || !appends || d.endLast || strings.HasSuffix(n.text, "\n") || strings.Contains(header, "-") {
		return nil
	}
	return []splice{{n.header, strings.ReplaceAll(header, "+", "") + "-"}}
}

// change makes one step on the node at p. splices works out the step's text from that node, and want is what the file
// must mean afterwards.
func (d *draft) change(p path, want *node, splices func(*node) []splice) error {
	for handovers := 0; ; handovers++ {
		n := d.root.at(p)
		if n == nil {
			return d.refuse(d.root)
		}
		proposed := splices(n)
		if d.try(proposed, want) {
			return nil
		}
		shared := d.sharedAnchor(n, proposed)
		if shared == nil || handovers == maxHandovers {
			return d.refuse(n)
		}
		if err := d.handOver(shared, erased(proposed)); err != nil {
			return err
		}
	}
}

// set gives the field or the item at p a value. Its parent must exist, and any old value must be a scalar.
func (d *draft) set(p path, value *node) error {
	parent, key := p.split()
	if err := d.spellOut(parent); err != nil {
		return err
	}
	if d.root.at(p) == nil {
		return d.extendAt(parent, mapping(field(key, value)))
	}
	want := d.means.meaning()
	*want.at(p) = *value.meaning()
	return d.change(p, want, func(old *node) []splice { return d.replace(old, value.inQuotesOf(old)) })
}

// inQuotesOf returns the scalar n with the quotes of the scalar that it replaces, or with none if that had none.
func (n *node) inQuotesOf(old *node) *node {
	like := *n
	like.quote = old.followed().quote
	return &like
}

// extendAt adds the entries of more to the list or mapping at p. A new field hides any that a merge key brings in.
func (d *draft) extendAt(p path, more *node) error {
	if err := d.spellOut(p); err != nil {
		return err
	}
	want := d.means.meaning()
	target, added := want.at(p), more.meaning().entries
	hidden := func(e *entry) bool { return e.key != nil && fieldNamed(added, e.key.text) != nil }
	target.kind, target.entries = more.kind, append(slices.DeleteFunc(target.entries, hidden), added...)
	return d.change(p, want, func(n *node) []splice { return d.extend(n, more) })
}

// removeAt takes the item at p out of its list.
func (d *draft) removeAt(p path) error {
	parent, index := p.split()
	if err := d.spellOut(parent); err != nil {
		return err
	}
	want := d.means.meaning()
	items := want.at(parent)
	gone := items.own(index)
	items.entries = slices.DeleteFunc(items.entries, func(e *entry) bool { return e == gone })
	return d.change(p, want, func(n *node) []splice { return d.remove(n.entry) })
}

// merge adds value to what is at p. A mapping is merged field by field, a list gains the new items, and a scalar is
// replaced. The parent of p must exist.
func (d *draft) merge(p path, value *node) error {
	switch old := d.means.at(p); {
	case value.kind != scalarKind && len(value.entries) == 0:
		return nil
	case value.kind == scalarKind && old != nil && old.kind == scalarKind && old.text == value.text:
		return nil
	case value.kind == scalarKind || old == nil:
		return d.set(p, value)
	case value.kind == listKind || len(old.entries) == 0:
		return d.extendAt(p, value)
	}
	for _, e := range value.entries {
		if err := d.merge(p.key(e.key.text), e.value); err != nil {
			return err
		}
	}
	return nil
}

// setItems makes the list of scalars at p hold just the given ones. It changes the items one by one, so that their
// comments stay.
func (d *draft) setItems(p path, items []*node) error {
	count := 0
	if old := d.means.at(p); old != nil {
		count = len(old.entries)
	}
	for ; count > len(items); count-- {
		if err := d.removeAt(p.item(count - 1)); err != nil {
			return err
		}
	}
	for i, item := range items[:count] {
		if err := d.merge(p.item(i), item); err != nil {
			return err
		}
	}
	return d.merge(p, list(items[count:]...))
}
