package declare

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
)

// onlyDeclares fails unless declared is TypeScript with no code in it.
func onlyDeclares(t *testing.T, declared string) {
	t.Helper()
	out := api.Transform(declared, api.TransformOptions{Loader: api.LoaderTS, LegalComments: api.LegalCommentsNone})
	if len(out.Errors) > 0 || len(out.Code) > 0 || len(declared) > MaxSize {
		t.Errorf("errors %+v and code %q, from %d bytes:\n%.2000s", out.Errors, out.Code, len(declared), declared)
	}
}

var types = []struct{ schema, want string }{
	{`{"type":"integer"}`, `number`},
	{`{"type":["null","string"]}`, `null | string`},
	{`{"type":"string","enum":["a<b",1,null,12345678901234567890]}`, `"a<b" | 1 | null | 12345678901234567890`},
	{`{"const":true}`, `true`},
	{`{"type":"array","items":{"type":"string"}}`, `string[]`},
	{`{"type":"array","items":{"oneOf":[{"type":"string"},{"type":"number"}]}}`, `Array<string | number>`},
	{`{"type":"array","prefixItems":[{"type":"string"}],"items":false}`, `unknown[]`},
	{`{"type":"object","additionalProperties":{"type":"boolean"}}`, `Record<string, boolean>`},
	{`{"properties":{"a":true,"b-c":false,"z":{"type":"string","description":"The\n end."}},"required":["z"]}`,
		`{ /** The end. */ z: string; a?: unknown; "b-c"?: never }`},
	{`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, `({ a?: unknown }) & ({ b?: unknown })`},
	{`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"properties":{"next":{"$ref":"#/$defs/a~1b"}}}}}`, `{ next?: unknown }`},
	{`{"$ref":"#anchor"}`, `any`},
	{`{"type":7}`, `any`},
	{``, `any`},
}

func TestTypes(t *testing.T) {
	for _, c := range types {
		got := Tools([]Tool{{Signature: NewSignature("f", nil, []byte(c.schema))}})
		if want := "declare const tools: {\n  f(input?: object): Promise<" + c.want + ">;\n};"; got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.schema, got, want)
		}
		onlyDeclares(t, got)
	}
}

func FuzzUntrustedTextStaysText(f *testing.F) {
	for _, c := range types {
		f.Add("", c.schema)
	}
	for _, words := range []string{"*/ }; run(); /*", "**//", "a\n};\nrun()", "\u2028\x1b[2J", `"}; run(); "\`, "*", "\xff"} {
		f.Add(words, "{}")
	}
	f.Fuzz(func(t *testing.T, words, output string) {
		input, err := json.Marshal(map[string]any{"properties": map[string]any{words: map[string]any{"description": words, "const": words}}})
		if err != nil {
			t.Fatal(err)
		}
		got := Tools([]Tool{{Signature: NewSignature("a-b", input, []byte(output)), Description: words}})
		if strings.Count(got, "\n") > 3 {
			t.Errorf("the text began a line:\n%s", got)
		}
		onlyDeclares(t, got)
	})
}

func TestReferencesCannotMultiply(t *testing.T) {
	schema := `{"$ref":"#/$defs/d0","$defs":{`
	for level := range 6 {
		var properties []string
		for i := range 100 {
			properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/$defs/d%d"}`, i, level+1))
		}
		schema += fmt.Sprintf(`"d%d":{"properties":{%s}},`, level, strings.Join(properties, ","))
	}
	if got := NewSignature("f", []byte(schema+`"d6":true}}`), nil).documented; got != "f(input?: object): Promise<any>;" {
		t.Errorf("got %.200s", got)
	}
}

func TestManyToolsLoseDetailFirst(t *testing.T) {
	input := []byte(`{"properties":{"theOnlyProperty":{"type":"string","description":"About it."}},"required":["theOnlyProperty"]}`)
	for n, want := range map[int]string{
		3:    "…" + " */\n  t2(input: { /** About it. */ theOnlyProperty: string }): Promise<any>;\n};",
		100:  ";\n  t99(input: { theOnlyProperty: string }): Promise<any>;\n};",
		700:  "t699(input?: object): Promise<any>;\n};",
		2000: " more\n};",
	} {
		var tools []Tool
		for i := range n {
			tools = append(tools, Tool{Signature: NewSignature(fmt.Sprint("t", i), input, nil), Description: strings.Repeat("é", 600)})
		}
		got := Tools(tools)
		if !strings.HasSuffix(got, want) {
			t.Errorf("%d tools end in %q, want %q", n, got[len(got)-100:], want)
		}
		onlyDeclares(t, got)
	}
}
