package api

// This file rewrites a JSON Schema of any draft as one of draft 2020-12 that model APIs accept. The result only guides
// the model, so it may admit more than the original, against which the host checks the arguments.

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

var anything = json.RawMessage("{}")

// A converter rewrites one schema's document.
type converter struct {
	definitions
	// described counts the rules that have been moved to a description so far.
	described int
}

// convert returns the root of raw in draft 2020-12. It reports false if the result would be over maxSchema bytes.
func convert(raw json.RawMessage) (root object, ok bool) {
	c := converter{definitions: newDefinitions(raw)}
	root = c.keywords(place{raw, raw})
	size := len(root.json())
	var defs object
	// Converting one definition may add others to the list.
	for i := 0; i < len(c.targets) && size <= maxSchema; i++ {
		target := c.targets[i]
		defs = append(defs, member{target.name, c.schema(target.place)})
		size += len(defs[i].value)
	}
	if len(defs) > 0 {
		root.set("$defs", defs.json())
	}
	return root, size <= maxSchema
}

// schema converts a subschema. The schema true becomes {}, which more servers can read.
func (c *converter) schema(at place) json.RawMessage {
	if kind(at.schema) == 'f' {
		return at.schema
	}
	out := c.keywords(at)
	if decode[bool](parseObject(at.schema).get("nullable")) {
		out = admitNull(out)
	}
	return out.json()
}

// keywords converts the keywords of a subschema. Those that some API would refuse move to its description.
func (c *converter) keywords(at place) object {
	in := parseObject(at.schema)
	at = at.enter(in)
	modernize(&in)
	var out, moved object
	for _, m := range in {
		before := c.described
		value := c.keyword(m.name, place{m.value, at.resource})
		// A rule that is missing under "not" would make the schema refuse good values.
		if hasOddPattern(m) || m.name == "not" && c.described > before {
			moved = append(moved, m)
		} else if value != nil {
			out = append(out, member{m.name, value})
		}
	}
	if moved.get("patternProperties") != nil {
		moved = append(moved, out.take("additionalProperties", "unevaluatedProperties")...)
	}
	if len(moved) > 0 {
		c.described++
		describe(&out, "It must also match this JSON Schema: "+string(encode(moved.json())))
	}
	requireItems(&out)
	return out
}

// keyword returns the value of a keyword in draft 2020-12, or nil to leave the keyword out. An older draft ignores the
// newer keywords, so even a valid schema may give them values that are not.
func (c *converter) keyword(name string, at place) json.RawMessage {
	value := at.schema
	switch name {
	case "$ref":
		return c.refer(decode[string](value), at.resource)
	case "additionalProperties", "unevaluatedProperties", "unevaluatedItems":
		if kind(value) == 't' {
			return value
		}
		return c.schema(at)
	case "items", "contains", "propertyNames", "not", "if", "then", "else", "contentSchema":
		return c.schema(at)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		var list []json.RawMessage
		for _, sub := range decode[[]json.RawMessage](value) {
			list = append(list, c.schema(place{sub, at.resource}))
		}
		return validIf(len(list) > 0, encode(list))
	case "properties", "patternProperties", "dependentSchemas":
		subs := parseObject(value)
		for i, sub := range subs {
			subs[i].value = c.schema(place{sub.value, at.resource})
		}
		return subs.json()
	}
	return plainKeyword(name, value)
}

var typeNames = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// plainKeyword is like [converter.keyword] for a keyword that holds no subschema.
func plainKeyword(name string, value json.RawMessage) json.RawMessage {
	switch name {
	case "const", "default":
		return value
	case "title", "description", "format", "pattern", "$comment", "contentEncoding", "contentMediaType":
		return validIf(kind(value) == '"', value)
	case "uniqueItems", "readOnly", "writeOnly", "deprecated":
		return validIf(kind(value) == 't' || kind(value) == 'f', value)
	case "enum", "examples":
		return validIf(kind(value) == '[', value)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return validIf(kind(value) == '0', value)
	case "multipleOf":
		return validIf(decode[float64](value) > 0, value)
	case "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties":
		n := decode[float64](value)
		return validIf(kind(value) == '0' && n >= 0 && n == math.Trunc(n), value)
	case "type":
		types := typesIn(value)
		if kind(value) == '[' {
			value = encode(types)
		}
		return validIf(len(types) > 0, value)
	case "required":
		return validIf(kind(value) == '[', encode(distinct(decode[[]string](value))))
	case "dependentRequired":
		lists := parseObject(value)
		for i, list := range lists {
			lists[i].value = encode(distinct(decode[[]string](list.value)))
		}
		return lists.json()
	case "id", "nullable", "definitions", "dependencies", "additionalItems":
		return nil
	}
	// An unknown keyword may tell the model something. But one with an object in it may hold schemas of its own.
	return validIf(!strings.HasPrefix(name, "$") && !bytes.Contains(value, []byte("{")), value)
}

