package declare

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	unknown = "unknown"

	maxDepth = 12
	// maxType bounds the size of one type. Without a bound, references could multiply the work exponentially.
	maxType = 4 << 10
)

// parse decodes a schema. It returns nil if the schema is not JSON.
func parse(schema json.RawMessage) (value any) {
	dec := json.NewDecoder(bytes.NewReader(schema))
	dec.UseNumber()
	if dec.Decode(&value) != nil {
		return nil
	}
	return value
}

func object(value any) map[string]any {
	members, _ := value.(map[string]any)
	return members
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

// typeOf returns the type of a whole schema. It returns fallback if the schema says nothing, or its type is too large.
func typeOf(schema any, comments bool, fallback string) string {
	t := translator{root: schema, comments: comments, left: maxType}
	switch written := t.of(schema, 0); {
	case t.left < 0 && comments:
		return typeOf(schema, false, fallback)
	case t.left < 0, written == unknown:
		return fallback
	default:
		return written
	}
}

// A translator turns one schema into a type. Where TypeScript cannot express a constraint, the type allows more.
type translator struct {
	root     any
	comments bool
	left     int      // About how many more bytes the type may take.
	within   []string // The references that are being followed, which reveal a recursive type.
}

func (t *translator) spend(written string) string {
	t.left -= len(written)
	return written
}

func (t *translator) of(value any, depth int) string {
	const perNode = 8 // Each node is charged this many bytes, for punctuation and a primitive's name.
	t.left -= perNode
	schema := object(value)
	if value == false {
		return "never"
	} else if schema == nil || depth > maxDepth || t.left < 0 {
		return unknown
	}
	if ref, ok := schema["$ref"].(string); ok {
		return t.reference(ref, depth)
	}
	if only, ok := schema["const"]; ok {
		return t.spend(literal(only))
	}
	if values := list(schema["enum"]); len(values) > 0 {
		return t.join(values, " | ", func(v any) string { return t.spend(literal(v)) })
	}
	if schema["properties"] == nil && schema["items"] == nil {
		if combined := t.combination(schema, depth); combined != unknown {
			return combined
		}
	}
	return t.join(typeNames(schema), " | ", func(name any) string { return t.named(name, schema, depth) })
}

func typeNames(schema map[string]any) []any {
	switch {
	case len(list(schema["type"])) > 0:
		return list(schema["type"])
	case schema["type"] == nil && schema["properties"] != nil:
		return []any{"object"}
	}
	return []any{schema["type"]}
}

func (t *translator) combination(schema map[string]any, depth int) string {
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if options := list(schema[keyword]); len(options) > 0 {
			return t.join(options, " | ", func(s any) string { return t.of(s, depth+1) })
		}
	}
	if parts := list(schema["allOf"]); len(parts) > 0 {
		return t.join(parts, " & ", func(s any) string { return "(" + t.of(s, depth+1) + ")" })
	}
	return unknown
}

func (t *translator) join(values []any, operator string, each func(any) string) string {
	var types []string
	for _, v := range values {
		t.left -= len(operator)
		if t.left < 0 {
			return unknown
		}
		if written := each(v); !slices.Contains(types, written) {
			types = append(types, written)
		}
	}
	return strings.Join(types, operator)
}

// reference returns the type that a $ref within the same schema points to. Where a type refers to itself, it is unknown.
func (t *translator) reference(ref string, depth int) string {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() || slices.Contains(t.within, ref) {
		return unknown
	}
	target := t.root
	for name := range jsontext.Pointer(pointer).Tokens() {
		target = object(target)[name]
	}
	t.within = append(t.within, ref)
	defer func() { t.within = t.within[:len(t.within)-1] }()
	return t.of(target, depth+1)
}

func (t *translator) named(kind any, schema map[string]any, depth int) string {
	switch name, _ := kind.(string); name {
	case "string", "number", "boolean", "null":
		return name
	case "integer":
		return "number"
	case "object":
		return t.record(schema, depth)
	case "array":
		item := unknown
		if schema["prefixItems"] == nil {
			item = t.of(schema["items"], depth+1)
		}
		if identifier.MatchString(item) {
			return item + "[]"
		}
		return "Array<" + item + ">"
	}
	return unknown
}

// record returns the type of an object schema, with the required properties first.
func (t *translator) record(schema map[string]any, depth int) string {
	properties := object(schema["properties"])
	if len(properties) == 0 {
		if rest := object(schema["additionalProperties"]); rest != nil {
			return "Record<string, " + t.of(rest, depth+1) + ">"
		}
		return "object"
	}
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if t.left < 0 {
			return unknown
		}
		var member string
		if description, ok := object(properties[name])["description"].(string); ok && t.comments {
			member = comment(description, maxPropertyComment, " ")
		}
		member = t.spend(member + propertyKey(name))
		if value := t.of(properties[name], depth+1); slices.Contains(list(schema["required"]), any(name)) {
			required = append(required, member+": "+value)
		} else {
			optional = append(optional, member+"?: "+value)
		}
	}
	return "{ " + strings.Join(append(required, optional...), "; ") + " }"
}
