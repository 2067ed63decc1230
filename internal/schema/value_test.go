package schema

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func mustParse(t testing.TB, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%.200s): %v", text, err)
	}
	return v
}

func mustCompile(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Compile([]byte(text))
	if err != nil {
		t.Fatalf("Compile(%.200s): %v", text, err)
	}
	return s
}

// wantError checks that err holds want, or is nil if want is empty.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func nest(open, inner, closer string, depth int) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(closer, depth)
}

func TestParse(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"every kind", ` {"a":[1,-2.5e3,"é\n\ud83d\ude00",true,false,null,{}]} `, ""},
		{"empty", " \n", "it is empty"},
		{"cut off", `{"a":[1,2`, "cut off"},
		{"cut off in a string", `{"a":"b`, "cut off"},
		{"cut off after a key", `{"a":`, "cut off"},
		{"two values", `{} {}`, "more text after the value"},
		{"duplicate", `{"a":{"b":1,"b":2}}`, `duplicate key "b"`},
		{"escaped duplicate", `{"a":1,"\u0061":2}`, `duplicate key "a"`},
		{"bad UTF-8", "\"\xff\"", "invalid UTF-8"},
		{"lone surrogate", `"\ud800 and more"`, "surrogate"},
		{"number as a key", `{1:2}`, "invalid JSON at byte 1"},
		{"crossed brackets", `[1}`, "invalid JSON at byte 2"},
		{"trailing comma", `[1,]`, "invalid JSON at byte"},
		{"deep", nest("[", "", "]", 64), ""},
		{"too deep", nest("[", "", "]", 65), "64 levels"},
		{"large exponent", `1e1000`, ""},
		{"huge exponent", `1e999999999`, "out of range"},
		{"tiny exponent", `[1E-999999999]`, "out of range"},
		{"exponent beyond int", `1e99999999999999999999999`, "out of range"},
		{"too many digits", strings.Repeat("9", 1001), "out of range"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Parse([]byte(tc.text))
			wantError(t, err, tc.want)
		})
	}
}

func TestZeroValueIsNull(t *testing.T) {
	v, _, err := mustCompile(t, `{"type":"object"}`).Repair(Value{})
	if err != nil || string(v.JSON()) != "null" {
		t.Errorf("got %s, %v", v.JSON(), err)
	}
}

// FuzzParse checks that whatever Parse accepts, the more lenient standard decoder reads the same way.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5e3,"\u00e9\n",true,null],"":{}}`, `{"a":1,"a":2}`, `[1,`, `"x" y`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Parse(data)
		if err != nil {
			return
		}
		want, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil || !reflect.DeepEqual(v.tree, want) {
			t.Errorf("got %#v; the standard decoder has %#v, %v", v.tree, want, err)
		}
	})
}
