package review

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is a decoded JSON value. Nil stands for one that is absent.
type value interface {
	// write spells the value out on one line, and gives up as soon as b holds more than limit bytes.
	write(b *strings.Builder, limit int)
}

type (
	object  map[key]value
	array   []value
	str     string
	literal string // A literal is a number, true, false or null, as the document spells it.
)

// A key names a part of an object or of an array.
type key struct {
	kind keyKind
	name string
}

// A keyKind says what a key names. Parts are listed in the order of their kinds.
type keyKind int

const (
	fieldKey keyKind = iota
	indexKey
	promiseKey // A promise is a tool's flag that is false when it is absent.
	argumentKey
	toolKey
	promptKey
)

var (
	keyNouns  = map[keyKind]string{argumentKey: "argument ", toolKey: "tool ", promptKey: "prompt "}
	plainName = regexp.MustCompile(`^[\w$][\w$-]*$`)
)

func (k key) String() string {
	switch {
	case k.kind == indexKey:
		return "[" + k.name + "]"
	case plainName.MatchString(k.name):
		return keyNouns[k.kind] + k.name
	}
	return keyNouns[k.kind] + quote(k.name)
}

// isPath reports whether the key can be a step in a path such as items.enum[2].
func (k key) isPath() bool { return k.kind == fieldKey || k.kind == indexKey }

func (k key) step() string {
	if k.kind == indexKey {
		return k.String()
	}
	return "." + k.String()
}

func index(i int) key { return key{indexKey, strconv.Itoa(i)} }

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
}

// decode reads a JSON document. Anything else is taken for one long string, so that it is still shown.
func decode(document []byte) value {
	if len(document) == 0 {
		return nil
	}
	v, err := read(jsontext.NewDecoder(bytes.NewBuffer(document)))
	if err != nil {
		return str(document)
	}
	return v
}

func read(dec *jsontext.Decoder) (value, error) {
	token, err := dec.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case token.Kind() == '"':
		return str(token.String()), nil
	case token.Kind() == '{':
		parts, err := readUntil(dec, '}')
		members := make(object, len(parts)/2)
		for pair := range slices.Chunk(parts, 2) { // The decoder has checked that names and values alternate.
			members[key{name: string(pair[0].(str))}] = pair[1]
		}
		return members, err
	case token.Kind() == '[':
		return readUntil(dec, ']')
	}
	return literal(token.String()), nil
}

func readUntil(dec *jsontext.Decoder, end jsontext.Kind) (parts array, _ error) {
	for dec.PeekKind() != end {
		part, err := read(dec)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	return parts, nil
}

// partsOf yields the members of an object or the elements of an array, in the order in which they are shown.
func partsOf(v value) iter.Seq2[key, value] {
	return func(yield func(key, value) bool) {
		members, _ := v.(object)
		for _, k := range slices.SortedFunc(maps.Keys(members), compareKeys) {
			if !yield(k, members[k]) {
				return
			}
		}
		elements, _ := v.(array)
		for i, element := range elements {
			if !yield(index(i), element) {
				return
			}
		}
	}
}

// inline spells a value out on one line, and reports whether it fits. A literal always does, since it cannot be broken.
func inline(v value) (string, bool) {
	if v == nil {
		return "", false
	}
	var b strings.Builder
	v.write(&b, lineWidth)
	_, isLiteral := v.(literal)
	return b.String(), isLiteral || b.Len() <= lineWidth
}

func (l literal) write(b *strings.Builder, _ int) { b.WriteString(string(l)) }

func (s str) write(b *strings.Builder, limit int) {
	if len(s) > limit {
		b.WriteString(string(s[:limit+1])) // This only takes b past the limit, and is never shown.
		return
	}
	b.WriteString(quote(string(s)))
}

func (o object) write(b *strings.Builder, limit int) { writeParts(b, limit, "{", o, "}") }
func (a array) write(b *strings.Builder, limit int)  { writeParts(b, limit, "[", a, "]") }

func writeParts(b *strings.Builder, limit int, begin string, v value, end string) {
	b.WriteString(begin)
	separator := ""
	for k, part := range partsOf(v) {
		if b.Len() > limit {
			return
		}
		b.WriteString(separator)
		if k.kind != indexKey {
			b.WriteString(k.String() + ": ")
		}
		part.write(b, limit)
		separator = ", "
	}
	b.WriteString(end)
}
