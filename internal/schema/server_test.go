package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func accepts(t *testing.T, compile func(json.RawMessage) (*Schema, error), schema, value string) bool {
	t.Helper()
	v, err := Parse([]byte(value))
	if err != nil {
		t.Fatal(err)
	}
	s, err := compile([]byte(schema))
	return err == nil && s.Validate(v) == nil
}

// wantOnlyForServers checks that a server's schema accepts meant and refuses wrong, and that a strict one refuses meant.
func wantOnlyForServers(t *testing.T, schema, meant, wrong string) {
	t.Helper()
	if !accepts(t, CompileForServer, schema, meant) {
		t.Errorf("%s refuses %s", schema, meant)
	}
	if accepts(t, CompileForServer, schema, wrong) {
		t.Errorf("%s accepts %s", schema, wrong)
	}
	if accepts(t, Compile, schema, meant) {
		t.Errorf("%s accepts %s when it is strict", schema, meant)
	}
}

func TestAServersPatternsAreReadInItsDialect(t *testing.T) {
	quoted := func(s string) string {
		raw, _ := json.Marshal(s)
		return string(raw)
	}
	for _, tc := range [][3]string{
		// JavaScript.
		{`^a\sb$`, "a\ufeffb", "a-b"},
		{`^.{2}$`, "😀", "é"},
		// Python and Rust.
		{`^[\w-]{2,}$`, "北京-x", "北京 x"},
		{`^\w+$`, "हिंदी", "a!"},
		{`^\d+$`, "٤٢", "٤x"},
		{`^[a-z]+$`, "abc\n", "abc\nd"},
		{`^a{,2}\Z`, "aa", "aaa"},
		{`^(?P<q>['"]).*(?P=q)$`, `'a'`, `'a"`},
		{`(?ax) ^ \d+ $ # digits`, "12", "1 2"},
		{`^[\U0001F600-\U0001F64F]$`, "😀", "a"},
		// Java.
		{`^\p{Alpha}[\p{Digit}\p{Punct}]+$`, "a1[~", "a1b"},
		{`^\P{XDigit}\h\p{IsGreek}++$`, "z\u00a0αβ", "a αβ"},
		{`^[a-c[x-z]]+$`, "axz", "am"},
	} {
		wantOnlyForServers(t, `{"pattern":`+quoted(tc[0])+`}`, quoted(tc[1]), quoted(tc[2]))
	}
	// What cannot be reproduced is left to the server, and the rest of the schema still holds.
	for _, pattern := range []string{`^[a-z&&[^aeiou]]+$`, `^\p{javaLowerCase}+$`, `^\p{InBasicLatin}+$`, `^\N{LATIN SMALL LETTER B}c$`} {
		wantOnlyForServers(t, `{"maxLength":2,"pattern":`+quoted(pattern)+`}`, `"bc"`, `"bcd"`)
	}
	wantOnlyForServers(t, `{"not":{"pattern":"\\W"}}`, `"é"`, `"é!"`)
	wantOnlyForServers(t, `{"patternProperties":{"^\\w+$":{}},"additionalProperties":false}`, `{"é":1}`, `{"é!":1}`)
	if _, err := CompileForServer([]byte(`{"pattern":"(a"}`)); err == nil {
		t.Error("a pattern of no dialect was compiled")
	}
}

func TestAServersPatternCannotHoldUpTheHost(t *testing.T) {
	s, err := CompileForServer([]byte(`{"pattern":"^(\\w+\\s?)+$"}`))
	if err != nil {
		t.Fatal(err)
	}
	for letter, want := range map[string]string{"a": "must match the pattern", "é": "takes too long"} {
		v, _ := Parse(fmt.Appendf(nil, `"%s!"`, strings.Repeat(letter, 100)))
		if err := s.Validate(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", letter, err, want)
		}
	}
}

func TestNullableAdmitsNull(t *testing.T) {
	for _, keywords := range []string{
		`"type":"string"`, `"type":["string","array"]`, `"type":"string","enum":["a",{}]`, `"const":"a"`, `"$ref":"#/$defs/text"`,
		`"allOf":[{"$ref":"#/$defs/text"}]`, `"anyOf":[{"type":"string"}]`, `"oneOf":[{"type":"string"}],"anyOf":[{"const":"a"}]`,
	} {
		schema := `{"$defs":{"text":{"type":"string"}},"properties":{"default":{"items":{"nullable":true,` + keywords + `}}}}`
		wantOnlyForServers(t, schema, `{"default":[null,"a"]}`, `{"default":[1]}`)
	}
	for schema, value := range map[string]string{
		`{"const":{"nullable":true,"type":"a"}}`:                `{"nullable":true,"type":"a"}`,
		`{"properties":{"nullable":true,"not":{"minimum":1}}}`:  `{"not":2}`,
		`{"type":["string","null"],"nullable":true,"const":""}`: `null`,
	} {
		if !accepts(t, CompileForServer, schema, value) {
			t.Errorf("%s refuses %s", schema, value)
		}
	}
	if accepts(t, CompileForServer, `{"type":"string","nullable":false}`, `null`) {
		t.Error("nullable: false admits null")
	}
}

func FuzzDialects(f *testing.F) {
	f.Add(`^[]a[^b]&&\p{Alnum}](?P=x)(?u)\Q[\E{,}\U0001F600\p{}`, "é")
	f.Fuzz(func(t *testing.T, expr, text string) {
		var err error
		defer func() {
			if err != nil && strings.Contains(err.Error(), "validator failed") {
				t.Error(err)
			}
		}()
		defer recoverAsError(&err)
		if p := newPolyglot(expr, anyDialect, nil); p != nil {
			p.MatchString(text)
		}
	})
}
