package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/suggest"
)

// Load parses the manifest in a package's folder. If there is none, the error
// wraps [fs.ErrNotExist].
func Load(dir string) (*Manifest, error) {
	name := filepath.Join(dir, FileName)
	data, err := hostfs.ReadSmall(name, MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w; a package's folder needs a manifest", name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	return Parse(name, data)
}

// Parse decodes a manifest strictly. Errors begin "name:line:column: ". It
// does not keep data.
//
// A manifest that parses may still have no tools and no hooks, or unsafe
// schemas: see [Manifest.Check].
func Parse(name string, data []byte) (*Manifest, error) {
	m, doc, err := parseFields(name, data)
	if err != nil {
		return nil, err
	}
	if what := m.beyondFirstVersion(doc); what != "" && m.SchemaVersion == 1 {
		return nil, doc.errorf(doc.locate("/schemaVersion"), `%s is new in schemaVersion 2; write "schemaVersion": 2`, what)
	}
	canonical, err := canonicalize(doc.text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(canonical) > MaxSize {
		return nil, fmt.Errorf("%s: larger than %d MiB once its numbers are written out", name, MaxSize>>20)
	}
	m.canonical, m.hash = canonical, Sum(canonical)
	return m, nil
}

// parseFields decodes and validates a manifest by the rules of the newest schemaVersion, whichever it states.
func parseFields(name string, data []byte) (*Manifest, *document, error) {
	doc, err := openDocument(name, data)
	if err != nil {
		return nil, nil, err
	}
	if err := doc.checkVersion(); err != nil {
		return nil, nil, err
	}
	if err := doc.checkSyntax(); err != nil {
		return nil, nil, err
	}
	m := new(Manifest)
	if err := doc.decode(m, jsonv2.RejectUnknownMembers(true)); err != nil {
		return nil, nil, err
	}
	if m.Runtime.Kind == RuntimeGo && m.Runtime.Entry == "" {
		m.Runtime.Entry = "."
	}
	m.ConfigSchema = compact(m.ConfigSchema)
	compactSchemas(m.Tools)
	if m.MCP != nil {
		for i, p := range m.MCP.Prompts {
			m.MCP.Prompts[i] = compact(p)
		}
	}
	if f := m.validate(); f != nil {
		return nil, nil, doc.errorf(doc.locate(f.at), "%s", f.message)
	}
	return m, doc, nil
}

// decode unmarshals the document, whose syntax has been checked, into a struct.
func (d *document) decode(into any, opts ...jsonv2.Options) error {
	err := jsonv2.Unmarshal(d.text, into, opts...)
	if err == nil {
		return nil
	}
	bad, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || bad.GoType == nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	offset := d.locate(bad.JSONPointer)
	if errors.Is(err, jsonv2.ErrUnknownName) {
		field := bad.JSONPointer.LastToken()
		return d.errorf(offset, "unknown field %s%s", quote(field), suggest.Hint(field, fieldNames(bad.GoType)))
	}
	return d.errorf(offset, "%s must be %s", place(bad.JSONPointer), describeType(bad.GoType))
}

func fieldNames(t reflect.Type) []string {
	var names []string
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number, with no quotes and no decimal point"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

// compact strips the white space from a decoded schema, in place. It returns nil for null, which Go's encoder
// writes for a nil schema.
func compact(schema json.RawMessage) json.RawMessage {
	v := jsontext.Value(schema)
	if len(v) == 0 || v.Compact() != nil {
		return schema
	}
	if bytes.Equal(v, []byte("null")) {
		return nil
	}
	return json.RawMessage(v)
}

func compactSchemas(tools []Tool) {
	for i := range tools {
		t := &tools[i]
		t.InputSchema, t.OutputSchema, t.MCP = compact(t.InputSchema), compact(t.OutputSchema), compact(t.MCP)
	}
}
