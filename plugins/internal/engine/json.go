package engine

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"
)

// A JavaScript number rounds integers past 2^53, and ids are often that large. So wherever JSON enters
// the runtime such an integer becomes a BigInt, and wherever JSON leaves it a BigInt is bare digits.

var maxExact = big.NewInt(1 << 53)

// LargeInteger returns the value of literal, if that is an integer in JSON or JavaScript and past 2^53.
func LargeInteger(literal string) (*big.Int, bool) {
	if len(literal) < len("0x20000000000001") { // No integer past 2^53 has a shorter literal, in any base.
		return nil, false
	}
	n, ok := new(big.Int).SetString(literal, 0)
	return n, ok && n.CmpAbs(maxExact) > 0
}

// FromJSON parses data into a fresh JavaScript value, or undefined if data is empty. A `__proto__` key is plain data.
func (e *Engine) FromJSON(data json.RawMessage) (goja.Value, error) {
	if len(data) == 0 {
		return goja.Undefined(), nil
	}
	return e.parseJSON(data)
}

func (e *Engine) parseJSON(data []byte) (goja.Value, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := e.readValue(d)
	if err == nil && len(bytes.Trim(data[d.InputOffset():], " \t\r\n")) == 0 {
		return value, nil
	}
	_, thrown := e.refuseJSON(goja.Undefined(), e.vm.ToValue(string(data)))
	return nil, thrown
}

// readValue reads one JSON value. Its recursion is bounded, because the decoder limits how deep JSON may nest.
func (e *Engine) readValue(d *jsontext.Decoder) (goja.Value, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return e.readObject(d)
	case '[':
		return e.readArray(d)
	case '"':
		return e.vm.ToValue(token.String()), nil
	case '0':
		return e.number(token.String()), nil
	case 'n':
		return goja.Null(), nil
	}
	return e.vm.ToValue(token.Bool()), nil
}

func (e *Engine) number(literal string) goja.Value {
	if !strings.ContainsAny(literal, ".eE") {
		if n, ok := LargeInteger(literal); ok {
			return e.vm.ToValue(n)
		}
	}
	f, _ := strconv.ParseFloat(literal, 64) // A number that is out of range becomes an infinity, as in JSON.parse.
	return e.vm.ToValue(f)
}

func (e *Engine) readObject(d *jsontext.Decoder) (goja.Value, error) {
	object := e.vm.NewObject()
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := e.readValue(d)
		if err != nil {
			return nil, err
		}
		if err := object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE); err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return object, err
}

func (e *Engine) readArray(d *jsontext.Decoder) (goja.Value, error) {
	var items []any
	for d.PeekKind() != ']' {
		item, err := e.readValue(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return e.vm.NewArray(items...), err
}

// ToJSON encodes v as JSON.stringify does, with nil in place of undefined. It also keeps what JSON.stringify
// loses: a Map becomes an object, a Set an array, and an Error its name and message.
func (e *Engine) ToJSON(v goja.Value) (json.RawMessage, error) {
	text, err := e.stringify(goja.Undefined(), v)
	if err != nil || goja.IsUndefined(text) {
		return nil, err
	}
	data := json.RawMessage(text.String())
	// Slicing a string can leave half of a surrogate pair, which strict JSON refuses.
	if bytes.Contains(data, []byte(`\ud`)) {
		err = (*jsontext.Value)(&data).Format(jsontext.AllowInvalidUTF8(true))
	}
	return data, err
}

// jsonHelpers returns the Go functions that js/json.js calls.
func jsonHelpers(e *Engine) map[string]any {
	rawJSON, _ := goja.AssertFunction(e.original.Get("rawJSON"))
	return map[string]any{
		"stringify": e.original.Get("stringify"),
		"parse": func(call goja.FunctionCall) goja.Value {
			value, err := e.parseJSON([]byte(call.Argument(0).String()))
			check(err)
			return value
		},
		// bare is the replacer that makes JSON.stringify write a BigInt as bare digits. It is written in Go for
		// speed, because it is called for every value.
		"bare": func(call goja.FunctionCall) goja.Value {
			value := call.Argument(1)
			if !goja.IsBigInt(value) {
				return value
			}
			digits, err := rawJSON(goja.Undefined(), value)
			check(err)
			return digits
		},
	}
}
