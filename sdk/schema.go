package sdk

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// infer returns the schema of t, corrected for the types that encoding/json does not encode as their
// kind suggests. Text and JSON are the marshaler interfaces for output, or the unmarshaler interfaces for
// input. A type that implements Text and not JSON is a string.
func infer[Text, JSON any](t reflect.Type) (*jsonschema.Schema, error) {
	known := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.Number]():     {Type: "number"},
		reflect.TypeFor[json.RawMessage](): {Types: []string{"null", "object", "array", "string", "number", "boolean"}},
		reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}, ContentEncoding: "base64"},
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if seen[t] {
			return
		}
		seen[t] = true
		if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[Text]()) && !p.Implements(reflect.TypeFor[JSON]()) {
			known[t] = &jsonschema.Schema{Type: "string"}
			return
		}
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				visit(field.Type)
			}
		}
	}
	visit(t)
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
}

func inputSchema(t reflect.Type) (json.RawMessage, error) {
	t = pointee(t)
	if t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Interface {
		return json.RawMessage(`{"type":"object"}`), nil
	}
	s, err := infer[encoding.TextUnmarshaler, json.Unmarshaler](t)
	if err != nil {
		return nil, err
	}
	if s.Type != "object" {
		return nil, fmt.Errorf("arguments are a JSON object, and %v is not a struct or a map", t)
	}
	return json.Marshal(s)
}

// outputSchema returns the schema of a tool's output, or nil for a type that can hold any content.
func outputSchema(t reflect.Type) (json.RawMessage, error) {
	t = pointee(t)
	switch t {
	case reflect.TypeFor[string](), reflect.TypeFor[Result](), reflect.TypeFor[json.RawMessage]():
		return nil, nil
	}
	if t.Kind() == reflect.Interface {
		return nil, nil
	}
	s, err := infer[encoding.TextMarshaler, json.Marshaler](t)
	if err != nil {
		return nil, err
	}
	allowNilMaps(s)
	return json.Marshal(s)
}

// allowNilMaps lets the maps below s be null, which is how a nil map is encoded.
func allowNilMaps(s *jsonschema.Schema) {
	children := []*jsonschema.Schema{s.Items, s.AdditionalProperties}
	for _, property := range s.Properties {
		children = append(children, property)
	}
	for _, c := range children {
		if c == nil {
			continue
		}
		// Maps and structs are both objects, but only a struct's additionalProperties is {"not": {}}.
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
