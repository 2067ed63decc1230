package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Repair mends the slips that models make, where the schema leaves no doubt and
// nothing is lost:
//
//   - a string becomes the boolean, number, object or array that it spells;
//   - a lone value, other than null, becomes an array of one;
//   - a whole number, where only an integer will do, is written in digits;
//   - an absent property takes its default, if that is valid.
//
// A value of a type that the schema admits is never converted, and all else
// keeps its order and spelling. What cannot be mended is left for Validate to
// report. The notes say what was done. The error is mostly that of
// [Schema.CheckKeys], which the repaired value must pass.
func (s *Schema) Repair(v Value) (repaired Value, notes []string, err error) {
	repaired, notes, filled, err := s.repair(v, true)
	if err != nil || !filled {
		return repaired, notes, err
	}
	if s.root.validate(repaired.tree) == nil {
		repaired.valid = s
		return repaired, notes, nil
	}
	// A default that is valid alone can break a rule about its siblings.
	if bare, bareNotes, _, err := s.repair(v, false); err == nil && s.root.validate(bare.tree) == nil {
		bare.valid = s
		return bare, bareNotes, nil
	}
	return repaired, notes, nil
}

// RepairGiven is Repair for a receiver that may tell an absent property from its default. It adds none.
func (s *Schema) RepairGiven(v Value) (repaired Value, notes []string, err error) {
	repaired, notes, _, err = s.repair(v, false)
	return repaired, notes, err
}

func (s *Schema) repair(v Value, fill bool) (_ Value, notes []string, filled bool, err error) {
	r := repairers.Get().(*repairer)
	defer repairers.Put(r)
	defer contain(&err)
	*r = repairer{budget: budgetFor(len(v.raw)), fill: fill, stack: append(r.stack[:0], s.root), at: r.at[:0]}

	if p := r.value(v.tree, 0, true); p != nil {
		// Parsing the new text, rather than editing the tree beside it, is what
		// guarantees that a plugin reads the value that was checked.
		raw, err := p.apply(nil, v.raw)
		if err == nil {
			v, err = Parse(raw)
		}
		if err != nil {
			return Value{}, nil, false, fmt.Errorf("once repaired: %w", err)
		}
	}
	if err := s.CheckKeys(v); err != nil {
		return Value{}, nil, false, err
	}
	v.inspected = s
	slices.Sort(r.notes)
	if len(r.notes) > maxNotes {
		r.notes = append(r.notes[:maxNotes], "and more")
	}
	return v, r.notes, r.filled > 0, nil
}

const (
	maxNotes = 16
	// maxFilled bounds the bytes that defaults add: each element of a long
	// array may call for the same large one.
	maxFilled = 1 << 20
)

// A repairer walks a value with the subschemas that certainly apply to each
// part, and returns the changes as a patch. A sound value allocates nothing.
type repairer struct {
	budget
	fill   bool
	filled int
	stack  []*node // as in an inspector
	at     []step
	notes  []string
}

// A step is a key, or an index if that is not negative.
type step struct {
	key   string
	index int
}

var repairers = sync.Pool{New: func() any { return new(repairer) }}

func (r *repairer) note(message string, more ...string) {
	if len(r.notes) > maxNotes {
		return
	}
	var at path
	for _, s := range r.at {
		if s.index >= 0 {
			s.key = strconv.Itoa(s.index)
		}
		at = append(at, s.key)
	}
	r.notes = append(r.notes, append(at, more...).says(message))
}

// value repairs v for the subschemas in stack[base:], and pops them. It returns
// nil if v stays as it is.
func (r *repairer) value(v any, base int, mayWrap bool) (p *patch) {
	if len(r.stack) == base || len(r.at) > maxDepth {
		r.stack = r.stack[:base]
		return nil
	}
	want := intersection(r.stack[base:])
	if n, ok := v.(json.Number); ok && want&(kindInteger|kindFraction) == kindInteger && want.has(v) {
		p = r.plainInteger(n)
	} else if want.has(v) {
		p = r.descend(v, base)
	} else {
		p = r.convert(v, want, base, mayWrap)
	}
	r.stack = r.stack[:base]
	return p
}

// plainInteger respells 5.0 and 1e2, which a schema takes for integers and most decoders do not.
func (r *repairer) plainInteger(n json.Number) *patch {
	if !strings.ContainsAny(string(n), ".eE") {
		return nil
	}
	whole, _ := new(big.Rat).SetString(string(n))
	if whole.Num().BitLen() > 64 {
		return nil // no decoder wants it as digits, and there could be a thousand
	}
	r.note("wrote the whole number in digits")
	return &patch{unquoted: whole.Num().Append(nil, 10)}
}

// settle adds to stack[base:] the subschemas that follow from the value's being
// of the given kind. An alternative follows if no other admits that kind.
func (r *repairer) settle(base int, kind kinds) []*node {
	for i := base; i < len(r.stack); i++ {
		n := r.stack[i]
		r.spend(applyCost + len(n.inPlace))
		r.stack = push(r.stack, n.all)
		for _, choice := range n.choices {
			admits := func(e *node) bool { return e.kinds&kind != 0 }
			if j := slices.IndexFunc(choice, admits); j >= 0 && !slices.ContainsFunc(choice[j+1:], admits) {
				r.stack = append(r.stack, choice[j])
			}
		}
	}
	return r.stack[base:]
}

