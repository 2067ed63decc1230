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

// Repair mends the small mistakes that models make in arguments, where the schema leaves no doubt and nothing is
// lost:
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
	// A default that is valid on its own can break a rule about other properties, so the value is tried without
	// defaults too.
	if bare, bareNotes, _, err := s.repair(v, false); err == nil && s.root.validate(bare.tree) == nil {
		bare.valid = s
		return bare, bareNotes, nil
	}
	return repaired, notes, nil
}

// RepairGiven is like Repair, but adds no defaults. It is for a receiver, such as an MCP server, that may treat
// an absent property differently from its default.
func (s *Schema) RepairGiven(v Value) (repaired Value, notes []string, err error) {
	repaired, notes, _, err = s.repair(v, false)
	return repaired, notes, err
}

func (s *Schema) repair(v Value, fill bool) (_ Value, notes []string, filled bool, err error) {
	r := repairers.Get().(*repairer)
	defer repairers.Put(r)
	defer recoverAsError(&err)
	*r = repairer{budget: budgetFor(len(v.raw)), fill: fill, stack: append(r.stack[:0], s.root), at: r.at[:0]}

	if p := r.value(v.tree, 0, true); p != nil {
		// The repaired text is parsed again, in place of editing the parsed tree to match. That guarantees that the
		// value which is validated is the one that the plugin will read.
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
	// maxFilled bounds the bytes that default values add to a call's arguments, since each element of a long array
	// may get the same large default.
	maxFilled = 1 << 20
)

// A repairer walks a value with the subschemas that certainly apply to each part, and returns the changes as a
// patch. It allocates nothing for a value that needs no repair.
type repairer struct {
	budget
	fill   bool
	filled int
	stack  []*node // stack holds the subschemas of each value from the root to the current one.
	at     []step
	notes  []string
}

// A step leads from a JSON value to one of its children. It is an array index if index is not negative, and
// otherwise an object's key.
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
	r.notes = append(r.notes, append(at, more...).prefixTo(message))
}

// value repairs v for the subschemas in stack[base:], and then removes them from the stack. It returns nil if v
// stays as it is.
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

// plainInteger rewrites numbers such as 5.0 and 1e2 in plain digits. JSON Schema takes them for integers, but
// most decoders do not.
func (r *repairer) plainInteger(n json.Number) *patch {
	if !strings.ContainsAny(string(n), ".eE") {
		return nil
	}
	whole, _ := new(big.Rat).SetString(string(n))
	if whole.Num().BitLen() > 64 {
		// A number past 64 bits is left alone: no decoder reads it as an integer, and it could have a thousand
		// digits.
		return nil
	}
	r.note("wrote the whole number in digits")
	return &patch{unquoted: whole.Num().Append(nil, 10)}
}

// addImplied adds to stack[base:] the further subschemas that must apply to a value of the given kind. An
// alternative of anyOf or oneOf must apply if no other alternative admits that kind.
func (r *repairer) addImplied(base int, kind kinds) []*node {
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
		return r.object(v, r.addImplied(base, kindObject))
	case []any:
		return r.array(v, r.addImplied(base, kindArray))
	}
	return nil
}

// convert repairs a value whose JSON type the schema does not admit. It reads a string as JSON, or wraps the
// value in an array.
func (r *repairer) convert(v any, want kinds, base int, mayWrap bool) *patch {
	if s, ok := v.(string); ok {
		r.spend(len(s) / 32)
		inner, err := Parse([]byte(s))
		// The string "null" is never converted, since it may be meant as a word.
		if err == nil && (want &^ kindNull).has(inner.tree) {
			r.note("read the string as JSON")
			return &patch{unquoted: []byte(strings.TrimSpace(s)), inner: r.descend(inner.tree, base)}
		}
		if err != nil && strings.HasPrefix(strings.TrimSpace(s), "[") {
			return nil // A string that looks like a malformed array must not become one element of an array.
		}
	}
	if v == nil || want&kindArray == 0 || !mayWrap {
		return nil
	}
	nodes := r.addImplied(base, kindArray)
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
	r.at[len(r.at)-1] = step{} // The repairer is pooled, and a key left in it would keep the whole parsed text in memory.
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
			r.spendOnLookup(n, key)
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
	// A default is not added if the object already has that key in another case.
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
	r.filled += len(d.name) + len(d.raw)
	if r.filled > maxFilled {
		panic(refusal{errors.New("the schema's defaults would add more than 1 MiB to the value; send less")})
	}
	r.note("used the default", d.name)
	p.added = append(p.added, d)
	return p
}

// collectDefaults gives each node the defaults of its properties. It leaves out a default that the schema itself
// rejects, such as null for a string, which is common.
func (s *Schema) collectDefaults(nodes []*node) {
	// Validating the schema's default values shares one limit on work, so that a schema with many defaults cannot
	// make compiling slow.
	b := budgetFor(0)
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
	raw, _ := json.Marshal(*value) // A value that was parsed from JSON always encodes.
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
