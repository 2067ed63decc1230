package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
)

// Update returns a manifest's text with the tools, hooks and MCP of r, indented. It raises the schemaVersion if the
// manifest needs that. The other members keep their values and order, and the text keeps its line endings and byte
// order mark. The result is one that [Parse] accepts.
func Update(document []byte, r *Report) ([]byte, error) {
	doc, err := openDocument(FileName, document)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(doc.checkVersion(), doc.checkSyntax()); err != nil {
		return nil, err
	}
	if f := cmp.Or(validateTools(r.Tools), validateSet("/hooks", "hook", r.Hooks, events), r.MCP.validate()); f != nil {
		return nil, fmt.Errorf("the package reports what a manifest cannot hold: %s", f.message)
	}
	out, err := doc.updated(r)
	if err != nil {
		return nil, err
	}
	out, err = charset.Encoding{}.For(document).Encode(out)
	if err != nil {
		return nil, fmt.Errorf("updating %s: %w", FileName, err)
	}
	if _, err := Parse(FileName+" once updated", out); err != nil {
		return nil, err
	}
	return out, nil
}

// updated returns the document with what r reports, at the oldest schemaVersion that can hold it.
func (d *document) updated(r *Report) ([]byte, error) {
	members := []member{{"tools", r.Tools, len(r.Tools) == 0}, {"hooks", r.Hooks, len(r.Hooks) == 0}}
	if r.MCP != nil {
		members = slices.Insert(members, 0, member{name: "mcp", value: r.MCP})
	}
	out, err := d.replace(members)
	if err != nil {
		return nil, err
	}
	m, doc, err := parseFields(FileName+" once updated", out)
	if err != nil {
		// If the original manifest is invalid too, its error is returned, since that names a line which the
		// author can see.
		_, _, before := parseFields(FileName, d.text)
		return nil, cmp.Or(before, err)
	}
	if m.SchemaVersion == 1 && m.beyondFirstVersion(doc) == "" {
		return out, nil
	}
	return d.replace(append(members, member{name: "schemaVersion", value: SchemaVersion}))
}

// A member is a new value for one of a manifest's top-level fields.
type member struct {
	name     string
	value    any
	optional bool // An optional member replaces a field, but is not added to a manifest that lacks it.
}

// replace returns the document with the given members, indented, and in its own line endings.
func (d *document) replace(members []member) ([]byte, error) {
	var out bytes.Buffer
	dec := d.decoder()
	enc := jsontext.NewEncoder(&out, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	write := func(m member) error {
		if err := enc.WriteToken(jsontext.String(m.name)); err != nil {
			return err
		}
		return jsonv2.MarshalEncode(enc, m.value)
	}

	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return nil, err
	}
	pending := slices.Clone(members)
	for dec.PeekKind() == '"' {
		key, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		next := member{name: key.String()}
		next.value, err = dec.ReadValue()
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(pending, func(m member) bool { return m.name == next.name }); i >= 0 {
			next = pending[i]
			pending = slices.Delete(pending, i, i+1)
		}
		if err := write(next); err != nil {
			return nil, err
		}
	}
	for _, m := range slices.DeleteFunc(pending, func(m member) bool { return m.optional }) {
		if err := write(m); err != nil {
			return nil, err
		}
	}
	err := enc.WriteToken(jsontext.EndObject)
	if bytes.Contains(d.text, []byte("\r\n")) {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), err
	}
	return out.Bytes(), err
}
