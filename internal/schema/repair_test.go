package schema

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestRepair(t *testing.T) {
	const (
		integer = `{"type":"integer"}`
		strs    = `{"type":"array","items":{"type":"string"}}`
		ints    = `{"type":"array","items":{"type":"integer"}}`
		object  = `{"type":"object","properties":{"n":{"type":"integer"},"d":{"default":5}}}`
		same    = ""
	)
	for _, tc := range []struct{ schema, value, want string }{
		{`{"type":"boolean"}`, `"true"`, `true`},
		{`{"type":"boolean"}`, `"yes"`, same},
		{`{"type":"boolean"}`, `1`, same},
		{`{"type":"number"}`, `"-1.50e2"`, `-1.50e2`},
		{integer, `"42"`, `42`},
		{integer, `"123456789012345678901234567890"`, `123456789012345678901234567890`},
		{integer, `""`, same},
		{integer, `"4.5"`, same},
		{integer, `4.5`, same},
		{integer, `5.0`, `5`},
		{integer, `-1e2`, `-100`},
		{integer, `1e900`, same},
		{`{"type":"number"}`, `5.0`, same},
		{integer, `"007"`, same},
		{integer, `"1e999999999"`, same},
		{`{"type":"string"}`, `42`, same},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"type":["integer","null"]}`, `"42"`, `42`},
		{`{"type":["integer","null"]}`, `"null"`, same},
		{`{"type":["integer","string"]}`, `"42"`, same},
		{`{"allOf":[{"type":["integer","string"]},{"$ref":"#/$defs/n"}],"$defs":{"n":{"type":"number"}}}`, `"42"`, `42`},
		{`{"anyOf":[` + ints + `,{"type":"null"}]}`, `["1"]`, `[1]`},
		{`{"anyOf":[` + ints + `,` + strs + `]}`, `["1"]`, same},

		{ints, `"[1, \"2\"]"`, `[1, 2]`},
		{ints, `7`, `[7]`},
		{ints, `"7"`, `[7]`},
		{ints, `"seven"`, same},
		{ints, `null`, same},
		{strs, `"7"`, `["7"]`},
		{strs, `"a, b"`, `["a, b"]`},
		{strs, `"[\"a\", \"b"`, same},
		{`{"type":"array","items":{"$ref":"#"}}`, `1`, same},
		{`{"type":"array","items":` + object + `}`, `{"n":"1"}`, `[{"n":1,"d":5}]`},
		{`{"prefixItems":[{"type":"string"},` + integer + `],"items":{"type":"boolean"}}`, `["1","1","true"]`, `["1",1,true]`},
		{`{"items":[` + integer + `],"additionalItems":{"type":"boolean"}}`, `["1","true"]`, `[1,true]`},

		{object, `"{\"n\":\"1\"}"`, `{"n":1,"d":5}`},
		{object, `"{\"n\":1"`, same},
		{object, `"{\"n\":1,\"n\":2}"`, same},
		{object, ` { "z": 1.10, "\u006e" : "1", "a": "<\u00e9>" } `, ` { "z": 1.10, "\u006e" : 1, "a": "<\u00e9>","d":5 } `},
		{object, `{}`, `{"d":5}`},
		{object, `{"d":null}`, same},
		{`{"patternProperties":{"^s":{"type":"string"}},"additionalProperties":` + integer + `}`, `{"s":"1","n":"1"}`, `{"s":"1","n":1}`},
		{`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"default":9007199254740993}}}`, `{}`, `{"a":9007199254740993}`},
		{`{"allOf":[{"properties":{"a":{"default":1}}},{"properties":{"a":{"default":2}}}]}`, `{}`, `{"a":1}`},
		{`{"properties":{"a":{"type":"string","default":null}}}`, `{}`, same},
		{`{"properties":{"a":{"default":1}},"maxProperties":1}`, `{"b":1}`, same},
		{`{"properties":{"id":{"default":1},"ID":{}}}`, `{"ID":1}`, same},
		{`{"properties":{"next":{"$ref":"#","default":{}}}}`, `{}`, `{"next":{}}`},
	} {
		s, v := mustCompile(t, tc.schema), mustParse(t, tc.value)
		got, notes, err := s.Repair(v)
		switch {
		case err != nil:
			t.Errorf("%s for %s: %v", tc.value, tc.schema, err)
		case tc.want == same:
			if &got.JSON()[0] != &v.JSON()[0] || notes != nil {
				t.Errorf("%s for %s: got %s, %q; want the very same bytes", tc.value, tc.schema, got.JSON(), notes)
			}
		case string(got.JSON()) != tc.want || len(notes) == 0 || s.Validate(got) != nil:
			t.Errorf("%s for %s: got %s, %q, %v; want %s", tc.value, tc.schema, got.JSON(), notes, s.Validate(got), tc.want)
		}
		if string(v.JSON()) != tc.value {
			t.Errorf("%s was changed to %s", tc.value, v.JSON())
		}
	}
}

func TestRepairNotes(t *testing.T) {
	s := mustCompile(t, `{"properties":{"ids":{"type":"array","items":{"type":"integer"}},"limit":{"default":10}}}`)
	_, notes, err := s.Repair(mustParse(t, `{"ids":"7"}`))
	want := []string{"ids: put the lone value in an array", "ids[0]: read the string as JSON", "limit: used the default"}
	if err != nil || !slices.Equal(notes, want) {
		t.Errorf("got %q, %v; want %q", notes, err, want)
	}
	_, notes, _ = s.Repair(mustParse(t, `{"ids":[`+strings.Repeat(`"7",`, 100)+`7]}`))
	if len(notes) != maxNotes+1 {
		t.Errorf("got %d notes", len(notes))
	}
}

func TestRepairRefuses(t *testing.T) {
	for _, tc := range []struct{ schema, value, want string }{
		{`{"type":"object","properties":{"limit":{}}}`, `"{\"LIMIT\":99}"`, "differs only in case"},
		{`{"items":{"type":"array"}}`, `["` + nest("[", "", "]", 64) + `"]`, "64 levels"},
		{`{"items":{"properties":{"a":{"default":"` + strings.Repeat("x", 1<<16) + `"}}}}`, "[" + strings.Repeat("{},", 20) + "{}]", "more than 1 MiB"},
	} {
		_, _, err := mustCompile(t, tc.schema).Repair(mustParse(t, tc.value))
		wantError(t, err, tc.want)
	}
}

// A value that Repair found valid for a tool's schema must still be checked against a policy rule's schema.
func TestRepairedValueIsStillCheckedElsewhere(t *testing.T) {
	v, _, err := mustCompile(t, `{"properties":{"limit":{"default":100}}}`).Repair(mustParse(t, `{}`))
	wantError(t, err, "")
	wantError(t, mustCompile(t, `{"properties":{"limit":{"maximum":50}}}`).Validate(v), "limit: must be at most 50")
}

// A sample is a schema, a sound value that meets it, and a sloppy form of that value with mistakes that Repair
// should mend.
type sample struct{ schema, sound, sloppy string }

func jsonString(s string) string {
	raw, _ := json.Marshal(s)
	return string(raw)
}

func drawSample(t *rapid.T, depth int) sample {
	chance := func(label string) bool { return rapid.Bool().Draw(t, label) }
	scalar := func(schema, text string) sample { return sample{schema, text, text} }
	types := []string{"string", "boolean", "integer", "number", "array", "object"}
	if depth == 0 {
		types = types[:4]
	}
	typ := rapid.SampledFrom(types).Draw(t, "type")
	head := `{"type":"` + typ + `"`
	if chance("nullable") {
		head = `{"type":["null","` + typ + `"]`
	}

	var s sample
	switch typ {
	case "string":
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "42", "true", "null", "{}", "[1]"}))
		s = scalar(head+"}", jsonString(text.Draw(t, "string")))
	case "boolean":
		s = scalar(head+"}", fmt.Sprint(chance("boolean")))
	case "integer":
		s = scalar(head+"}", rapid.StringMatching(`-?[1-9][0-9]{0,30}`).Draw(t, "integer"))
	case "number":
		s = scalar(head+"}", rapid.StringMatching(`-?[0-9]\.[0-9]{1,30}(e-?[0-9]{1,2})?`).Draw(t, "number"))
	case "array":
		e := drawSample(t, depth-1)
		s = sample{head + `,"items":` + e.schema + "}", "[" + e.sound + "]", "[" + e.sloppy + "]"}
		if !strings.HasPrefix(e.sound, "[") && !strings.HasPrefix(e.sound, `"`) && chance("lone") {
			s.sloppy = e.sloppy
			return s
		}
	case "object":
		a, b := drawSample(t, depth-1), drawSample(t, depth-1)
		const members = `{"z":%s, "a":%s}`
		s = sample{head + `,"properties":` + fmt.Sprintf(members, a.schema, b.schema) + "}",
			fmt.Sprintf(members, a.sound, b.sound), fmt.Sprintf(members, a.sloppy, b.sloppy)}
	}
	if typ != "string" && chance("quoted") {
		s.sloppy = jsonString(s.sloppy)
	}
	s.schema = fmt.Sprintf(rapid.SampledFrom([]string{`%s`, `{"allOf":[%s]}`, `{"anyOf":[{"type":"null"},%s]}`}).Draw(t, "around"), s.schema)
	return s
}

