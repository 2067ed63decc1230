package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxInPlace bounds how many subschemas one subschema can apply to the same value, through keywords such as
	// $ref, allOf and anyOf.
	maxInPlace = 10_000
	// maxExpanded bounds a schema's size with its references written out.
	maxExpanded = 100_000
)

// A node is a subschema, with what repair and inspection need to know of it.
//
// Invariants, once link has returned: nodes do not change; the inPlace edges
// form no cycle; and following them from any node takes at most maxInPlace
// steps. Only an edge that descends into the value closes a cycle, so every
// walk of a value ends.
type node struct {
	src *jsonschema.Schema

	// The next three fields hold the subschemas that apply to the same value as this node.
	all     []*node   // all holds the subschemas that the value must meet: references and allOf.
	choices [][]*node // choices holds the alternatives of anyOf and of oneOf.
	inPlace []*node   // inPlace holds all of the above, and conditional ones such as if and not.

	// The next fields hold the subschemas that apply to the value's members and elements.
	properties    map[string]*node
	patterns      []patternNode
	additional    *node
	propertyNames *node
	prefix        []*node
	rest          *node
	// someMembers and someElements come from keywords such as contains and unevaluatedProperties, which apply to
	// only some of a value's parts.
	someMembers, someElements []*node

	names    map[string]bool   // names holds every property name that one of the node's keywords mentions.
	folded   map[string]string // folded maps the case-folded form of each of those names to the name.
	defaults []member
	kinds    kinds // kinds holds the kinds of JSON value that might be valid for this node.
}

type patternNode struct {
	pattern jsonschema.Regexp
	node    *node
}

// A member is a property's name and its default value as JSON, ready to add to an object that lacks it.
type member struct {
	name string
	raw  []byte
}

// appendMember appends the subschemas that the value under key must meet.
func (n *node) appendMember(to []*node, key string) []*node {
	before := len(to)
	if p := n.properties[key]; p != nil {
		to = append(to, p)
	}
	for _, p := range n.patterns {
		if p.pattern.MatchString(key) {
			to = append(to, p.node)
		}
	}
	if len(to) == before && n.additional != nil {
		to = append(to, n.additional)
	}
	return to
}

// appendElement appends the subschema that an array's element i must meet, if there is one.
func (n *node) appendElement(to []*node, i int) []*node {
	switch {
	case i < len(n.prefix):
		return append(to, n.prefix[i])
	case n.rest != nil:
		return append(to, n.rest)
	}
	return to
}

// edges returns every subschema of n, in a fixed order.
func (n *node) edges() []*node {
	out := slices.Concat(n.inPlace, n.prefix, n.someMembers, n.someElements, []*node{n.additional, n.propertyNames, n.rest})
	for _, name := range slices.Sorted(maps.Keys(n.properties)) {
		out = append(out, n.properties[name])
	}
	for _, p := range n.patterns {
		out = append(out, p.node)
	}
	return slices.DeleteFunc(out, func(e *node) bool { return e == nil })
}

func (n *node) location() string { return quote(strings.TrimPrefix(n.src.Location, baseURL)) }

// A linker turns the library's schemas into nodes, and checks their invariants.
type linker struct {
	bySource map[*jsonschema.Schema]*node
	nodes    []*node
	// inPlace counts the subschemas that each node applies to one value. A count of 0 marks a node that measure is
	// still visiting, which is how it finds cycles.
	inPlace  map[*node]int
	expanded map[*node]expansion
}

func link(root *jsonschema.Schema, nestedID bool) (*Schema, error) {
	l := linker{bySource: map[*jsonschema.Schema]*node{}, inPlace: map[*node]int{}, expanded: map[*node]expansion{}}
	s := &Schema{root: l.node(root)}

	spellings := map[string]string{}
	for _, n := range l.nodes {
		// The library resolves references to the metaschemas without asking the loader, so they are refused
		// here.
		if url, _, _ := strings.Cut(n.src.Location, "#"); url != baseURL {
			return nil, externalError(url)
		}
		// Without a nested "$id", a dynamic reference has a fixed target. With one, the target depends on the
		// value's path, and the graph cannot follow it.
		if nestedID && (n.src.DynamicRef != nil || n.src.RecursiveRef != nil) {
			return nil, fmt.Errorf(`the dynamic reference at %s cannot be checked beside a nested "$id"; use "$ref"`, n.location())
		}
		if err := l.measure(n); err != nil {
			return nil, err
		}
		s.hasPatterns = s.hasPatterns || n.src.Pattern != nil || len(n.patterns) > 0
		for name := range n.names {
			key := fold(name)
			if other, ok := spellings[key]; ok && other != name {
				s.hasCaseVariants = true
			}
			spellings[key] = name
		}
	}
	if l.expand(s.root).size > maxExpanded {
		return nil, errTooLarge
	}
	s.collectDefaults(l.nodes)
	return s, nil
}

var errTooLarge = fmt.Errorf("the schema is too large once its references are expanded: the limits are %d parts, and %d for one value",
	maxExpanded, maxInPlace)

