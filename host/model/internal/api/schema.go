package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// An object is a JSON Schema whose keywords' values are kept as raw JSON, so that their numbers and their
// order of members do not change.
type object map[string]json.RawMessage

// rootKeywords are the keywords that model APIs refuse at the root of a tool's schema.
var rootKeywords = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}

// Tool returns a tool's description and input schema in the form that model APIs accept: an object with
// properties, and no anyOf, $ref or the like at its root. The properties of such branches are merged into the
// root, and the keywords themselves move to the description. The host still checks arguments against the
// tool's own schema.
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
		properties[name] = choices[0]
		if len(choices) > 1 {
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
	description = t.Description
	if len(moved) > 0 {
		description = strings.TrimSpace(description + "\n\nThe arguments must also match this JSON Schema: " + string(encode(moved)))
	}
	return description, encode(flat)
}

// A union gathers the properties from all of a schema's allOf, anyOf, oneOf and $ref branches.
type union struct {
	root       object
	followed   map[string]bool
	properties map[string][]json.RawMessage
	required   []string
}

// add gathers the properties of a branch and of the branches within it. binding says that all arguments must
// match this branch, so the properties that it requires are required overall.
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

// decode returns as much of raw as can be read as a T. Errors are ignored, because an absent keyword or a
// boolean schema simply has no properties to add.
func decode[T any](raw json.RawMessage) (v T) {
	_ = json.Unmarshal(raw, &v)
	return v
}

func encode(v any) json.RawMessage {
	raw, _ := json.Marshal(v) // Marshal cannot fail, since v holds only strings and JSON that has been parsed.
	return raw
}