func (r *repairer) descend(v any, base int) *patch {
	switch v := v.(type) {
	case map[string]any:
		return r.object(v, r.settle(base, kindObject))
	case []any:
		return r.array(v, r.settle(base, kindArray))
	}
	return nil
}

// convert repairs a value that is of none of the wanted kinds.
func (r *repairer) convert(v any, want kinds, base int, mayWrap bool) *patch {
	if s, ok := v.(string); ok {
		r.spend(len(s) / 32)
		inner, err := Parse([]byte(s))
		// null is left out: "null" may be meant as a word.
		if err == nil && (want &^ kindNull).has(inner.tree) {
			r.note("read the string as JSON")
			return &patch{unquoted: []byte(strings.TrimSpace(s)), inner: r.descend(inner.tree, base)}
		}
		if err != nil && strings.HasPrefix(strings.TrimSpace(s), "[") {
			return nil // a broken array is not a lone element
		}
	}
	if v == nil || want&kindArray == 0 || !mayWrap {
		return nil
	}
	nodes := r.settle(base, kindArray)
	base = len(r.stack)
	for _, n := range nodes {
		r.stack = n.appendElement(r.stack, 0)
	}
	fits := intersection(r.stack[base:]).has(v)
	element := r.child(step{index: 0}, v, base, false)
	if !fits && element == nil {
		return nil
	}
	r.note("put the lone value in an array")
	return &patch{wrap: true, inner: element}
}

func (r *repairer) child(s step, v any, base int, mayWrap bool) *patch {
	r.at = append(r.at, s)
	p := r.value(v, base, mayWrap)
	r.at[len(r.at)-1] = step{} // a pooled key would keep its whole value alive
	r.at = r.at[:len(r.at)-1]
	return p
}

func (r *repairer) array(elements []any, nodes []*node) (p *patch) {
	for i, e := range elements {
		r.spend(len(nodes))
		base := len(r.stack)
		for _, n := range nodes {
			r.stack = n.appendElement(r.stack, i)
		}
		s := step{index: i}
		p = p.with(s, r.child(s, e, base, true))
	}
	return p
}

func (r *repairer) object(members map[string]any, nodes []*node) (p *patch) {
	for key, v := range members {
		base := len(r.stack)
		for _, n := range nodes {
			r.lookUp(n, key)
			r.stack = n.appendMember(r.stack, key)
		}
		s := step{key, -1}
		p = p.with(s, r.child(s, v, base, true))
	}
	if !r.fill {
		return p
	}
	for _, n := range nodes {
		for _, d := range n.defaults {
			r.spend(1)
			if _, present := members[d.name]; !present {
				p = r.addDefault(p, d, members)
			}
		}
	}
	return p
}

func (r *repairer) addDefault(p *patch, d member, members map[string]any) *patch {
	r.spend(len(members))
	// Skip a default that is there already, or is in another case.
	for key := range members {
		if strings.EqualFold(key, d.name) {
			return p
		}
	}
	if p == nil {
		p = new(patch)
	}
	r.spend(len(p.added))
	if slices.ContainsFunc(p.added, func(m member) bool { return strings.EqualFold(m.name, d.name) }) {
		return p
	}
	if r.filled += len(d.name) + len(d.raw); r.filled > maxFilled {
		panic(refusal{errors.New("the schema's defaults would add more than 1 MiB to the value; send less")})
	}
	r.note("used the default", d.name)
	p.added = append(p.added, d)
	return p
}

// collectDefaults gives each node the defaults of its properties. Schemas often
// have one that they reject, such as null for a string; those are left out.
func (s *Schema) collectDefaults(nodes []*node) {
	b := budgetFor(0) // for them all
	found := map[*node][]byte{}
	for _, n := range nodes {
		for _, name := range slices.Sorted(maps.Keys(n.properties)) {
			p := n.properties[name]
			raw, seen := found[p]
			if !seen {
				raw = s.validDefault(&b, p)
				found[p] = raw
			}
			if raw != nil {
				n.defaults = append(n.defaults, member{name, raw})
			}
		}
	}
}

func (s *Schema) validDefault(b *budget, n *node) []byte {
	value := n.defaultValue()
	if value == nil || b.left < 0 || b.matching > patternTimeout {
		return nil
	}
	if s.inspectWithin(b, n, *value, true) != nil || n.validate(*value) != nil {
		return nil
	}
	raw, _ := json.Marshal(*value) // a parsed tree always encodes
	b.left -= len(raw)
	return raw
}

func (n *node) defaultValue() *any {
	value := n.src.Default
	for i := 0; value == nil && i < len(n.all); i++ {
		value = n.all[i].defaultValue()
	}
	return value
}
