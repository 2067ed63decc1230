package api

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/text"
)

// An object is a JSON object that keeps the order of its members, since a model writes arguments in the order of
// their schema. Values stay as raw JSON, so numbers keep their digits.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// parseObject returns the members of raw, or nil if raw is not a JSON object.
func parseObject(raw json.RawMessage) object {
	if kind(raw) != '{' || !json.Valid(raw) {
		return nil
	}
	// The decoder's errors are ignored, because raw is valid and the options allow all that json.Valid does.
	d := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = d.ReadToken()
	o := object{}
	for d.PeekKind() == '"' {
		token, _ := d.ReadToken()
		name := token.String()
		value, _ := d.ReadValue()
		o = append(o, member{name, bytes.Clone(value)})
	}
	return o
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

// get returns the value of the named member, or nil if there is none.
func (o object) get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// set replaces the value of the named member, or adds the member at the end.
func (o *object) set(name string, value json.RawMessage) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{name, value})
	}
}

// take removes the named members, and returns those that were there.
func (o *object) take(names ...string) (taken object) {
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			taken = append(taken, (*o)[i])
			*o = slices.Delete(*o, i, i+1)
		}
	}
	return taken
}

func (o object) json() json.RawMessage {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, encode(m.name)...), ':'), m.value...)
	}
	return append(out, '}')
}

// kind returns the first byte of a JSON value, or '0' for any number. It returns 0 if there is no value.
func kind(raw json.RawMessage) jsontext.Kind { return jsontext.Value(raw).Kind() }

// decode returns as much of raw as can be read as a T. Errors are ignored, because a keyword that is absent or has
// another form simply has nothing to give.
func decode[T any](raw json.RawMessage) (v T) {
	_ = json.Unmarshal(raw, &v)
	return v
}

// encode returns v as compact JSON. It does not escape '<' and the like, since a model may be shown the text.
func encode(v any) json.RawMessage {
	raw, _ := text.JSON(v) // This cannot fail, since v holds only strings, numbers and JSON that has been parsed.
	return raw
}