func TestRepairRestoresTheExactText(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		wantError(t, flag.Set("rapid.seed", "1"), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		sample := drawSample(t, 3)
		s, err := Compile([]byte(sample.schema))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{sample.sound, sample.sloppy} {
			v, err := Parse([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			got, notes, err := s.Repair(v)
			if err != nil || string(got.JSON()) != sample.sound || (notes == nil) != (text == sample.sound) || s.Validate(got) != nil {
				t.Fatalf("%s for %s: got %s, %q, %v; want %s", text, sample.schema, got.JSON(), notes, err, sample.sound)
			}
		}
	})
}

func FuzzRepair(f *testing.F) {
	f.Add([]byte(searchSchema), []byte(`{"query":"a","limit":"5","tags":"x","options":"{\"exact\":\"true\"}"}`))
	f.Add([]byte(`{"properties":{"a":{"default":[1]},"b":{"$ref":"#"}},"maxProperties":2}`), []byte(`{"b":{"A":1}}`))
	f.Add([]byte(`{"oneOf":[{"type":"array","items":{"$ref":"#"}},{"enum":[1,true]}]}`), []byte(`["1",["true"]]`))
	f.Fuzz(func(t *testing.T, schema, value []byte) {
		s, err := Compile(schema)
		if err != nil {
			if strings.Contains(err.Error(), "validator failed") {
				t.Error(err)
			}
			return
		}
		v, err := Parse(value)
		if err != nil {
			return
		}
		got, notes, err := s.Repair(v)
		if err != nil {
			if strings.Contains(err.Error(), "validator failed") {
				t.Error(err)
			}
			return
		}
		fresh := mustParse(t, string(got.JSON()))
		switch valid := s.Validate(got) == nil; {
		case !reflect.DeepEqual(fresh.tree, got.tree) || valid != (s.Validate(fresh) == nil):
			t.Errorf("%s is not the value that was checked", got.JSON())
		case !valid && s.Validate(v) == nil:
			t.Errorf("a valid value became %s, which is not", got.JSON())
		case (notes == nil) != bytes.Equal(value, got.JSON()):
			t.Errorf("got %s with the notes %q", got.JSON(), notes)
		}
	})
}

const searchSchema = `{"type":"object","additionalProperties":false,"required":["query"],"properties":{
	"query":{"type":"string"},"limit":{"type":"integer","maximum":100},"tags":{"type":"array","items":{"type":"string"}},
	"options":{"type":"object","properties":{"exact":{"type":"boolean"}}}}}`

// pipeline does what a tool call does with its arguments.
func pipeline(s *Schema, args []byte) (Value, error) {
	v, err := Parse(args)
	if err == nil {
		v, _, err = s.Repair(v)
	}
	if err == nil {
		err = s.Validate(v)
	}
	return v, err
}

func TestConcurrentUse(t *testing.T) {
	s := mustCompile(t, searchSchema)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			for range 100 {
				v, err := pipeline(s, fmt.Appendf(nil, `{"query":"q","limit":"%d"}`, i))
				if want := fmt.Sprintf(`{"query":"q","limit":%d}`, i); err != nil || string(v.JSON()) != want {
					t.Errorf("got %s, %v; want %s", v.JSON(), err, want)
				}
			}
		})
	}
	wg.Wait()
}

func BenchmarkArguments(b *testing.B) {
	s := mustCompile(b, searchSchema)
	const fields = `","limit":%s,"tags":["a","b"],"options":{"exact":true}}`
	for _, bc := range []struct{ name, query, rest string }{
		{"200B", strings.Repeat("x", 188), `"}`},
		{"200B-fields", strings.Repeat("x", 134), fmt.Sprintf(fields, `10`)},
		{"200B-repaired", strings.Repeat("x", 132), fmt.Sprintf(fields, `"10"`)},
		{"64KiB", strings.Repeat("x", 64<<10), `"}`},
		{"64KiB-lines", strings.Repeat(strings.Repeat("x", 62)+`\n`, 1<<10), `"}`},
	} {
		args := []byte(`{"query":"` + bc.query + bc.rest)
		b.Run(bc.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(args)))
			for b.Loop() {
				if _, err := pipeline(s, args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
