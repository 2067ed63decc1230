package api

// This file fits the root of a tool's schema, for which model APIs have rules of their own.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// maxSchema bounds the bytes of one tool's schema as it is sent. A larger one would fill half of a usual context window.
const maxSchema = 256 << 10

var (
	// rootKeywords are the keywords that model APIs refuse at the root of a tool's schema.
	rootKeywords = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}
	// namingKeywords are the other keywords that may speak of the names of properties.
	namingKeywords = []string{"dependentRequired", "dependentSchemas", "if", "then", "else", "propertyNames", "patternProperties"}
)

// A fittedTool is a tool in the form that an API is given.
type fittedTool struct {
	sdk.Tool
	// aliases holds the name that the model is shown for each property whose own name the API would refuse.
	aliases map[string]string
	// plain says that the schema gives only the names and the types of the arguments.
	plain bool
}

// fitTool returns t with a schema that model APIs accept: an object with properties, in draft 2020-12, and with no
// anyOf, $ref or the like at its root. The properties of such branches are merged into the root, and the keywords
// themselves move to the description. If rename is set, properties with unusual names get aliases. If plain is set, or
// the schema is too large, the tool gets the plainest schema that still names its arguments.
func fitTool(t sdk.Tool, rename, plain bool) fittedTool {
	root, small := convert(t.InputSchema)
	f := fittedTool{Tool: t, plain: plain || !small}
	moved := flatten(&root)
	if rename || f.plain {
		f.aliases = renameProperties(&root)
	}
	if len(f.aliases) > 0 {
		moved = append(moved, root.take(namingKeywords...)...)
	}
	if f.plain {
		moved, root = append(root, moved...), plainSchema(root)
	}
	if len(moved) > 0 && small {
		f.Description = paragraphs(t.Description, "The arguments must also match this JSON Schema: "+string(encode(moved.json())))
	}
	f.InputSchema = root.json()
	return f
}

// CheckTool returns an error if a model cannot be given t with its schema.
func CheckTool(t sdk.Tool) error {
	if _, small := convert(t.InputSchema); !small {
		return fmt.Errorf("its schema is over %d KiB, so the model is shown only the names and types of its arguments", maxSchema>>10)
	}
	return nil
}

// flatten makes root an object with the properties of all its branches. It removes the rootKeywords and returns them.
func flatten(root *object) (moved object) {
	u := union{defs: parseObject(root.get("$defs")), followed: map[string]bool{}, choices: map[string][]json.RawMessage{}}
	u.add(*root, true)
	properties := make(object, len(u.names))
	for i, name := range u.names {
		properties[i] = member{name, u.choices[name][0]}
		if len(u.choices[name]) > 1 {
			properties[i].value = object{{"anyOf", encode(u.choices[name])}}.json()
		}
	}
	root.set("type", encode("object"))
	root.set("properties", properties.json())
	if len(u.required) > 0 {
		root.set("required", encode(distinct(u.required)))
	}
	return root.take(rootKeywords...)
}

// A union gathers the properties from all of a converted schema's allOf, anyOf, oneOf and $ref branches.
type union struct {
	defs     object
	followed map[string]bool
	// names holds the properties' names in the order in which they were met, and choices holds their schemas.
	names    []string
	choices  map[string][]json.RawMessage
	required []string
}

// add gathers the properties of a branch and of the branches within it. binding says that all arguments must
// match this branch, so the properties that it requires are required overall.
func (u *union) add(branch object, binding bool) {
	for _, p := range parseObject(branch.get("properties")) {
		if u.choices[p.name] == nil {
			u.names = append(u.names, p.name)
		}
		if !slices.ContainsFunc(u.choices[p.name], func(seen json.RawMessage) bool { return bytes.Equal(seen, p.value) }) {
			u.choices[p.name] = append(u.choices[p.name], p.value)
		}
	}
	if binding {
		u.required = append(u.required, decode[[]string](branch.get("required"))...)
	}
	if name, ok := strings.CutPrefix(decode[string](branch.get("$ref")), "#/$defs/"); ok && !u.followed[name] {
		u.followed[name] = true
		u.add(parseObject(u.defs.get(name)), binding)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, b := range children(branch.get(keyword)) {
			u.add(parseObject(b.value), binding && keyword == "allOf")
		}
	}
}

const maxPropertyName = 64

var oddCharacter = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

func isPlainName(name string) bool {
	return name != "" && len(name) <= maxPropertyName && !oddCharacter.MatchString(name)
}

// alias returns a plain name that is as like name as it can be, and adds it to taken. taken holds names in lower case,
// because the host refuses keys that differ only in case.
func alias(name string, taken map[string]bool) string {
	plain := oddCharacter.ReplaceAllString(name, "_")
	for salted := name; !isPlainName(plain) || taken[strings.ToLower(plain)]; {
		salted += "?"
		plain = Word(salted, maxPropertyName)
	}
	taken[strings.ToLower(plain)] = true
	return plain
}

// renameProperties gives an alias to each property of root that has no plain name, and returns the aliases.
func renameProperties(root *object) map[string]string {
	properties, required := parseObject(root.get("properties")), decode[[]string](root.get("required"))
	aliases, taken := map[string]string{}, map[string]bool{}
	for _, p := range properties {
		taken[strings.ToLower(p.name)] = true
	}
	for _, name := range required {
		taken[strings.ToLower(name)] = true
	}
	for i, p := range properties {
		if isPlainName(p.name) {
			continue
		}
		aliases[p.name] = alias(p.name, taken)
		schema := parseObject(p.value)
		describe(&schema, "This is the argument "+string(encode(p.name))+".")
		properties[i] = member{aliases[p.name], schema.json()}
	}
	root.set("properties", properties.json())
	for i, name := range required {
		if aliases[name] != "" {
			required[i] = aliases[name]
		}
	}
	if len(required) > 0 {
		root.set("required", encode(required))
	}
	return aliases
}

// plainSchema returns a schema with only the names and the types of root's properties.
func plainSchema(root object) object {
	properties := parseObject(root.get("properties"))
	for i, p := range properties {
		var plain object
		types := slices.DeleteFunc(typesIn(parseObject(p.value).get("type")), func(t string) bool { return t == "null" })
		if len(types) == 1 {
			plain.set("type", encode(types[0]))
		}
		requireItems(&plain)
		properties[i].value = plain.json()
	}
	return object{{"type", encode("object")}, {"properties", properties.json()}}
}

// renamed returns arguments with each key that is in names replaced by its value there. Arguments that have no such
// key, or are not an object, are returned as they were written.
func renamed(arguments json.RawMessage, names map[string]string) json.RawMessage {
	if len(names) == 0 {
		return arguments
	}
	members, changed := parseObject(arguments), false
	for i, m := range members {
		if name, ok := names[m.name]; ok {
			members[i].name, changed = name, true
		}
	}
	if !changed {
		return arguments
	}
	return members.json()
}
