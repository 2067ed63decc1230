package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	const (
		draft7 = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","additionalProperties":false,
			"definitions":{"n":{"type":"integer"}},
			"properties":{"at":{"type":"array","items":[{"$ref":"#/definitions/n"},{"type":"string"}],"additionalItems":false},
			"email":{"type":"string","format":"email","pattern":"^(?!\\.)(?!.*\\.\\.)[\\w.\\-\\_]+@[a-z.]+$"}}}`
		shapes = `{"oneOf":[{"properties":{"kind":{"const":"circle"}},"required":["r"]},{"properties":{"kind":{"const":"box"}},"required":["w","h"]}]}`
	)
	for _, tc := range []struct{ schema, value, want string }{
		{`{"required":["a","b"]}`, `{}`, `missing required properties "a", "b"`},
		{`{"properties":{"edits":{"items":{"properties":{"old text":{"type":"string"}}}}}}`, `{"edits":[{},{"old text":1}]}`,
			`edits[1]["old text"]: got number, want string`},
		{`{"additionalProperties":false}`, `{"b":1,"a\u001b":2}`, `unknown properties "a\x1b", "b"`},
		{`{"additionalProperties":{"minimum":0.25}}`, `{"b":0,"a":0.1}`, `a: must be at least 0.25; b: must be at least 0.25`},
		{`{"items":false}`, `[1,2,3,4,5,6]`, `[0]: not allowed; [1]: not allowed; [2]: not allowed; [3]: not allowed; [4]: not allowed; and more`},
		{`{"enum":["a",1,null]}`, `"secret"`, `must be one of "a", 1, null`},
		{`{"pattern":"^a"}`, `"secret"`, `must match the pattern ^a`},
		{`{"maxLength":2}`, `"éé"`, ``},
		{`{"maxLength":2}`, `"ééé"`, `length must be at most 2, not 3`},
		{`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `the key "ab" is not allowed`},
		{`{"contains":{"const":1}}`, `[2]`, `does not meet "contains"`},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, `1`, `got number, want null or string`},
		{`{"anyOf":[{"type":"integer","minimum":3},{"type":"null"}]}`, `1`, `must be at least 3`},
		{`{"anyOf":[{"const":"a"},{"const":"b"}]}`, `"c"`, `must be one of "a", "b"`},
		{shapes, `{"kind":"box","r":1}`, `missing required properties "w", "h"`},
		{shapes, `{"kind":"cone","r":1}`, `kind: must be one of "circle", "box"`},

		// Numbers are compared exactly, even past 2^53.
		{`{"type":"integer","maximum":9007199254740992}`, `9007199254740992`, ``},
		{`{"type":"integer","maximum":9007199254740992}`, `9007199254740993`, `must be at most 9007199254740992`},
		{`{"type":"string"}`, `1`, `got number, want string`},
		{`{"multipleOf":0.01}`, `19.99`, ``},

		// These schemas are of the draft 7 that JavaScript servers write.
		{draft7, `{"at":[1,"a"],"email":"a.b@example.com"}`, ``},
		{draft7, `{"at":["a"]}`, `at[0]: got string, want integer`},
		{draft7, `{"email":"a@example.COM"}`, `email: must match the pattern ^(?!\.)(?!.*\.\.)[\w.\-\_]+@[a-z.]+$`},
		{`{"pattern":"^(?=\\p{Lu})\\u{c9}"}`, `"É"`, ``},
		{`{"pattern":"^(?!b)"}`, `"b"`, `must match the pattern ^(?!b)`},
		{`{"items":[{"type":"string"}]}`, `[1]`, `[0]: got number, want string`},
		{`{"minimum":1,"exclusiveMinimum":true}`, `1`, `must be more than 1`},
	} {
		got := ""
		if err := mustCompile(t, tc.schema).Validate(mustParse(t, tc.value)); err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("%s against %s:\n got %s\nwant %s", tc.value, tc.schema, got, tc.want)
		}
	}
}

