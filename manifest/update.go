package manifest

import (
	"bytes"
	"cmp"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
)

// Update returns a manifest's text with the tools and hooks of r, indented.
// The other members keep their values and order, and the text keeps its line
// endings and byte order mark. The result is one that [Parse] accepts.
func Update(document []byte, r *Report) ([]byte, error) {
	doc, err := openDocument(FileName, document)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(doc.checkVersion(), doc.checkSyntax()); err != nil {
		return nil, err
	}
	if f := cmp.Or(validateTools(r.Tools), validateSet("/hooks", "hook", r.Hooks, events)); f != nil {
		return nil, fmt.Errorf("the package reports what a manifest cannot hold: %s", f.message)
	}
	out, err := doc.replaceContributions(r)
	if err != nil {
		return nil, fmt.Errorf("updating %s: %w", FileName, err)
	}
	if bytes.Contains(doc.text, []byte("\r\n")) {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	out, err = charset.Encoding{}.For(document).Encode(out)
	if err != nil {
		return nil, fmt.Errorf("updating %s: %w", FileName, err)
	}
	if _, err := Parse(FileName+" once updated", out); err != nil {
		// If the original manifest is invalid too, its error is returned, since that names a line which the
		// author can see.
		_, before := Parse(FileName, document)
		return nil, cmp.Or(before, err)
	}
	return out, nil
}

func (d *document) replaceContributions(r *Report) ([]byte, error) {
	var out bytes.Buffer
	dec := d.decoder()
	enc := jsontext.NewEncoder(&out, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	write := func(name string, value any) error {
		if err := enc.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		return jsonv2.MarshalEncode(enc, value)
	}

	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return nil, err
	}
	addTools, addHooks := len(r.Tools) > 0, len(r.Hooks) > 0
	for dec.PeekKind() == '"' {
		key, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name := key.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		switch name {
		case "tools":
			addTools, err = false, write(name, r.Tools)
		case "hooks":
			addHooks, err = false, write(name, r.Hooks)
		default:
			err = write(name, value)
		}
		if err != nil {
			return nil, err
		}
	}
	if addTools {
		if err := write("tools", r.Tools); err != nil {
			return nil, err
		}
	}
	if addHooks {
		if err := write("hooks", r.Hooks); err != nil {
			return nil, err
		}
	}
	err := enc.WriteToken(jsontext.EndObject)
	return out.Bytes(), err
}
