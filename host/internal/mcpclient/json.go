package mcpclient

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A server's JSON is kept raw, and is taken apart only where the host has to look. So numbers keep their digits, and
// members that the host does not know pass through.

// lenient holds the JSON options for a server's messages. It accepts duplicate names, and the half of a
// surrogate pair that JavaScript writes when it cuts a string in the middle of a character.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// maxElements bounds the arrays and objects that are taken apart. The limit is needed because an element of three
// bytes can take a hundred in memory.
const maxElements = 1 << 14

// A list is a JSON array with at most maxElements elements.
type list[T any] []T

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (l *list[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*l = nil
	switch open, err := dec.ReadToken(); {
	case err != nil || open.Kind() == 'n':
		return err
	case open.Kind() != '[':
		return errors.New("it is not an array")
	}
	for dec.PeekKind() != ']' {
		if len(*l) == maxElements {
			return fmt.Errorf("it has more than %d elements", maxElements)
		}
		var element T
		if err := json.UnmarshalDecode(dec, &element); err != nil {
			return err
		}
		*l = append(*l, element)
	}
	_, err := dec.ReadToken()
	return err
}

// An object is the members of a JSON object, in their order.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// objectOf takes a JSON object apart. It returns nil for any other value, and for an object of more than maxElements
// members. The members share v's memory.
func objectOf(v jsontext.Value) (o object) {
	if v.Kind() != '{' {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), lenient)
	_, _ = dec.ReadToken() // The token is the brace that Kind has seen.
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil || len(o) == maxElements {
			return nil
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil
		}
		end := int(dec.InputOffset())
		o = append(o, member{name, v[end-len(value) : end : end]})
	}
	return o
}

// get returns the value of a member, or nil if it is absent or null. As in JavaScript, the last of several members
// with one name counts.
func (o object) get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.name == name && m.value.Kind() == 'n' {
			return nil
		} else if m.name == name {
			return m.value
		}
	}
	return nil
}

// without returns a copy of o that lacks the named members.
func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(names, m.name) })
}

// with returns a copy of o in which name has value. A nil value removes the member.
func (o object) with(name string, value jsontext.Value) object {
	if value == nil {
		return o.without(name)
	}
	return append(o.without(name), member{name, value})
}

func (o object) encode() jsontext.Value {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(m.name)...), ':'), m.value...)
	}
	return append(out, '}')
}

// encodeOrNil is like encode, but returns nil if o has no members.
func (o object) encodeOrNil() jsontext.Value {
	if len(o) == 0 {
		return nil
	}
	return o.encode()
}

// elementsOf takes a JSON array apart. It returns nil for any other value, and for too long an array.
func elementsOf(v jsontext.Value) []jsontext.Value {
	var elements list[jsontext.Value]
	if json.Unmarshal(v, &elements, lenient) != nil {
		return nil
	}
	return elements
}

func encodeArray(elements []jsontext.Value) jsontext.Value {
	out := []byte{'['}
	for i, e := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, e...)
	}
	return append(out, ']')
}

// quote returns s as a JSON string, in which U+FFFD takes the place of invalid UTF-8.
func quote(s string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, s) // The only error is for invalid UTF-8.
	return quoted
}

// stringOf returns the content of a JSON string, or "" for any other value.
func stringOf(v jsontext.Value) string {
	if v.Kind() != '"' {
		return ""
	}
	s, _ := jsontext.AppendUnquote(nil, v) // The only error is for invalid UTF-8, which U+FFFD replaces.
	return string(s)
}

// normalized returns a server's JSON with each string in one standard spelling, since unusual escapes would
// hide text from a hook that looks for it. It returns nil for null and for an absent value.
func normalized(value jsontext.Value) jsontext.Value {
	out, err := jsontext.AppendFormat(nil, value, lenient, jsontext.PreserveRawStrings(false))
	if err != nil || value.Kind() == 'n' {
		return nil
	}
	return out
}

func sameJSON(a, b jsontext.Value) bool {
	a, errA := jsontext.AppendFormat(nil, a, jsontext.ReorderRawObjects(true))
	b, errB := jsontext.AppendFormat(nil, b, jsontext.ReorderRawObjects(true))
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
