package fakeapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/frockhost/frockhost/sdk"
)

// newCompiler returns a compiler that loads no other document, and takes patterns that Go cannot run.
func newCompiler() *jsonschema.Compiler {
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if re, err := regexp.Compile(pattern); err == nil {
			return re, nil
		}
		return regexp.Compile("")
	})
	return c
}

var draft2020 = sync.OnceValue(func() *jsonschema.Schema {
	return newCompiler().MustCompile("https://json-schema.org/draft/2020-12/schema")
})

// A schemaReport says which of the APIs' rules a tool's schema breaks.
type schemaReport struct {
	invalid      bool // invalid says that the schema is not one of draft 2020-12.
	notObject    bool
	noProperties bool
	badProperty  bool
	noItems      bool
	lookaround   bool
	rootKeywords []string
}

var (
	propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	lookaround   = regexp.MustCompile(`\(\?<?[=!]`)
	// reports maps a schema's text to its report, since a conversation sends its tools again at every step.
	reports sync.Map
)

func inspect(raw json.RawMessage) *schemaReport {
	if r, ok := reports.Load(string(raw)); ok {
		return r.(*schemaReport)
	}
	doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(raw)) // A missing schema is reported as no object.
	root, _ := doc.(map[string]any)
	properties, ok := root["properties"].(map[string]any)
	r := &schemaReport{invalid: draft2020().Validate(doc) != nil, notObject: root["type"] != "object", noProperties: !ok}
	for name := range properties {
		r.badProperty = r.badProperty || !propertyName.MatchString(name)
	}
	r.rootKeywords = slices.Collect(maps.Keys(root))
	r.walk(doc)
	reports.Store(string(raw), r)
	return r
}

// walk inspects a schema, or an array of schemas, and all the schemas within it.
func (r *schemaReport) walk(doc any) {
	list, _ := doc.([]any)
	for _, element := range list {
		r.walk(element)
	}
	schema, _ := doc.(map[string]any)
	types, _ := schema["type"].([]any)
	pattern, _ := schema["pattern"].(string)
	r.noItems = r.noItems || schema["items"] == nil && (schema["type"] == "array" || slices.Contains(types, "array"))
	r.lookaround = r.lookaround || lookaround.MatchString(pattern)
	for keyword, value := range schema {
		switch keyword {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			members, _ := value.(map[string]any)
			r.walk(slices.Collect(maps.Values(members)))
		case "items", "prefixItems", "contains", "additionalProperties", "propertyNames", "unevaluatedItems",
			"unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			r.walk(value)
		}
	}
}

func (r *schemaReport) rootHas(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(k string) bool { return slices.Contains(r.rootKeywords, k) })
}

func (j *judgement) offers(name string) bool {
	return slices.ContainsFunc(j.seen.Tools, func(t sdk.Tool) bool { return t.Name == name })
}

// anthropicTool judges the next tool of a request to the Messages API.
func (j *judgement) anthropicTool(t sdk.Tool) *Error {
	path := fmt.Sprintf("tools.%d.custom", len(j.seen.Tools))
	switch r := inspect(t.InputSchema); {
	case !word.MatchString(t.Name):
		return invalid("%s.name: String should match pattern '%s'", path, word)
	case j.offers(t.Name):
		return invalid("tools: Tool names must be unique.")
	case r.notObject:
		return invalid("%s.input_schema.type: Input should be 'object'", path)
	case r.rootHas("oneOf", "allOf", "anyOf"):
		return invalid("%s.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", path)
	case r.badProperty:
		return invalid("%s.input_schema.properties: Property keys should match pattern '%s'", path, propertyName)
	case r.invalid:
		return invalid("%s.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12", path)
	}
	j.seen.Tools = append(j.seen.Tools, t)
	return nil
}

// openAITools judges the tools of a request to either of OpenAI's APIs.
func (j *judgement) openAITools(tools []sdk.Tool) *Error {
	if len(tools) > 128 {
		return invalid("Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length %d instead.",
			len(tools)).at("tools", "array_above_max_length")
	}
	for i, t := range tools {
		path := fmt.Sprintf("tools[%d]", i)
		if j.api == Chat {
			path += ".function"
		}
		r := inspect(t.InputSchema)
		switch fault := r.openAIFault(); {
		case !word.MatchString(t.Name):
			return badOpenAIName(path + ".name")
		case fault != "":
			return invalid("Invalid schema for function '%s': %s.", t.Name, fault).at(path+".parameters", "invalid_function_parameters")
		case r.lookaround:
			return invalid("Invalid JSON schema: regex lookaround is not supported.").at(path+".parameters", "invalid_json_schema")
		}
	}
	j.seen.Tools = tools
	return nil
}

func (r *schemaReport) openAIFault() string {
	switch {
	case r.notObject:
		return `schema must be a JSON Schema of 'type: "object"'`
	case r.rootHas("oneOf", "anyOf", "allOf", "enum", "not"):
		return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
	case r.noProperties:
		return "In context=(), object schema missing properties"
	case r.invalid:
		return "a keyword's value is not valid under any of the given schemas"
	case r.noItems:
		return "array schema missing items"
	}
	return ""
}

func badOpenAIName(path string) *Error {
	return invalid("Invalid '%s': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.", path).at(path, "invalid_value")
}

// matches reports whether a call's arguments are JSON that a schema accepts.
func matches(schema json.RawMessage, arguments string) bool {
	var doc, value any
	c := newCompiler()
	if json.Unmarshal(schema, &doc) != nil || json.Unmarshal([]byte(arguments), &value) != nil || c.AddResource("urn:tool", doc) != nil {
		return false
	}
	compiled, err := c.Compile("urn:tool")
	return err == nil && compiled.Validate(value) == nil
}
