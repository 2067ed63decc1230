package edit

import (
	"regexp"
	"slices"
	"strconv"
)

// typedScalar matches every plain scalar that a composition may read as a number or a boolean.
var typedScalar = regexp.MustCompile(`^(?i:true|false|[-+]?\.?\d[\w.+-]*|[-+]?\.(inf|nan))$`)

// A path leads from the root to a node. Each step is a key of a mapping, or the index of a list's item in decimal.
type path []string

func (p path) key(key string) path { return append(slices.Clip(p), key) }

func (p path) item(index int) path { return p.key(strconv.Itoa(index)) }

func (p path) split() (parent path, last string) { return p[:len(p)-1], p[len(p)-1] }

// followed returns the node that n stands for, which is n itself unless it is an alias.
func (n *node) followed() *node {
	for n.kind == aliasKind {
		n = n.target
	}
	return n
}

// own returns the entry that n itself spells out for one step of a path, or nil.
func (n *node) own(step string) *entry {
	if i, err := strconv.Atoi(step); err == nil && n.kind == listKind && i < len(n.entries) {
		return n.entries[i]
	}
	return fieldNamed(n.entries, step)
}

func fieldNamed(entries []*entry, key string) *entry {
	for _, e := range entries {
		if e.key != nil && !e.merges && e.key.followed().text == key {
			return e
		}
	}
	return nil
}

// merged returns n's entries with those that its merge keys bring in. The mapping's own keys win over merged ones,
// and an earlier merge wins over a later one.
func (n *node) merged() []*entry {
	if n.kind != mappingKind {
		return n.entries
	}
	var all, inherited []*entry
	for _, e := range n.entries {
		switch from := e.value.followed(); {
		case !e.merges:
			all = append(all, e)
		case from.kind == listKind:
			for _, item := range from.entries {
				inherited = append(inherited, item.value.followed().merged()...)
			}
		default:
			inherited = append(inherited, from.merged()...)
		}
	}
	seen := make(map[string]bool)
	return slices.DeleteFunc(append(all, inherited...), func(e *entry) bool {
		key := e.key.followed().text
		hidden := seen[key]
		seen[key] = true
		return hidden
	})
}

// meaning returns a copy of n that has no aliases, merge keys or places, and shares no node with n.
func (n *node) meaning() *node {
	n = n.followed()
	out := &node{kind: n.kind, text: n.text, typed: n.typed}
	for _, e := range n.merged() {
		copied := &entry{value: e.value.meaning()}
		if e.key != nil {
			copied.key = e.key.meaning()
		}
		out.entries = append(out.entries, copied)
	}
	return out
}

// at returns the node at p below n, without following aliases or merge keys. It returns nil if there is none.
func (n *node) at(p path) *node {
	for _, step := range p {
		e := n.own(step)
		if e == nil {
			return nil
		}
		n = e.value
	}
	return n
}

// sameMeaning compares two results of [node.meaning]. The order of a mapping's fields means nothing.
func sameMeaning(a, b *node) bool {
	switch {
	case a.kind != b.kind || len(a.entries) != len(b.entries):
		return false
	case a.kind == scalarKind:
		return a.text == b.text && a.typed == b.typed
	case a.kind == listKind:
		return slices.EqualFunc(a.entries, b.entries, func(x, y *entry) bool { return sameMeaning(x.value, y.value) })
	}
	values := make(map[string]*node, len(a.entries))
	for _, e := range a.entries {
		values[e.key.text] = e.value
	}
	return !slices.ContainsFunc(b.entries, func(e *entry) bool {
		other, ok := values[e.key.text]
		return !ok || !sameMeaning(other, e.value)
	})
}
