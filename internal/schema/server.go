package schema

import (
	"encoding/json"
	"slices"
	"sync"
)

// CompileForServer is like [Compile] for the schema of an MCP server's tool, which it reads as the server is likely to
// mean it. It honours OpenAPI's "nullable", and accepts a value whose patterns match in any usual dialect (dialect.go).
// A schema that guards something, such as a policy rule's, must use Compile.
func CompileForServer(raw json.RawMessage) (*Schema, error) { return compileCached(raw, anyDialect) }

func compileForServer(doc Value) (*Schema, error) {
	admitNulls(doc.tree)
	s, err := compile(doc.tree, anyDialect)
	if err != nil || !s.hasPatterns {
		return s, err
	}
	text := string(doc.raw) // The text takes far less memory than the tree, and most schemas never need it again.
	s.secondReading = sync.OnceValues(func() (*Schema, error) {
		doc, err := Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		admitNulls(doc.tree)
		return compile(doc.tree, everyDialect)
	})
	return s, nil
}

// admitNulls rewrites each subschema that has "nullable": true, in place, so that it accepts null.
func admitNulls(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, sub := range schema {
			admitNulls(sub)
		}
	case map[string]any:
		for keyword, value := range schema {
			switch keyword {
			case "const", "enum", "default", "examples": // These hold values, and not schemas.
			case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
				byName, _ := value.(map[string]any)
				for _, sub := range byName {
					admitNulls(sub)
				}
			default:
				admitNulls(value)
			}
		}
		if schema["nullable"] == true {
			admitNull(schema)
		}
	}
}

// admitNull widens each keyword of schema that could refuse null. Subschemas stay where they are if they can, since
// a reference may point at them.
func admitNull(schema map[string]any) {
	include := func(keyword string, value any) {
		if list, ok := schema[keyword].([]any); ok && !slices.Contains(list, value) {
			schema[keyword] = append(list, value)
		}
	}
	if name, ok := schema["type"].(string); ok {
		schema["type"] = []any{name}
	}
	include("type", "null")
	include("enum", nil)

	null, others := map[string]any{"type": "null"}, map[string]any{}
	for _, keyword := range []string{"$ref", "allOf", "oneOf", "not", "const"} {
		if value, ok := schema[keyword]; ok {
			others[keyword] = value
			delete(schema, keyword)
		}
	}
	alternatives, hasAnyOf := schema["anyOf"].([]any)
	switch {
	case len(others) > 0 && hasAnyOf:
		others["anyOf"] = alternatives
		fallthrough
	case len(others) > 0:
		schema["anyOf"] = []any{others, null}
	case hasAnyOf:
		schema["anyOf"] = append(alternatives, null)
	}
}
