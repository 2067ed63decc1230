package schema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// doubling returns a schema of n definitions, each using the next one twice.
func doubling(n int, format string) string {
	var defs strings.Builder
	for i := range n {
		fmt.Fprintf(&defs, `"d%d":`, i)
		fmt.Fprintf(&defs, format+",", fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d0","$defs":{%s"d%d":{"type":"string"}}}`, &defs, n)
}

func TestCompile(t *testing.T) {
	const (
		sideBySide = `{"allOf":[%[1]s,%[1]s]}`
		nested     = `{"properties":{"a":%[1]s,"b":%[1]s}}`
	)
	for _, tc := range []struct{ name, schema, want string }{
		{"true", `true`, ""},
		{"tree", `{"properties":{"children":{"items":{"$ref":"#"}}}}`, ""},
		{"mutual recursion", `{"$ref":"#/$defs/a","$defs":{"a":{"items":{"$ref":"#/$defs/b"}},"b":{"anyOf":[{"$ref":"#/$defs/a"},{"type":"null"}]}}}`, ""},
		{"dynamic tree", `{"$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}`, ""},
		{"own id", `{"$id":"https://example.com/s","items":{"$ref":"https://example.com/s"}}`, ""},
		{"self", `{"$ref":"#"}`, "endless cycle"},
		{"self in draft 7", `{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#"}`, "endless cycle"},
		{"cycle below a property", `{"properties":{"a":{"anyOf":[{"not":{"$ref":"#/properties/a"}}]}}}`, `endless cycle: "#/properties/a"`},
		{"conditional cycle", `{"dependentSchemas":{"a":{"$ref":"#"}}}`, "endless cycle"},
		{"dynamic cycle", `{"$dynamicAnchor":"n","$dynamicRef":"#n"}`, "endless cycle"},
		{"dynamic scope", `{"$dynamicAnchor":"n","items":{"$id":"x","$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}}`, "dynamic reference"},
		{"relative reference", `{"$ref":"other.json"}`, `another document, "other.json"`},
		{"metaschema reference", `{"$ref":"https://json-schema.org/draft/2020-12/schema"}`, "another document"},
		{"dangling reference", `{"$ref":"#/$defs/gone"}`, `"#/$defs/gone" not found`},
		{"small in place", doubling(8, sideBySide), ""},
		{"large in place", doubling(80, sideBySide), "too large once"},
		{"small nested", doubling(8, nested), ""},
		{"large nested", doubling(80, nested), "too large once"},
		{"many parts", `{"anyOf":[` + strings.Repeat("{},", maxParts) + `{}]}`, "too large"},
		{"bad keyword", `{"properties":{"a":{"type":"text"}}}`, `properties.a.type: must be one of "array"`},
		{"bad new keyword", `{"prefixItems":3}`, "prefixItems: got number, want array"},
		{"bad pattern", `{"pattern":"("}`, "pattern: must be a valid regex"},
		{"huge exponent", `{"maximum":1e999999999}`, "out of range"},
		{"no schema", `[]`, "invalid schema"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Compile([]byte(tc.schema))
			wantError(t, err, tc.want)
		})
	}
}

func TestCompileReadsNoFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	ref := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}
	schema := fmt.Sprintf(`{"$ref":%q}`, &ref)

	stock := jsonschema.NewCompiler()
	wantError(t, stock.AddResource(baseURL, mustParse(t, schema).tree), "")
	if _, err := stock.Compile(baseURL); err != nil {
		t.Fatalf("without the guard, the file should load: %v", err)
	}
	_, err := compileDraft(mustParse(t, schema).tree, jsonschema.Draft2020, oneDialect)
	wantError(t, err, "failing loading")
	_, err = Compile([]byte(schema))
	wantError(t, err, "another document")
}

func TestCompileFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the compiler fetched %s", r.URL)
	}))
	defer server.Close()
	for _, keyword := range []string{"$ref", "$schema"} {
		_, err := Compile(fmt.Appendf(nil, `{%q:%q}`, keyword, server.URL+"/s"))
		wantError(t, err, "another document")
	}
}

func TestCompileCachesByContent(t *testing.T) {
	raw := []byte(`{"const":"a"}`)
	first, err := Compile(raw)
	wantError(t, err, "")
	raw[10] = 'b'
	if mustCompile(t, `{"const":"a"}`) != first || mustCompile(t, string(raw)) == first {
		t.Error("the cache does not follow the content")
	}
	wantError(t, first.Validate(mustParse(t, `"a"`)), "")
}

func TestALargePatternKeepsItsMeaning(t *testing.T) {
	for _, tc := range []struct{ pattern, good, bad string }{
		{`^[\pL ]{1,50}$`, "José", "José!"},
		{`^[[:alnum:]_.-]{1,1000}$`, "abc", "a_x-]"},
		{`^([\p{L}\p{N}]+[ -]?){1,20}$`, "a b", strings.Repeat("a", 40) + "!"},
		{`^a|b$`, "xb", "xa"},
		{`(?i)^a$`, "A", "b"},
	} {
		re, err := new(patterns).compile(tc.pattern)
		if err != nil || re.String() != tc.pattern || !re.MatchString(tc.good) || re.MatchString(tc.bad) {
			t.Errorf("%s must match %q and not %q: %v", tc.pattern, tc.good, tc.bad, err)
		}
	}
}

func TestLimitsOnPatternsAndValues(t *testing.T) {
	for _, over := range []int{0, 1} {
		for limit, pattern := range map[string]string{
			"16 KiB":              strings.Repeat("a", maxPattern+over),
			"256 Unicode classes": strings.Repeat(`\pL`, maxClasses+over),
			"100000 steps":        strings.Repeat("a{999}", maxSteps/2000+over),
		} {
			_, err := Compile(fmt.Appendf(nil, `{"pattern":%q}`, pattern))
			if (err != nil) != (over > 0) || err != nil && !strings.Contains(err.Error(), "limit of "+limit) {
				t.Errorf("%d over the limit of %s: %v", over, limit, err)
			}
		}
		_, err := Parse([]byte("[0" + strings.Repeat(",0", MaxValues-2+over) + "]"))
		if (err != nil) != (over > 0) || err != nil && !strings.Contains(err.Error(), "limit of 500000 values") {
			t.Errorf("%d values over the limit: %v", over, err)
		}
	}
}
