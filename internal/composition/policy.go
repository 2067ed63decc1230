package composition

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/internal/suggest"
	"github.com/frockhost/frockhost/internal/text"
)

func (p *Policy) decode(v value) {
	v.fields(fields{
		"default": func(v value) { p.Default = decodeAction(v) },
		"rules":   func(v value) { p.Rules = listOf(v, decodeRule) },
	})
}

func decodeAction(v value) Action {
	return Action(v.oneOf(string(Allow), string(Deny), string(Ask)))
}

func decodeRule(v value) Rule {
	if tool, ok := v.lookup("tool"); ok && tool.kind == scalarNode {
		v = v.withOwner("rule %s", quote(tool.text))
	}
	r := Rule{Position: v.pos}
	v.fields(fields{
		"tool":   func(v value) { r.Tool = v.toolPattern() },
		"action": func(v value) { r.Action = decodeAction(v) },
		"args":   func(v value) { r.Args = decodeRuleSchema(v) },
		"rate":   func(v value) { r.Rate = v.rate() },
	}, "tool", "action")
	if r.Action == Deny && (r.Args != nil || r.Rate != Rate{}) {
		v.errorf("deny refuses every call, whatever args and rate say; with allow, it is the calls outside them that are refused")
	}
	return r
}

func decodeRuleSchema(v value) json.RawMessage {
	if !v.is(mappingNode) {
		return nil
	}
	before := len(v.d.faults)
	raw := v.object()
	checkKeywords(v)
	if len(v.d.faults) == before {
		if _, err := schema.Compile(raw); err != nil {
			v.errorf("%s", text.Line(err.Error()))
		}
	}
	return raw
}

// These lists hold JSON Schema's keywords: those whose value is a map of schemas, those whose value is a schema
// or a list of schemas, and all of them.
var (
	schemaMapKeywords = strings.Fields(`properties patternProperties dependentSchemas dependencies $defs definitions`)
	subschemaKeywords = strings.Fields(`allOf anyOf oneOf not if then else items prefixItems additionalItems contains
		additionalProperties propertyNames unevaluatedItems unevaluatedProperties contentSchema`)
	keywords = slices.Concat(schemaMapKeywords, subschemaKeywords, strings.Fields(`type enum const required dependentRequired
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format
		minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
		title description default examples deprecated readOnly writeOnly contentEncoding contentMediaType
		$schema $id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $vocabulary $comment`))
)

// checkKeywords refuses unknown keywords in a rule's schema. JSON Schema ignores them, so a misspelt keyword
// would let every call through.
func checkKeywords(v value) {
	for _, item := range v.items {
		checkKeywords(v.at(item))
	}
	if v.kind != mappingNode {
		return
	}
	v.each(func(key, item value) {
		switch {
		case slices.Contains(schemaMapKeywords, key.text):
			for _, e := range item.entries {
				checkKeywords(item.child(e))
			}
		case slices.Contains(subschemaKeywords, key.text):
			checkKeywords(item)
		case !slices.Contains(keywords, key.text):
			key.errorf(`%s is not a JSON Schema keyword%s; arguments go under "properties"`, quote(key.text), suggest.Hint(key.text, keywords))
		}
	})
}
