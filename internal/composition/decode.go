package composition

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/internal/text"
)

// Each section of the file is decoded by a function that takes a value, and is listed in its parent's table of
// fields. Such a function returns no error. It reports faults to the value and carries on with zero values, so
// one pass finds all of a file's faults.

const maxFaults = 25

// A decoder holds what the sections of one file share.
type decoder struct {
	name       string // name is the file's name, as positions show it.
	dir        string
	faults     []Fault
	secretUses []secretUse
}

func (d *decoder) errorf(pos Position, format string, args ...any) {
	if !d.full() {
		d.faults = append(d.faults, Fault{Position: pos, Message: fmt.Sprintf(format, args...)})
	}
}

// full reports whether there are already more faults than anyone will read, so that decoding can stop.
func (d *decoder) full() bool { return len(d.faults) > maxFaults }

// decodeYAML parses data and passes its root to decode. It returns all the faults that either finds, as an
// [*Error]. name is the file's name for positions, and dir the folder that relative paths start from.
func decodeYAML(name, dir string, data []byte, decode func(root value)) error {
	d := &decoder{name: name, dir: dir}
	if root := d.parseYAML(data); root != nil {
		decode(value{node: root, d: d})
	}
	if len(d.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(d.faults, func(a, b Fault) int {
		return cmp.Or(a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	if d.full() {
		d.faults[maxFaults] = Fault{Position: Position{File: d.name}, Message: "too many errors"}
	}
	return &Error{Faults: d.faults}
}

// A value is a YAML node, together with the words by which an error message says where the node is.
type value struct {
	*node
	d     *decoder
	owner string // owner names the entry that holds the node, such as `package "github"`.
	field string // field is the node's path below the owner, such as "limits.memory".
}

func (v value) errorf(format string, args ...any) {
	var where string
	for _, part := range []string{v.owner, v.field} {
		if part != "" {
			where += part + ": "
		}
	}
	v.d.errorf(v.pos, "%s%s", where, fmt.Sprintf(format, args...))
}

// at returns a value for the node n whose errors name the same owner and field as v's.
func (v value) at(n *node) value {
	v.node = n
	return v
}

// withOwner returns v with a new owner, which the errors of v and of its children then name.
func (v value) withOwner(format string, args ...any) value {
	v.owner, v.field = fmt.Sprintf(format, args...), ""
	return v
}

func (v value) child(e entry) value {
	if v.field != "" {
		v.field += "."
	}
	v.field += text.Line(text.Cut(e.key.text, maxQuoted))
	return v.at(e.value)
}

func (v value) lookup(key string) (value, bool) {
	for _, e := range v.entries {
		if e.key.text == key {
			return v.child(e), true
		}
	}
	return value{}, false
}

// without returns the mapping v without the keys that begin with prefix.
func (v value) without(prefix string) value {
	n := *v.node
	n.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return strings.HasPrefix(e.key.text, prefix) })
	return v.at(&n)
}

// is reports whether v is of the given kind, and records a fault if it is of another. An empty value is no fault
// where a list or mapping is wanted, since that is what remains when all its lines are commented out.
func (v value) is(kind nodeKind) bool {
	if v.kind != kind && (v.kind != nullNode || kind == scalarNode) {
		v.errorf("expected %s, found %s", kind, v.kind)
	}
	return v.kind == kind
}

// each calls visit for every entry of a mapping whose keys the user chooses, such as the secrets.
func (v value) each(visit func(key, item value)) {
	if !v.is(mappingNode) {
		return
	}
	for _, e := range v.entries {
		if v.d.full() {
			return
		}
		visit(v.at(e.key), v.child(e))
	}
}

// fields maps each key that a mapping may have to the function that decodes its value.
type fields map[string]func(value)

func (v value) fields(known fields, required ...string) {
	if v.kind == scalarNode && len(required) > 0 {
		v.errorf("expected a mapping, such as {%s: %s}", required[0], quote(v.text))
		return
	}
	var misspelt []string
	v.each(func(key, item value) {
		if decode, ok := known[key.text]; ok {
			decode(item)
			return
		}
		names := slices.Sorted(maps.Keys(known))
		if meant, ok := suggest.Closest(key.text, names); ok {
			misspelt = append(misspelt, meant)
			key.errorf("unknown field %s (did you mean %q?)", quote(key.text), meant)
		} else {
			key.errorf("unknown field %s; the fields here are %s", quote(key.text), strings.Join(names, ", "))
		}
	})
	for _, name := range required {
		if _, ok := v.lookup(name); !ok && v.kind != listNode && !slices.Contains(misspelt, name) {
			v.errorf("missing field %q", name)
		}
	}
}

func listOf[T any](v value, decode func(value) T) []T {
	if v.kind == scalarNode {
		v.errorf("expected a list, such as [%s]", quote(v.text))
		return nil
	}
	if !v.is(listNode) {
		return nil
	}
	var list []T
	for _, item := range v.items {
		if v.d.full() {
			break
		}
		list = append(list, decode(v.at(item)))
	}
	return list
}

// str returns the text of any scalar as it is written, so that the user may write 2 where "2" is meant.
func (v value) str() (string, bool) {
	if !v.is(scalarNode) {
		return "", false
	}
	return v.text, true
}

func (v value) nonEmpty() string {
	s, ok := v.str()
	if ok && s == "" {
		v.errorf("must not be empty")
	}
	return s
}

func (v value) matching(pattern *regexp.Regexp, want string) string {
	s, ok := v.str()
	if ok && !pattern.MatchString(s) {
		v.errorf("%s is not %s", quote(s), want)
	}
	return s
}

func (v value) oneOf(choices ...string) string {
	s, ok := v.str()
	if ok && !slices.Contains(choices, s) {
		v.errorf("%s is not one of %s%s", quote(s), strings.Join(choices, ", "), suggest.Hint(s, choices))
	}
	return s
}

func (v value) boolean() bool {
	s, ok := v.str()
	if ok && !strings.EqualFold(s, "true") && !strings.EqualFold(s, "false") {
		v.errorf("%s is not true or false", quote(s))
	}
	return strings.EqualFold(s, "true")
}

const maxQuoted = 120

// quote shortens and escapes a user's text, so that it is safe to put in a message.
func quote(s string) string {
	if len(s) > maxQuoted {
		s = text.Cut(s, maxQuoted) + "…"
	}
	return strconv.Quote(s)
}
