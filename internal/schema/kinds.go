package schema

import (
	"encoding/json"
	"math/big"
	"strings"
)

// kinds is a set of the kinds of JSON value.
type kinds uint8

const (
	kindNull kinds = 1 << iota
	kindBoolean
	kindInteger
	kindFraction
	kindString
	kindArray
	kindObject

	anyKind = kindObject<<1 - 1
)

var kindsByType = map[string]kinds{
	"null": kindNull, "boolean": kindBoolean, "integer": kindInteger, "number": kindInteger | kindFraction,
	"string": kindString, "array": kindArray, "object": kindObject,
}

func kindOf(v any) kinds {
	switch v := v.(type) {
	case bool:
		return kindBoolean
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			if r, ok := new(big.Rat).SetString(string(v)); !ok || !r.IsInt() {
				return kindFraction
			}
		}
		return kindInteger
	case string:
		return kindString
	case []any:
		return kindArray
	case map[string]any:
		return kindObject
	}
	return kindNull
}

// has reports whether the JSON type of v is in the set k.
func (k kinds) has(v any) bool {
	const number = kindInteger | kindFraction
	if _, ok := v.(json.Number); ok && k&number == number {
		return true // Any number fits, so there is no need to work out whether v is whole.
	}
	return k&kindOf(v) != 0
}

// admitted returns the kinds of JSON value that n might accept. The kinds of its inPlace subschemas must be
// known already. A value of another kind is certainly invalid, so repairing it cannot change the meaning of a
// valid call.
func admitted(n *node) kinds {
	src, result := n.src, anyKind
	if src.Bool != nil && !*src.Bool {
		return 0
	}
	if src.Types != nil && !src.Types.IsEmpty() {
		result &= union(src.Types.ToStrings(), func(name string) kinds { return kindsByType[name] })
	}
	if src.Const != nil {
		result &= kindOf(*src.Const)
	}
	if src.Enum != nil {
		result &= union(src.Enum.Values, kindOf)
	}
	for _, choice := range n.choices {
		result &= union(choice, func(e *node) kinds { return e.kinds })
	}
	return result & intersection(n.all)
}

func union[T any](of []T, kindsOf func(T) kinds) kinds {
	var result kinds
	for _, e := range of {
		result |= kindsOf(e)
	}
	return result
}

func intersection(nodes []*node) kinds {
	result := anyKind
	for _, n := range nodes {
		result &= n.kinds
	}
	return result
}
