package adapt

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// An object is a schema whose keywords keep their bytes, and so their numbers and their order.
type object map[string]json.RawMessage

// The APIs refuse these at the root of a tool's schema.
var rootKeywords = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}

// Tool returns a tool's description and input schema as the APIs take them: an object with properties, and
// no choice at its root. Such a choice gives its properties to the root and moves to the description.
// The host still checks the arguments against the tool's own schema.
func Tool(t sdk.Tool) (description string, schema json.RawMessage) {
	root := decode[object](t.InputSchema)
	moved := object{}
	for _, keyword := range rootKeywords {
		if value, ok := root[keyword]; ok {
			moved[keyword] = value
		}
	}
	if len(moved) == 0 && string(root["type"]) == `"object"` && root["properties"] != nil {
		return t.Description, t.InputSchema
	}

	u := union{root: root, followed: map[string]bool{}, properties: map[string][]json.RawMessage{}}
	u.add(root, true)
	properties := object{}
	for name, choices := range u.properties {
		if properties[name] = choices[0]; len(choices) > 1 {
			properties[name] = encode(object{"anyOf": encode(choices)})
		}
	}
	flat := object{}
	maps.Copy(flat, root)
	maps.DeleteFunc(flat, func(keyword string, _ json.RawMessage) bool { return moved[keyword] != nil })
	flat["type"], flat["properties"] = encode("object"), encode(properties)
	if len(u.required) > 0 {
		slices.Sort(u.required)
		flat["required"] = encode(slices.Compact(u.required))
	}
	if description = t.Description; len(moved) > 0 {
		description = strings.TrimSpace(description + "\n\nThe arguments must also match this JSON Schema: " + string(encode(moved)))
	}
	return description, encode(flat)
}

// A union gathers the properties of a schema's branches.
type union struct {
	root       object
	followed   map[string]bool
	properties map[string][]json.RawMessage
	required   []string
}

// add takes in a branch, which all arguments must match if it is binding.
func (u *union) add(branch object, binding bool) {
	for name, schema := range decode[object](branch["properties"]) {
		schema = encode(schema)
		if !slices.ContainsFunc(u.properties[name], func(seen json.RawMessage) bool { return bytes.Equal(seen, schema) }) {
			u.properties[name] = append(u.properties[name], schema)
		}
	}
	if binding {
		u.required = append(u.required, decode[[]string](branch["required"])...)
	}
	if path, local := strings.CutPrefix(decode[string](branch["$ref"]), "#/"); local && !u.followed[path] {
		u.followed[path] = true
		target := u.root
		for name := range strings.SplitSeq(path, "/") {
			target = decode[object](target[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)])
		}
		u.add(target, binding)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, b := range decode[[]object](branch[keyword]) {
			u.add(b, binding && keyword == "allOf")
		}
	}
}

// decode returns as much of raw as is a T. A keyword that is absent, or a schema that is a boolean, adds nothing.
func decode[T any](raw json.RawMessage) (v T) {
	_ = json.Unmarshal(raw, &v)
	return v
}

func encode(v any) json.RawMessage {
	raw, _ := json.Marshal(v) // v is made of strings and of JSON that has been parsed
	return raw
}
