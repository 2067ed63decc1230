package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
)

func TestASubschemaIsRewrittenInDraft2020(t *testing.T) {
	for in, want := range map[string]string{
		`{"z":1,"type":"string","pattern":"^(?:a|b)+$","default":{"items":[]}}`: `{"z":1,"type":"string","pattern":"^(?:a|b)+$","default":{"items":[]}}`,

		`true`:                      `{}`,
		`{"type":["array","null"]}`: `{"type":["array","null"],"items":{}}`,
		`{"items":[true,{}],"additionalItems":{"type":"null"}}`:                                     `{"prefixItems":[{},{}],"items":{"type":"null"}}`,
		`{"type":"array","items":[{}],"additionalItems":false}`:                                     `{"type":"array","prefixItems":[{}],"items":{},"maxItems":1}`,
		`{"minimum":1,"exclusiveMinimum":true,"maximum":9007199254740993,"exclusiveMaximum":false}`: `{"exclusiveMinimum":1,"maximum":9007199254740993}`,
		`{"id":"x","$schema":"y","prefixItems":3,"minContains":-1,"x-meta":{"items":[]}}`:           `{}`,
		`{"type":"string","enum":["a"],"nullable":true}`:                                            `{"type":["string","null"],"enum":["a",null]}`,
		`{"const":1,"description":"D","nullable":true}`:                                             `{"description":"D","anyOf":[{"const":1},{"type":"null"}]}`,
		`{"properties":{"$b":{"required":true}}}`:                                                   `{"properties":{"$b":{}},"required":["$b"]}`,
		`{"dependencies":{"a":["b"],"c":{"type":"object"}}}`:                                        `{"dependentRequired":{"a":["b"]},"dependentSchemas":{"c":{"type":"object"}}}`,
		`{"description":"Mail.","pattern":"(?<!a)b"}`:                                               `{"description":"Mail.\n\nIt must also match this JSON Schema: {\"pattern\":\"(?<!a)b\"}"}`,
		`{"not":{"pattern":"(?=a)"}}`:                                                               `{"description":"It must also match this JSON Schema: {\"not\":{\"pattern\":\"(?=a)\"}}"}`,
		`{"patternProperties":{"(?!a)":{}},"additionalProperties":false}`:                           `{"description":"It must also match this JSON Schema: {\"patternProperties\":{\"(?!a)\":{}},\"additionalProperties\":false}"}`,
	} {
		const around = `{"type":"object","properties":{"z":{},"a":%s}}`
		got := fitTool(sdk.Tool{InputSchema: fmt.Appendf(nil, around, in)}, true, false)
		if want := fmt.Sprintf(around, want); string(got.InputSchema) != want || got.Description != "" {
			t.Errorf("%s:\n got %s (%q)\nwant %s", in, got.InputSchema, got.Description, want)
		}
	}
}

func TestTheRootIsAPlainObjectAndReferencesKeepTheirTargets(t *testing.T) {
	for in, want := range map[string]string{
		``:                  `{"type":"object","properties":{}}`,
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"$ref":"#/definitions/a","definitions":{"unused":{},"a":{"properties":{"n":{"$ref":"#/definitions/a"}}}}}`:                                                           `{"$defs":{"a":{"properties":{"n":{"$ref":"#/$defs/a"}}}},"type":"object","properties":{"n":{"$ref":"#/$defs/a"}}}`,
		`{"oneOf":[true,{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2},"a":{ }}}]}`:                                                   `{"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}}}`,
		`{"required":["b"],"allOf":[{"properties":{"a":{}},"required":["a","b"]}],"anyOf":[{"required":["c"]}]}`:                                                               `{"required":["b","a"],"type":"object","properties":{"a":{}}}`,
		`{"properties":{"a":{"items":[{"const":1}]},"b":{"$ref":"#/properties/a/items/0"}}}`:                                                                                   `{"properties":{"a":{"prefixItems":[{"const":1}]},"b":{"$ref":"#/$defs/0"}},"$defs":{"0":{"const":1}},"type":"object"}`,
		`{"properties":{"a":{"$id":"T","$defs":{"x":{"const":1}},"items":{"$ref":"#/$defs/x"}},"b":{"$ref":"T"},"c":{"$ref":"#at"}},"$defs":{"x":{"$anchor":"at","const":2}}}`: `{"properties":{"a":{"items":{"$ref":"#/$defs/x"}},"b":{"$ref":"#/$defs/T"},"c":{"$ref":"#/$defs/at"}},"$defs":{"x":{"const":1},"T":{"items":{"$ref":"#/$defs/x"}},"at":{"const":2}},"type":"object"}`,
		// Only the top level is renamed, so a reference to the root must keep the tool's own names.
		`{"properties":{"$f":{"$ref":"#"}},"required":["$f"]}`: `{"properties":{"_f":{"$ref":"#/$defs/root","description":"This is the argument \"$f\"."}},"required":["_f"],"$defs":{"root":{"properties":{"$f":{"$ref":"#/$defs/root"}},"required":["$f"]}},"type":"object"}`,
	} {
		got := fitTool(sdk.Tool{Description: "Adds.", InputSchema: []byte(in)}, true, false)
		if string(got.InputSchema) != want || strings.Contains(in, "oneOf") != strings.Contains(got.Description, "oneOf") {
			t.Errorf("%s:\n got %s (%q)\nwant %s", in, got.InputSchema, got.Description, want)
		}
	}
}

func TestAliasesArePlainAndDifferFromEveryOtherName(t *testing.T) {
	names := []string{"_F", "$f", "@f", "", "名", "前", strings.Repeat("x", 65), strings.Repeat("x", 66)}
	var properties object
	for _, name := range names {
		properties.set(name, anything)
	}
	fitted := fitTool(sdk.Tool{InputSchema: object{{"properties", properties.json()}}.json()}, true, false)
	seen := map[string]bool{}
	for _, p := range parseObject(parseObject(fitted.InputSchema).get("properties")) {
		seen[strings.ToLower(p.name)] = isPlainName(p.name)
		if !isPlainName(p.name) {
			t.Errorf("%q is not plain", p.name)
		}
	}
	if len(seen) != len(names) || len(fitted.aliases) != len(names)-1 {
		t.Errorf("got %s", fitted.InputSchema)
	}
}

func TestASchemaThatIsTooLargeKeepsOnlyItsNamesAndTypes(t *testing.T) {
	for size, whole := range map[int]bool{maxSchema - 100: true, maxSchema: false} {
		tool := sdk.Tool{InputSchema: fmt.Appendf(nil, `{"properties":{"a":{"type":"array","title":"%s"}}}`, strings.Repeat("x", size))}
		got := fitTool(tool, false, false)
		plain := string(got.InputSchema) == `{"type":"object","properties":{"a":{"type":"array","items":{}}}}`
		if plain == whole || (CheckTool(tool) == nil) != whole || got.Description != "" {
			t.Errorf("%d bytes became %.200s, with %v", size, got.InputSchema, CheckTool(tool))
		}
	}
}