// node returns the node for the library's schema src, and makes it on first use. It returns nil for a nil src.
func (l *linker) node(src *jsonschema.Schema) *node {
	if n, ok := l.bySource[src]; ok || src == nil {
		return n
	}
	n := &node{src: src}
	l.bySource[src], l.nodes = n, append(l.nodes, n)
	if src.Ref != nil && src.DraftVersion < 2019 {
		// Drafts before 2019 ignore all other keywords beside a "$ref".
		n.all = l.list(src.Ref)
		n.inPlace = n.all
		return n
	}
	l.linkInPlace(n)
	l.linkMembers(n)
	l.linkElements(n)
	return n
}

// list returns the node of each of sources that is not nil.
func (l *linker) list(sources ...*jsonschema.Schema) []*node {
	var nodes []*node
	for _, src := range sources {
		if src != nil {
			nodes = append(nodes, l.node(src))
		}
	}
	return nodes
}

func (l *linker) linkInPlace(n *node) {
	src := n.src
	n.all = append(l.list(src.Ref, src.RecursiveRef), l.list(src.AllOf...)...)
	if src.DynamicRef != nil {
		n.all = append(n.all, l.node(src.DynamicRef.Ref))
	}
	n.inPlace = slices.Concat(n.all, l.list(src.Not, src.If, src.Then, src.Else))
	for _, choice := range [][]*node{l.list(src.AnyOf...), l.list(src.OneOf...)} {
		if len(choice) > 0 {
			n.choices = append(n.choices, choice)
			n.inPlace = append(n.inPlace, choice...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(src.DependentSchemas)) {
		n.mention(name)
		n.inPlace = append(n.inPlace, l.node(src.DependentSchemas[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(src.Dependencies)) {
		n.mention(name)
		switch dependent := src.Dependencies[name].(type) {
		case []string:
			n.mention(dependent...)
		case *jsonschema.Schema:
			n.inPlace = append(n.inPlace, l.node(dependent))
		}
	}
}

func (l *linker) linkMembers(n *node) {
	src := n.src
	if len(src.Properties) > 0 {
		n.properties = make(map[string]*node, len(src.Properties))
	}
	for _, name := range slices.Sorted(maps.Keys(src.Properties)) {
		n.mention(name)
		n.properties[name] = l.node(src.Properties[name])
	}
	n.mention(src.Required...)
	for name, dependents := range src.DependentRequired {
		n.mention(name)
		n.mention(dependents...)
	}
	byText := func(a, b jsonschema.Regexp) int { return strings.Compare(a.String(), b.String()) }
	for _, pattern := range slices.SortedFunc(maps.Keys(src.PatternProperties), byText) {
		n.patterns = append(n.patterns, patternNode{pattern, l.node(src.PatternProperties[pattern])})
	}
	additional, _ := src.AdditionalProperties.(*jsonschema.Schema)
	n.additional = l.node(additional)
	n.propertyNames = l.node(src.PropertyNames)
	n.someMembers = l.list(src.UnevaluatedProperties)
}

func (l *linker) linkElements(n *node) {
	src := n.src
	prefix, rest := src.PrefixItems, src.Items2020
	switch items := src.Items.(type) {
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		prefix = items
		rest, _ = src.AdditionalItems.(*jsonschema.Schema)
	}
	n.prefix, n.rest = l.list(prefix...), l.node(rest)
	n.someElements = l.list(src.Contains, src.UnevaluatedItems)
}

func (n *node) mention(names ...string) {
	for _, name := range names {
		if n.names == nil {
			n.names, n.folded = map[string]bool{}, map[string]string{}
		}
		n.names[name], n.folded[fold(name)] = true, name
	}
}

// measure refuses a cycle or too many subschemas among those that n applies to the same value. It also sets
// n.kinds.
func (l *linker) measure(n *node) error {
	if size, seen := l.inPlace[n]; seen {
		if size == 0 {
			return fmt.Errorf("the schema has an endless cycle: %s refers to itself without descending into a property or an item", n.location())
		}
		return nil
	}
	l.inPlace[n] = 0
	size := 1
	for _, e := range n.inPlace {
		if err := l.measure(e); err != nil {
			return err
		}
		size += l.inPlace[e]
		if size > maxInPlace {
			return errTooLarge
		}
	}
	l.inPlace[n], n.kinds = size, admitted(n)
	return nil
}

type expansion struct {
	size      int
	recursive bool
}

// expand counts the subschemas that n would have if its references were written out. A recursive subschema has
// no such size, so it counts once, and the inspector bounds its cost for each value.
func (l *linker) expand(n *node) expansion {
	if e, seen := l.expanded[n]; seen {
		return e
	}
	l.expanded[n] = expansion{1, true}
	total := expansion{size: 1}
	for _, edge := range n.edges() {
		e := l.expand(edge)
		total = expansion{min(total.size+e.size, maxExpanded+1), total.recursive || e.recursive}
	}
	if !total.recursive {
		l.expanded[n] = total
	}
	return total
}