func validIf(valid bool, value json.RawMessage) json.RawMessage {
	if !valid {
		return nil
	}
	return value
}

// typesIn returns the known types that the value of a "type" keyword names.
func typesIn(value json.RawMessage) []string {
	types := append(decode[[]string](value), decode[string](value))
	return slices.DeleteFunc(distinct(types), func(t string) bool { return !slices.Contains(typeNames, t) })
}

// distinct returns names without repeats. The result is not nil, so that it is encoded as a list.
func distinct(names []string) []string {
	out, seen := []string{}, map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			out, seen[name] = append(out, name), true
		}
	}
	return out
}

// modernize replaces the keywords of older drafts with those that say the same in draft 2020-12.
func modernize(s *object) {
	if items := s.get("items"); kind(items) == '[' {
		s.take("items")
		s.set("prefixItems", items)
		if rest := s.get("additionalItems"); rest != nil {
			s.set("items", rest)
		}
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if decode[bool](s.get(bound[0])) && s.get(bound[1]) != nil {
			s.set(bound[0], s.take(bound[1])[0].value)
		}
	}
	for _, name := range []string{"$dynamicRef", "$recursiveRef"} {
		if ref := s.get(name); ref != nil && s.get("$ref") == nil {
			s.set("$ref", ref)
		}
	}
	splitDependencies(s)
	liftRequired(s)
}

func splitDependencies(s *object) {
	var names, schemas object
	for _, d := range parseObject(s.get("dependencies")) {
		if kind(d.value) == '[' {
			names = append(names, d)
		} else {
			schemas = append(schemas, d)
		}
	}
	if len(names) > 0 {
		s.set("dependentRequired", names.json())
	}
	if len(schemas) > 0 {
		s.set("dependentSchemas", schemas.json())
	}
}

// liftRequired adds the properties that say "required": true, as in draft 3, to the list of required ones.
func liftRequired(s *object) {
	var lifted []string
	for _, p := range parseObject(s.get("properties")) {
		if kind(parseObject(p.value).get("required")) == 't' {
			lifted = append(lifted, p.name)
		}
	}
	if len(lifted) > 0 {
		s.set("required", encode(append(decode[[]string](s.get("required")), lifted...)))
	}
}

// admitNull returns s widened to accept null, which is what OpenAPI's "nullable" means.
func admitNull(s object) object {
	types := typesIn(s.get("type"))
	if len(types) == 0 {
		branches := []json.RawMessage{nil, json.RawMessage(`{"type":"null"}`)}
		outer := s.take("description")
		branches[0] = s.json()
		return append(outer, member{"anyOf", encode(branches)})
	}
	s.set("type", encode(distinct(append(types, "null"))))
	values := decode[[]json.RawMessage](s.get("enum"))
	if values != nil && !slices.ContainsFunc(values, func(v json.RawMessage) bool { return kind(v) == 'n' }) {
		s.set("enum", encode(append(values, json.RawMessage("null"))))
	}
	return s
}

// requireItems gives an array the schema for its items that OpenAI demands, which must be an object.
func requireItems(s *object) {
	closed := kind(s.get("items")) == 'f'
	if closed && s.get("maxItems") == nil {
		s.set("maxItems", encode(len(decode[[]json.RawMessage](s.get("prefixItems")))))
	}
	if closed || s.get("items") == nil && slices.Contains(typesIn(s.get("type")), "array") {
		s.set("items", anything)
	}
}

// unevenSyntax matches what Go's engine reads and some other engines do not: flags, named groups, Unicode and POSIX
// classes, quoting, and Go's anchors.
var unevenSyntax = regexp.MustCompile(`\(\?[^:]|\\[pPQAzC]|\\x\{|\[:\w+:\]`)

// hasOddPattern reports whether a keyword has a regular expression that some server's engine cannot compile, such as
// one with a lookahead or a back reference.
func hasOddPattern(keyword member) bool {
	odd := func(pattern string) bool {
		_, err := syntax.Parse(pattern, syntax.Perl)
		return err != nil || unevenSyntax.MatchString(pattern)
	}
	switch keyword.name {
	case "pattern":
		return odd(decode[string](keyword.value))
	case "patternProperties":
		return slices.ContainsFunc(parseObject(keyword.value), func(m member) bool { return odd(m.name) })
	}
	return false
}

// describe adds a sentence to the description of s.
func describe(s *object, sentence string) {
	s.set("description", encode(paragraphs(decode[string](s.get("description")), sentence)))
}

func paragraphs(first, second string) string { return strings.TrimSpace(first + "\n\n" + second) }
