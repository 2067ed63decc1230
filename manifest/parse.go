package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strconv"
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
	data, err := hostfs.ReadSmall(name, maxSize)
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
	doc, err := openDocument(name, data)
	if err != nil {
		return nil, err
	}
	if err := doc.checkVersion(); err != nil {
		return nil, err
	}
	if err := doc.checkSyntax(); err != nil {
		return nil, err
	}
	m := new(Manifest)
	if err := doc.decode(m, jsonv2.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if m.Runtime.Kind == RuntimeGo && m.Runtime.Entry == "" {
		m.Runtime.Entry = "."
	}
	m.ConfigSchema = compact(m.ConfigSchema)
	compactSchemas(m.Tools)
	if f := m.validate(); f != nil {
		return nil, doc.errorf(doc.locate(f.at), "%s", f.message)
	}

	canonical := jsontext.Value(doc.text).Clone()
	if err := canonical.Canonicalize(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(canonical) > maxSize {
		return nil, fmt.Errorf("%s: larger than %d MiB once its numbers are written out", name, maxSize>>20)
	}
	m.canonical, m.hash = canonical, Sum(canonical)
	return m, nil
}

// checkVersion refuses a manifest of a newer format. It reads as leniently as it can, since whatever else seems
// wrong with such a manifest may be right in that format.
func (d *document) checkVersion() error {
	dec := d.decoder(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if offset, ok := d.seek(dec, "/schemaVersion"); ok {
		// A schemaVersion that is unreadable, or is not a number, is reported by a later check.
		raw, _ := dec.ReadValue()
		if v, err := strconv.ParseFloat(string(raw), 64); err == nil && v >= SchemaVersion+1 {
			return d.errorf(offset, "schemaVersion %v is newer than this frockhost reads (%d); upgrade frockhost", v, SchemaVersion)
		}
	}
	return nil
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
		t.InputSchema, t.OutputSchema = compact(t.InputSchema), compact(t.OutputSchema)
	}
}
