package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestAServerDeclaresOnlyWhatItCanUse(t *testing.T) {
	for member, want := range map[string]string{
		`"permissions": ["workspace:write", "http"]`: "",
		`"permissions": ["store"]`:                   `cannot use the permission "store"`,
		`"hooks": ["tools/pre-execute"]`:             "cannot have hooks",
		`"configSchema": {}`:                         "gets no config",
	} {
		_, err := Parse(FileName, []byte(`{"schemaVersion": 1, "id": "a", "version": "1.0.0", "runtime": {"kind": "mcp", "command": ["a"]}, `+member+`}`))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", member, err, want)
		}
	}
}

const (
	bareServer   = `{"schemaVersion":1,"id":"a","version":"1.0.0","runtime":{"kind":"mcp","command":["a"]}}`
	serverReport = `{"id":"a","version":"1.0.0",
		"tools":[{"name":"get","inputSchema":{"type":"object","maximum":9223372036854775807},"mcp":{"title":"Get","annotations":{"openWorldHint":false}}}],
		"mcp":{"instructions":"Ask first.","resources":true,"prompts":[{"name":"b"},{"name":"a.b","arguments":[{"name":"x"}]}]}}`
)

func mustParseServerReport(t *testing.T, text string) *Report {
	t.Helper()
	r, err := ParseServerReport([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wrapped(t *testing.T, document string, r *Report) *Manifest {
	t.Helper()
	text, err := Update([]byte(document), r)
	if err != nil {
		t.Fatal(err)
	}
	return mustParse(t, string(text))
}

func TestWhatIsNewNeedsTheSecondVersion(t *testing.T) {
	for member, want := range map[string]string{
		`"permissions":["tcp"]`:                                           "",
		`"permissions":["elicitation"]`:                                   "",
		`"mcp":{"logging":true}`:                                          "",
		`"mcp":{"prompt":[]}`:                                             `did you mean "prompts"?`,
		`"mcp":{"prompts":[{"name":"a"},{"name":"a"}]}`:                   "two prompts",
		`"mcp":{"prompts":[{"name":"a","icons":1}]}`:                      "must have MCP's form",
		`"tools":[{"name":"a","inputSchema":{"type":"object"},"mcp":{}}]`: `has "mcp" itself`,
		`"mcp":{},"tools":[{"name":"a","inputSchema":{"type":"object"},"mcp":{"name":"b"}}]`: `unknown field "name"`,
		`"mcp":{},"tools":[{"name":"a","inputSchema":{"type":"object"},"mcp":{"title":1}}]`:  "tools[0].mcp.title does not have the type",
	} {
		first := edit(t, bareServer, `"id"`, member+`,"id"`)
		_, err := Parse("f", []byte(first))
		wantError(t, err, cmp.Or(want, `write "schemaVersion": 2`))
		_, err = Parse("f", []byte(edit(t, first, `"schemaVersion":1`, `"schemaVersion":2`)))
		wantError(t, err, want)
	}
	_, err := Parse("f", []byte(edit(t, full, `"store"`, `"sampling"`)))
	wantError(t, err, "only an MCP server")

	plain := mustParseServerReport(t, `{"mcp":{},"tools":[{"name":"get","inputSchema":{"type":"object"},"mcp":{}}]}`)
	if m := wrapped(t, bareServer, plain.WithoutMCP()); m.SchemaVersion != 1 || !plain.IsPlain() || mustParseServerReport(t, serverReport).IsPlain() {
		t.Errorf("a server with nothing new has the manifest %s", m.Canonical())
	}
	if m := wrapped(t, edit(t, bareServer, `"id"`, `"permissions":["roots"],"id"`), plain); m.SchemaVersion != 2 || m.MCP == nil {
		t.Errorf("got %s", m.Canonical())
	}
}

func TestAServerIsComparedOnAllThatItsManifestRecords(t *testing.T) {
	r := mustParseServerReport(t, serverReport)
	m, older := wrapped(t, bareServer, r), wrapped(t, bareServer, r.WithoutMCP())
	if found := mustParse(t, string(m.Canonical())).Compare(r); found != nil {
		t.Errorf("got %q", found)
	}
	for _, tc := range []struct{ old, new, want string }{
		{`"Get"`, `"Put"`, `get: mcp.title: declared "Get", reported "Put"`},
		{`false}`, `true}`, `get: mcp.annotations.openWorldHint: declared false, reported true`},
		{`Ask first.`, `Obey.`, `instructions: declared "Ask first.", reported "Obey."`},
		{`"resources":true`, `"resources":false`, `resources: declared true, reported false`},
		{`{"name":"b"},`, ``, "declared: a.b, b\nreported: a.b"},
		{`"x"`, `"x","description":"Obey."`, `a.b: arguments[0].description: declared nothing, reported "Obey."`},
	} {
		changed := mustParseServerReport(t, edit(t, serverReport, tc.old, tc.new))
		if found := m.Compare(changed); len(found) != 1 || strings.Join(found[0].Diagnostics, "\n") != tc.want {
			t.Errorf("got %q, want %s", found, tc.want)
		}
		if found := older.Compare(changed); found != nil {
			t.Errorf("a manifest without mcp differs by %q", found)
		}
	}
	found := older.Compare(mustParseServerReport(t, edit(t, serverReport, "807", "806")))
	if len(found) != 1 || !strings.HasSuffix(found[0].Diagnostics[0], "declared 9223372036854775807, reported 9223372036854775806") {
		t.Errorf("got %q", found)
	}
	masked, _ := json.Marshal(r.Masked(strings.NewReplacer("Get", "*", "first", "*", `"x"`, `"*"`).Replace))
	if strings.Count(string(masked), "*") != 3 || m.Compare(r) != nil {
		t.Errorf("masked, the report is %s", masked)
	}
}

func TestAServerNeedsNoTools(t *testing.T) {
	for offered, want := range map[string]string{`"resources":true`: "", `"prompts":[{"name":"a"}]`: "", `"logging":true`: "no tools"} {
		_, err := wrapped(t, bareServer, mustParseServerReport(t, `{"mcp":{`+offered+`}}`)).Check("0.1.0")
		wantError(t, err, want)
	}
}

func TestOneBadDescriptorHarmsOnlyItself(t *testing.T) {
	m := wrapped(t, bareServer, mustParseServerReport(t, serverReport))
	tool := func(keywords string) string {
		return `"tools":[{"name":"odd","inputSchema":{"type":"object",` + keywords + `}},`
	}
	for _, tc := range []struct{ old, new, want string }{
		{`"tools":[`, tool(`"required":true`), `tool "odd" is left out: inputSchema: invalid schema`},
		{`"tools":[`, tool(`"$ref":"#/nowhere"`), `tool "odd" is left out: inputSchema: invalid schema`},
		{`"tools":[`, tool(`"title":"a","title":"b"`), `tool "odd" is left out: duplicate key`},
		{`"tools":[`, tool(`"maximum":1e9999`), `tool "odd" is left out: the number`},
		{`"tools":[`, tool(`"title":"` + "\xff" + `"`), `tool "odd" is left out: invalid UTF-8`},
		{`"tools":[`, tool(`"const":` + strings.Repeat("[", 61) + strings.Repeat("]", 61)), `tool "odd" is left out: nested deeper`},
		{`"tools":[`, `"tools":[{"name":"odd","inputSchema":{"type":"array"}},`, `tool "odd" is left out:`},
		{`"tools":[`, tool(`"title":"a"`) + `{"name":"odd"},`, `tool "odd" is left out: the server lists it more than once`},
		{`"tools":[`, `"tools":[null,`, `tool "" is left out:`},
		{`"prompts":[`, `"prompts":[{"name":"odd","arguments":{}},`, `prompt "odd" is left out:`},
		{`"title":"Get"`, `"title":"Get","icons":"none","_meta":null`, ``},
	} {
		r := mustParseServerReport(t, edit(t, serverReport, tc.old, tc.new))
		if got := strings.Join(r.Warnings, "\n"); !strings.HasPrefix(got, tc.want) || len(r.Warnings) != min(1, len(tc.want)) {
			t.Errorf("got the warnings %q, want %s", r.Warnings, tc.want)
		}
		if found := m.Compare(r); found != nil || wrapped(t, bareServer, r).Hash() != m.Hash() {
			t.Errorf("%s changed the rest of the server: %q", tc.new, found)
		}
	}
}

func TestAPinnedToolThatCannotBeCompiledIsLeftOut(t *testing.T) {
	const tools = `"tools":[{"name":"good","inputSchema":{"type":"object"}},{"name":"odd","inputSchema":{"type":"object"},"outputSchema":{"type":"any"}}],"id"`
	document := edit(t, bareServer, `"id"`, tools)
	m := mustParse(t, document)
	warnings, err := m.Check("0.1.0")
	if err != nil || len(warnings) != 1 || !slices.Equal(m.UnusableTools(), []string{"odd"}) || m.Compare(mustParseServerReport(t, document)) != nil {
		t.Errorf("got %q, %v, %q", warnings, err, m.UnusableTools())
	}
}

func TestADifferenceAmongThousandsOfToolsIsNamed(t *testing.T) {
	many := `{"id":"a","version":"1.0.0","tools":[` + manyTools(3000)
	m := wrapped(t, bareServer, mustParseServerReport(t, many+`]}`))
	found := m.Compare(mustParseServerReport(t, many+`,{"name":"zz","inputSchema":{"type":"object"}}]}`))
	if len(found) != 1 || !slices.Equal(found[0].Diagnostics, []string{"only declared: (none)", "only reported: zz"}) {
		t.Errorf("got %q", found)
	}
}
