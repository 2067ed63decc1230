package composition

import (
	"cmp"
	"encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/text"
)

const emptyObject = "{}"

// object returns a mapping as JSON. Keys are sorted, so that moving a line in
// the file changes no id, and numbers never pass through a float.
func (v value) object() json.RawMessage { return v.objectIn(byKey) }

// A keyOrder says how the members of a mapping are arranged in JSON.
type keyOrder int

const (
	byKey keyOrder = iota
	asWritten
)

func (v value) objectIn(order keyOrder) json.RawMessage {
	if !v.is(mappingNode) {
		return json.RawMessage(emptyObject)
	}
	before := len(v.d.faults)
	raw := v.appendJSON(nil, order)
	// The code that later reads this JSON limits its depth and size, but cannot name a line of the file. So
	// those limits are checked here.
	if _, err := schema.Parse(raw); err != nil && len(v.d.faults) == before {
		v.errorf("%s", text.Line(err.Error()))
	}
	return raw
}

func (v value) appendJSON(out []byte, order keyOrder) []byte {
	switch v.kind {
	case scalarNode:
		return v.appendScalar(out)
	case listNode:
		out = append(out, '[')
		for i, item := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = v.at(item).appendJSON(out, order)
		}
		return append(out, ']')
	case mappingNode:
		out = append(out, '{')
		entries := v.entries
		if order == byKey {
			entries = slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return strings.Compare(a.key.text, b.key.text) })
		}
		for i, e := range entries {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(v.at(e.key).appendString(out), ':')
			out = v.child(e).appendJSON(out, order)
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

// These patterns match the unquoted scalars of YAML 1.2's core schema. The YAML library's own types cannot be
// used: it takes 1e3 and integers beyond 64 bits for strings, and 010 for 8.
var (
	yamlBool      = regexp.MustCompile(`^(true|True|TRUE|false|False|FALSE)$`)
	yamlDecimal   = regexp.MustCompile(`^(?:\+|(-))?(?:([0-9]+)(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?$`)
	yamlRadix     = regexp.MustCompile(`^0(x[0-9a-fA-F]{1,256}|o[0-7]{1,256})$`)
	yamlNotFinite = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

func (v value) appendScalar(out []byte) []byte {
	if v.quoted {
		return v.appendString(out)
	}
	if m := yamlDecimal.FindStringSubmatch(v.text); m != nil {
		sign, whole, fraction, exponent := m[1], cmp.Or(m[2], "0"), m[3]+m[4], m[5]
		if len(whole) > 1 && whole[0] == '0' {
			v.errorf("%s could be decimal, octal or text; drop the leading zero, write 0o for octal, or put it in quotes", quote(v.text))
		}
		return append(out, sign+whole+strings.TrimSuffix(fraction, ".")+exponent...)
	}
	switch {
	case yamlBool.MatchString(v.text):
		return append(out, strings.ToLower(v.text)...)
	case yamlRadix.MatchString(v.text):
		n, _ := new(big.Int).SetString(v.text, 0) // SetString accepts all that yamlRadix matches.
		return n.Append(out, 10)
	case yamlNotFinite.MatchString(v.text):
		v.errorf("JSON has no number %s; if it is text, put it in quotes", v.text)
	}
	return v.appendString(out)
}

func (v value) appendString(out []byte) []byte {
	out, err := jsontext.AppendQuote(out, v.text)
	if err != nil {
		v.errorf("%s is not valid Unicode", quote(v.text))
	}
	return out
}
