package sdk

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// inference corrects the types that encoding/json does not encode as their kind suggests.
var inference = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[json.Number]():     {Type: "number"},
	reflect.TypeFor[json.RawMessage](): {Types: []string{"null", "object", "array", "string", "number", "boolean"}},
	reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}, ContentEncoding: "base64"},
}}

func inputSchema(t reflect.Type) (json.RawMessage, error) {
	t = pointee(t)
	if t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Interface {
		return json.RawMessage(`{"type":"object"}`), nil
	}
	s, err := jsonschema.ForType(t, inference)
	if err != nil {
		return nil, err
	}
	if s.Type != "object" {
		return nil, fmt.Errorf("arguments are a JSON object, and %v is not a struct or a map", t)
	}
	return json.Marshal(s)
}

// outputSchema returns nil for the types that promise nothing about their content.
func outputSchema(t reflect.Type) (json.RawMessage, error) {
	t = pointee(t)
	switch t {
	case reflect.TypeFor[string](), reflect.TypeFor[Result](), reflect.TypeFor[json.RawMessage]():
		return nil, nil
	}
	if t.Kind() == reflect.Interface {
		return nil, nil
	}
	s, err := jsonschema.ForType(t, inference)
	if err != nil {
		return nil, err
	}
	allowNilMaps(s)
	return json.Marshal(s)
}

// allowNilMaps lets the maps below s be null, which is how a nil one is encoded.
func allowNilMaps(s *jsonschema.Schema) {
	children := []*jsonschema.Schema{s.Items, s.AdditionalProperties}
	for _, property := range s.Properties {
		children = append(children, property)
	}
	for _, c := range children {
		if c == nil {
			continue
		}
		// A struct's additionalProperties is the schema that nothing meets, {"not": {}}.
		if c.Type == "object" && c.AdditionalProperties != nil && c.AdditionalProperties.Not == nil {
			c.Type, c.Types = "", []string{"null", "object"}
		}
		allowNilMaps(c)
	}
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
