package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A budget bounds the work of validating one JSON value, in proportion to the value's size. Its unit is about one
// map lookup.
type budget struct {
	left     int
	matching time.Duration // matching is the time spent on patterns that need the backtracking engine.
}

// applyCost is the units of work charged for applying one subschema to one value.
const applyCost = 16

var errTooCostly = errors.New("the value is too complex to check against this schema; nest it less deeply, or send less")

// budgetFor returns how much validation work a JSON value of size bytes may cause. The amount has a ceiling,
// because the validator may keep an error in memory for each subschema that it applies.
func budgetFor(size int) budget { return budget{left: applyCost * (200_000 + 8*min(size, 250_000))} }

// push appends nodes to a walk's stack of subschemas. If the stack is too deep, push bounds memory by panicking
// with an error that recoverAsError catches.
func push(stack, nodes []*node) []*node {
	if len(stack) > maxExpanded {
		panic(refusal{errTooCostly})
	}
	return append(stack, nodes...)
}

// spend takes units from the validation work that a value is allowed. When none is left, it panics with an error
// that recoverAsError catches.
func (b *budget) spend(units int) {
	b.left -= units
	if b.left < 0 {
		panic(refusal{errTooCostly})
	}
}

// spendOnMatch charges b for the work of matching s against pattern, which may be nil. A backtracking pattern is
// really run, since its cost cannot be known otherwise.
func (b *budget) spendOnMatch(pattern jsonschema.Regexp, s string) {
	if pattern == nil {
		return
	}
	b.spend(1 + len(s))
	if mayBacktrack(pattern, s) {
		start := time.Now()
		pattern.MatchString(s)
		b.matching += time.Since(start)
		if b.matching > patternTimeout {
			panic(slowPattern(pattern))
		}
	}
}

// spendOnLookup charges b for the work of finding the subschemas of n that apply to an object's member key.
func (b *budget) spendOnLookup(n *node, key string) {
	b.spend(1)
	for _, p := range n.patterns {
		b.spendOnMatch(p.pattern, key)
	}
}

// An inspector walks a value before the validator does, because the validator cannot be interrupted and takes
// exponential time on some recursive schemas. The inspector visits each part of the value with every subschema
// that the validator might apply there, as often as the validator might, and gives up when that exceeds the
// budget. On the way it can also check the case of keys.
type inspector struct {
	budget
	keys, hasCaseVariants bool
	// stack holds the subschemas of each value from the root to the current one.
	stack []*node
}

var inspectors = sync.Pool{New: func() any { return new(inspector) }}

// CheckKeys refuses a value with a key that differs only in case from a
// property that the schema names at that place. Go's decoder would read
// "LIMIT" as "limit", past whatever the schema says of "limit". Where the
// schema names both spellings, either is accepted, but not both at once.
func (s *Schema) CheckKeys(v Value) error { return s.inspect(s.root, v, true) }

func (s *Schema) inspect(root *node, v Value, keys bool) error {
	b := budgetFor(len(v.raw))
	return s.inspectWithin(&b, root, v.tree, keys)
}

func (s *Schema) inspectWithin(b *budget, root *node, tree any, keys bool) (err error) {
	in := inspectors.Get().(*inspector)
	defer func() {
		*b = in.budget
		inspectors.Put(in)
	}()
	defer recoverAsError(&err)
	*in = inspector{budget: *b, keys: keys, hasCaseVariants: s.hasCaseVariants, stack: append(in.stack[:0], root)}
	if clash := in.value(tree, 0); clash != nil {
		return clash
	}
	return nil
}

// value inspects v with the subschemas in stack[base:], and then removes them from the stack.
func (in *inspector) value(v any, base int) (clash *caseError) {
	for i := base; i < len(in.stack); i++ {
		in.spend(applyCost + weight(in.stack[i].src, v))
		in.stack = push(in.stack, in.stack[i].inPlace)
	}
	if nodes := in.stack[base:]; len(nodes) > 0 {
		switch v := v.(type) {
		case string:
			for _, n := range nodes {
				in.spendOnMatch(n.src.Pattern, v)
			}
		case []any:
			clash = in.array(v, nodes)
		case map[string]any:
			clash = in.object(v, nodes)
		}
	}
	in.stack = in.stack[:base]
	return clash
}

// weight returns the extra cost of applying src to v, for keywords whose time grows with their own size or with
// v's.
func weight(src *jsonschema.Schema, v any) int {
	units := len(src.Required)
	if src.Enum != nil {
		units += len(src.Enum.Values) / 4
	}
	if s, ok := v.(string); ok {
		units += len(s) / 32
	}
	return units
}

func (in *inspector) array(elements []any, nodes []*node) *caseError {
	for i, e := range elements {
		in.spend(len(nodes))
		base := len(in.stack)
		for _, n := range nodes {
			in.stack = append(n.appendElement(in.stack, i), n.someElements...)
		}
		if clash := in.value(e, base); clash != nil {
			return clash.within(strconv.Itoa(i))
		}
	}
	return nil
}

func (in *inspector) object(members map[string]any, nodes []*node) *caseError {
	var spellings map[string]string
	if in.keys && in.hasCaseVariants {
		spellings = map[string]string{}
	}
	for key, v := range members {
		if in.keys {
			if clash := checkKey(key, nodes, spellings); clash != nil {
				return clash
			}
		}
		base := len(in.stack)
		for _, n := range nodes {
			if n.propertyNames != nil {
				in.stack = append(in.stack, n.propertyNames)
				// The error is dropped: value fails only for an object's miscased keys, and here it inspects a
				// string.
				_ = in.value(key, base)
			}
		}
		for _, n := range nodes {
			in.spendOnLookup(n, key)
			in.stack = append(n.appendMember(in.stack, key), n.someMembers...)
		}
		if clash := in.value(v, base); clash != nil {
			return clash.within(key)
		}
	}
	return nil
}

// checkKey refuses a key that differs only in case from a property that nodes name. If spellings is not nil,
// checkKey also records the object's keys there, to refuse an object that has two spellings which the schema
// both names.
func checkKey(key string, nodes []*node, spellings map[string]string) *caseError {
	named, anyNames := false, false
	for _, n := range nodes {
		named, anyNames = named || n.names[key], anyNames || n.names != nil
	}
	if !anyNames || named && spellings == nil {
		return nil
	}
	folded := fold(key)
	if named {
		if other, ok := spellings[folded]; ok {
			return &caseError{key: min(key, other), other: max(key, other), both: true}
		}
		spellings[folded] = key
		return nil
	}
	for _, n := range nodes {
		if name, ok := n.folded[folded]; ok {
			return &caseError{key: key, other: name}
		}
	}
	return nil
}

// fold returns one spelling for all strings that strings.EqualFold, and so Go's
// JSON decoder, takes to be equal. That makes ſ an s, and the Kelvin sign a k.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for next := unicode.SimpleFold(r); next != r; next = unicode.SimpleFold(next) {
			least = min(least, next)
		}
		return least
	}, s)
}

type caseError struct {
	at         path
	key, other string
	both       bool
}

func (e *caseError) within(token string) *caseError {
	e.at = append(path{token}, e.at...)
	return e
}

func (e *caseError) Error() string {
	if e.both {
		return e.at.prefixTo(fmt.Sprintf("the keys %s and %s differ only in case; send one of them", quote(e.key), quote(e.other)))
	}
	return e.at.prefixTo(fmt.Sprintf("the key %s differs only in case from the property %s; spell it that way", quote(e.key), quote(e.other)))
}