func TestBacktrackingIsBounded(t *testing.T) {
	hard := mustParse(t, `"`+strings.Repeat("a", 100)+`!"`)
	// This pattern would make a backtracking engine hang, but Go's engine accepts it and takes linear time.
	wantError(t, mustCompile(t, `{"not":{"pattern":"^(a+)+$"}}`).Validate(hard), "")

	// A match that runs out of time must not count as "no match", which would pass the "not".
	s := mustCompile(t, `{"not":{"pattern":"^(?=a)(a|aa)+\\1$"}}`)
	wantError(t, s.Validate(mustParse(t, `"aaa!"`)), "")
	wantError(t, s.Validate(hard), "takes too long")
	wantError(t, s.root.validate(hard.tree), "takes too long")
}

func TestExponentialValidationIsRefused(t *testing.T) {
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		s := mustCompile(t, fmt.Sprintf(`{%q:[{"type":"array","items":{"$ref":"#"}},{"type":"array","items":{"$ref":"#"}}]}`, keyword))
		wantError(t, s.Validate(mustParse(t, nest("[", "1", "]", 4))), "want array")
		deep := mustParse(t, nest("[", "1", "]", 64))
		wantError(t, s.Validate(deep), "too complex")
		_, _, err := s.Repair(deep)
		wantError(t, err, "too complex")
	}
}

func TestLargeSoundValuesPass(t *testing.T) {
	anyJSON := mustCompile(t, `{"anyOf":[{"type":"string"},{"type":"number"},{"type":"null"},
		{"type":"array","items":{"$ref":"#"}},{"type":"object","additionalProperties":{"$ref":"#"}}]}`)
	wantError(t, anyJSON.Validate(mustParse(t, nest(`{"a":[`, "1", "]}", 32))), "")
	wantError(t, anyJSON.Validate(mustParse(t, "["+strings.Repeat("1,", 50_000)+"1]")), "")
	wantError(t, mustCompile(t, `{"pattern":"^a"}`).Validate(mustParse(t, `"`+strings.Repeat("a", 16<<20)+`"`)), "")
}

func TestCheckKeys(t *testing.T) {
	const (
		limit           = `{"properties":{"limit":{"maximum":50}}}`
		hasCaseVariants = `{"properties":{"id":{},"ID":{}}}`
	)
	for _, tc := range []struct{ schema, value, want string }{
		{limit, `{"limit":1,"other":{"LIMIT":1},"OTHER":2}`, ""},
		{limit, `{"limit":1,"LIMIT":99}`, `the key "LIMIT" differs only in case from the property "limit"`},
		{limit, `{"\u004cimit":99}`, `"Limit"`},
		{`{"properties":{"task":{}}}`, `{"taſk":1}`, `property "task"`},
		{`{"properties":{"task":{}}}`, `{"tas\u212a":1}`, `property "task"`},
		{`{"properties":{"q":{"items":{"$ref":"#/$defs/l"}}},"$defs":{"l":` + limit + `}}`, `{"q":[{},{"Limit":1}]}`, `q[1]: the key "Limit"`},
		{`{"anyOf":[{"additionalProperties":` + limit + `},{}]}`, `{"x":{"Limit":1}}`, `x: the key "Limit"`},
		{`{"patternProperties":{"^x":` + limit + `}}`, `{"x":{"Limit":1}}`, `x: the key "Limit"`},
		{`{"not":{"required":["force"]}}`, `{"Force":true}`, `property "force"`},
		{`{"if":` + limit + `,"else":false}`, `{"Limit":99}`, `property "limit"`},
		{`{"dependentRequired":{"force":["why"]}}`, `{"FORCE":true}`, `property "force"`},
		{hasCaseVariants, `{"ID":1}`, ""},
		{hasCaseVariants, `{"id":1,"ID":2}`, `the keys "ID" and "id" differ only in case`},
	} {
		s, v := mustCompile(t, tc.schema), mustParse(t, tc.value)
		wantError(t, s.Validate(v), "") // Validate accepts each of these values. Only CheckKeys refuses any.
		wantError(t, s.CheckKeys(v), tc.want)
		_, _, err := s.Repair(v)
		wantError(t, err, tc.want)
	}
}

func TestFoldAgreesWithTheDecoder(t *testing.T) {
	for _, key := range []string{"task", "TASK", "taſk", "tas\u212a", "täsk", "ta_sk"} {
		var got struct {
			Task bool `json:"task"`
		}
		wantError(t, json.Unmarshal([]byte(`{"`+key+`":true}`), &got), "")
		if same := fold(key) == fold("task"); same != got.Task {
			t.Errorf("%q: fold says %v, the decoder %v", key, same, got.Task)
		}
	}
}
