package edit

import "slices"

// Through anchors, one piece of text can be part of several packages, and a change to one package must reach no other.
// Two rewrites separate them, and neither changes what the file means:
//
//   - Where the package borrows a value, through an alias or a merge key, spellOut gives it a value of its own.
//   - Where others borrow from the package, handOver moves the anchor to the first of them, with a copy of the value.

// maxHandovers bounds the anchors that one step may move, since each move parses the whole file again.
const maxHandovers = 64

// spellOut makes sure that every list and mapping on the path p is written at its own place.
func (d *draft) spellOut(p path) error {
	for i, step := range p {
		parent := d.root.at(p[:i])
		var splices []splice
		switch e := parent.own(step); {
		case e == nil:
			splices = d.extend(parent, mapping(field(step, d.copyOf(fieldNamed(parent.merged(), step).value))))
		case e.value.kind == aliasKind:
			splices = d.replace(e.value, d.extensible(e.value))
		default:
			continue
		}
		if !d.try(splices, d.means) {
			return d.refuse(parent)
		}
		return d.spellOut(p) // A field that is copied from a merge may be an alias in turn.
	}
	return nil
}

// extensible returns a value that means the same as an alias and can be added to. A mapping stays tied to the anchor.
func (s *syntax) extensible(alias *node) *node {
	if alias.followed().kind != mappingKind {
		return s.copyOf(alias.followed())
	}
	return mapping(&entry{key: word("<<"), merges: true, value: &node{kind: aliasKind, text: alias.text, target: alias.target}}).asBlock()
}

// copyOf returns n as a new value without anchors. Its aliases stay, unless their name is given to several nodes, so
// that it might mean another one at the copy's place.
func (s *syntax) copyOf(n *node) *node {
	if n.kind == aliasKind && slices.ContainsFunc(s.anchors, func(a *node) bool { return a.anchor == n.text && a != n.target }) {
		return s.copyOf(n.target)
	}
	out := &node{kind: n.kind, text: n.text, typed: n.typed, quote: n.quote, block: n.block, target: n.target}
	for _, e := range n.entries {
		copied := &entry{merges: e.merges, value: s.copyOf(e.value)}
		if e.key != nil {
			copied.key = s.copyOf(e.key.followed())
		}
		out.entries = append(out.entries, copied)
	}
	return out
}

// erased returns the longest span that the splices delete.
func erased(splices []splice) span {
	return slices.MaxFunc(splices, func(a, b splice) int { return (a.end - a.start) - (b.end - b.start) }).span
}

// heir returns the first alias of n that is outside the span gone, or nil.
func (n *node) heir(gone span) *node {
	if i := slices.IndexFunc(n.aliases, func(alias *node) bool { return !gone.holds(alias.start) }); i >= 0 {
		return n.aliases[i]
	}
	return nil
}

// sharedAnchor returns a node that the splices for n would change or delete, and that an alias elsewhere refers to. It
// chooses the one that ends last, since that one's copy may hold aliases of the others.
func (s *syntax) sharedAnchor(n *node, splices []splice) *node {
	gone := erased(splices)
	for _, anchored := range slices.Backward(s.anchors) {
		if (n.isWithin(anchored) || gone.holds(anchored.anchorAt.start)) && anchored.heir(gone) != nil {
			return anchored
		}
	}
	return nil
}

func (n *node) isWithin(outer *node) bool {
	for n != outer && n.entry != nil {
		n = n.entry.parent
	}
	return n == outer
}

// handOver moves n's anchor to its first alias outside the span gone. That alias becomes a copy of n, and the later
// ones then refer to the copy.
func (d *draft) handOver(n *node, gone span) error {
	heir, copied := n.heir(gone), d.copyOf(n)
	copied.anchor = n.anchor
	splices := d.replace(heir, copied)
	if heir == n.aliases[0] {
		splices = append(splices, d.dropAnchor(n))
	}
	if !d.try(splices, d.means) {
		return d.refuse(heir)
	}
	return nil
}

// dropAnchor deletes the anchor of n. What follows on the line takes the anchor's column, on which a key depends.
func (s *syntax) dropAnchor(n *node) splice {
	if s.endsLine(n.anchorAt.end) {
		return s.erase(n.anchorAt)
	}
	return splice{span: span{n.anchorAt.start, s.nextToken(n.anchorAt.end)}}
}
