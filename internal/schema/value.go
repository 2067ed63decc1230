// Package schema parses, repairs and validates JSON against JSON Schemas.
//
// Both sides are untrusted: schemas come from packages, and values from models. No schema reads a file or the
// network, and no pair of schema and value takes time out of proportion to its size.
//
// The validator is a library that cannot be interrupted, so the work has these steps:
//
//  1. [Compile] compiles a schema, and builds a graph of its subschemas in which it refuses endless cycles and
//     huge expansions (graph.go).
//  2. [Parse] reads a value within limits on its depth and size.
//  3. [Schema.Repair] mends small mistakes in the value's text, such as a number in quotes (repair.go).
//  4. [Schema.Validate] first walks the graph to bound the validator's work on the value (inspect.go), and only
//     then runs the validator.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth = 64
	// MaxValues bounds the number of values in a JSON text, since a value of two bytes takes up to a hundred
	// once parsed.
	MaxValues = 500_000
	// maxDigits bounds a number's length and its exponent. The validator does
	// exact arithmetic, for which 1e999999999 has a billion digits.
	maxDigits = 1000
)

// A Value is JSON that has been parsed once. It is immutable. The zero Value
// is null.
type Value struct {
	raw  []byte
	tree any // tree is a map[string]any, []any, string, json.Number, bool or nil.

	// inspected and valid are the schemas for which Repair has already inspected and validated this value, so
	// that Validate need not do so again.
	inspected, valid *Schema
}

// Parse parses one JSON value. It refuses duplicate keys, invalid UTF-8,
// nesting beyond 64 levels, more than MaxValues values, and text that is cut
// off or goes on. Numbers keep every digit, but may not have more than 1000,
// or an exponent beyond that.
//
// The Value keeps data, which the caller must no longer change.
func Parse(data []byte) (Value, error) {
	if ExceedsValues(data, MaxValues) {
		return Value{}, fmt.Errorf("the JSON has more than the limit of %d values; send less at a time", MaxValues)
	}
	p := parsers.Get().(*parser)
	defer p.release()
	p.input, p.text = *bytes.NewBuffer(data), string(data)
	p.dec.Reset(&p.input)

	tree, err := p.value()
	if err != nil {
		return Value{}, syntaxError(data, err)
	}
	if end := p.dec.InputOffset(); !onlySpace(data[end:]) {
		return Value{}, fmt.Errorf("invalid JSON: more text after the value, which ends at byte %d", end)
	}
	return Value{raw: data, tree: tree}, nil
}

// JSON returns the value's text, which the caller must not change. Unless the
// value was repaired, these are the very bytes that were parsed.
func (v Value) JSON() json.RawMessage {
	if v.raw == nil {
		return json.RawMessage("null")
	}
	return v.raw
}

// A parser builds the tree that the validator reads. Keys, numbers and strings
// without escapes are slices of text, so they share one allocation.
type parser struct {
	dec   jsontext.Decoder
	input bytes.Buffer // input is a bytes.Buffer because the JSON decoder reads that type without copying it.
	text  string
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	p.input, p.text = bytes.Buffer{}, ""
	p.dec.Reset(&p.input)
	parsers.Put(p)
}

func (p *parser) value() (any, error) {
	switch p.dec.PeekKind() {
	case '{':
		return p.object()
	case '[':
		return p.array()
	case '"':
		return p.string()
	case '0':
		return p.number()
	}
	tok, err := p.dec.ReadToken()
	if err != nil || tok.Kind() == 'n' {
		return nil, err
	}
	return tok.Kind() == 't', nil
}

func (p *parser) open() error {
	if p.dec.StackDepth() == maxDepth {
		return fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
	}
	_, err := p.dec.ReadToken()
	return err
}

func (p *parser) object() (map[string]any, error) {
	if err := p.open(); err != nil {
		return nil, err
	}
	members := map[string]any{}
	for p.dec.PeekKind() != '}' {
		key, err := p.string()
		if err != nil {
			return nil, err
		}
		members[key], err = p.value()
		if err != nil {
			return nil, err
		}
	}
	_, err := p.dec.ReadToken()
	return members, err
}

func (p *parser) array() ([]any, error) {
	if err := p.open(); err != nil {
		return nil, err
	}
	elements := []any{}
	for p.dec.PeekKind() != ']' {
		e, err := p.value()
		if err != nil {
			return nil, err
		}
		elements = append(elements, e)
	}
	_, err := p.dec.ReadToken()
	return elements, err
}

// literal returns the text of the next value.
func (p *parser) literal() (string, error) {
	raw, err := p.dec.ReadValue()
	if err != nil {
		return "", err
	}
	end := int(p.dec.InputOffset())
	return p.text[end-len(raw) : end], nil
}

func (p *parser) string() (string, error) {
	quoted, err := p.literal()
	if err != nil {
		return "", err
	}
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	s, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return string(s), err
}

func (p *parser) number() (json.Number, error) {
	text, err := p.literal()
	if err != nil {
		return "", err
	}
	tooLarge := len(text) > maxDigits
	if i := strings.IndexAny(text, "eE"); i >= 0 && !tooLarge {
		exponent, err := strconv.Atoi(text[i+1:])
		tooLarge = err != nil || exponent > maxDigits || exponent < -maxDigits
	}
	if tooLarge {
		return "", fmt.Errorf("the number %s is out of range: its length and its exponent may be %d at most", clip(text), maxDigits)
	}
	return json.Number(text), nil
}

func onlySpace(text []byte) bool { return len(bytes.TrimLeft(text, " \t\r\n")) == 0 }

func syntaxError(data []byte, err error) error {
	bad, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case onlySpace(data):
		return errors.New("invalid JSON: it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("invalid JSON: it is cut off after %d bytes; send all of it", len(data))
	case !ok:
		return fmt.Errorf("invalid JSON: %w", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("invalid JSON: duplicate key %s at byte %d; send it once", quote(bad.JSONPointer.LastToken()), bad.ByteOffset)
	}
	return fmt.Errorf("invalid JSON at byte %d: %w", bad.ByteOffset, bad.Err)
}
