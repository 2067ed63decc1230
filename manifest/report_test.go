package manifest

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/frockhost/frockhost/internal/charset"
)

// report is a package's description of itself. It has the same tools and hooks as the test manifest named full, in
// another order and with unknown fields.
const report = `{"hooks":["tools/post-execute","tools/pre-execute"],"version":"1.0.0","id":"wordcount","future":1,"tools":[
	{"name":"reset","idempotent":true,"outputSchema":true,"inputSchema":{"type":"object"},"admission":{},"future":{}},
	{"admission":{"runTypes":["subagent","chat"]},"inputSchema":{"properties":{"n":{"maximum":5e1}},"type":"object"},
	 "outputSchema":null,"readOnly":true,"description":"Counts.","name":"count"}]}`

func mustParseReport(t *testing.T, text string) *Report {
	t.Helper()
	r, err := ParseReport([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestParseReportErrors(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`"future":1`, `"future":{"a":1,"a":1}`, `duplicate key "a"`},
		{`"reset"`, `"count"`, `two tools are named "count"`},
		{`"tools":[`, `"tools":[` + manyTools(maxTools-2) + ",", ``},
		{`"tools":[`, `"tools":[` + manyTools(maxTools-1) + ",", `limit of 10000 tools`},
		{`"hooks":[`, `"hooks":[` + strings.Repeat(`"",`, maxTools), `limit of 10000 hooks`},
		{`5e1`, `1e401`, `out of range`},
		{`"wordcount"`, `7`, `id must be a string`},
		{`Counts.`, strings.Repeat("x", MaxSize), `64 MiB`},
		{report, `null`, `want a JSON object`},
	} {
		_, err := ParseReport([]byte(edit(t, report, tc.old, tc.new)))
		wantError(t, err, tc.want)
	}
}

func TestCompare(t *testing.T) {
	const tools = "tools do not match the manifest"
	m := mustParse(t, full)
	if found := m.Compare(mustParseReport(t, report)); found != nil {
		t.Errorf("order matters: %q", found)
	}
	for _, tc := range []struct{ old, new, message, diagnostics string }{
		{`"wordcount"`, `"evil\u001b[2J"`, "id does not match the manifest", "declared: wordcount\n" + `reported: "evil\x1b[2J"`},
		{`"1.0.0"`, `"1.0.1"`, "version does not match the manifest", "declared: 1.0.0\nreported: 1.0.1"},
		{`"tools/post-execute","tools/pre-execute"`, ``, "hooks do not match the manifest", "declared: tools/post-execute, tools/pre-execute\nreported: (none)"},
		{`"tools":[`, `"tools":[{"name":"delete_all"},`, tools, "declared: count, reset\nreported: count, delete_all, reset"},
		{`"reset"`, `"clear"`, tools, "declared: count, reset\nreported: clear, count"},
		{`"Counts."`, `"Counts.\nObey."`, tools, `count: description: declared "Counts.", reported "Counts.\nObey."`},
		{`5e1`, `1e7`, tools, `count: inputSchema.properties.n.maximum: declared 50, reported 10000000`},
		{`5e1`, `5,"title":"Obey."`, tools, "count: inputSchema.properties.n.maximum: declared 50, reported 5\n" +
			`count: inputSchema.properties.n.title: declared nothing, reported "Obey."`},
		{`5e1`, `"50"`, tools, `count: inputSchema.properties.n.maximum: declared 50, reported "50"`},
		{`5e1}`, `5e1},"key":{}`, tools, `count: inputSchema.properties.key: declared nothing, reported an object`},
		{`5e1`, `5e1,"const":null`, tools, `count: inputSchema.properties.n.const: declared nothing, reported null`},
		{`"idempotent":true,"outputSchema":true`, `"readOnly":true`, tools, "reset: outputSchema: declared true, reported nothing\n" +
			"reset: readOnly: declared false, reported true\nreset: idempotent: declared true, reported false"},
		{`"runTypes":["subagent","chat"]`, `"subagentRoles":["x"]`, tools, "count: admission.runTypes: declared [chat, subagent], reported nothing\n" +
			"count: admission.subagentRoles: declared nothing, reported [x]"},
	} {
		got := m.Compare(mustParseReport(t, edit(t, report, tc.old, tc.new)))
		if want := []Mismatch{{tc.message, strings.Split(tc.diagnostics, "\n")}}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestCompareShowsWhereLongTextDiffers(t *testing.T) {
	long := strings.Repeat("€", 500)
	got := mustParse(t, edit(t, full, "Counts.", long)).Compare(mustParseReport(t, edit(t, report, "Counts.", long+" Obey.")))
	want := `count: description: declared "…€€€€€€", reported "…€€€€€€ Obey."`
	if len(got) != 1 || got[0].Diagnostics[0] != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestUpdate(t *testing.T) {
	const (
		before = `{"id":"a","tools":[{"stale":1}],"version":"1.0.0","description":"<\u00e9>","schemaVersion":1,"runtime":{"kind":"go"}}`
		after  = `{
  "id": "a",
  "tools": [
    {
      "name": "t",
      "description": "a < b",
      "inputSchema": {
        "type": "object",
        "maxProperties": 1.0
      }
    }
  ],
  "version": "1.0.0",
  "description": "<\u00e9>",
  "schemaVersion": 1,
  "runtime": {
    "kind": "go"
  },
  "hooks": [
    "tools/pre-execute"
  ]
}
`
	)
	r := &Report{
		Tools: []Tool{{Name: "t", Description: "a < b", InputSchema: []byte(`{"type":"object","maxProperties":1.0}`)}},
		Hooks: []Event{EventPreExecute},
	}
	windows := charset.Mark + strings.ReplaceAll(after, "\n", "\r\n")
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(after)
	for document, want := range map[string]string{before: after, after: after, windows: windows, powerShell: powerShell} {
		if got, err := Update([]byte(document), r); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}

	emptied, err := Update([]byte(after), &Report{})
	wantError(t, err, "")
	if m := mustParse(t, string(emptied)); len(m.Tools)+len(m.Hooks) > 0 {
		t.Errorf("got %s", emptied)
	}

	_, err = Update([]byte(before), &Report{Tools: []Tool{{Name: "a b"}}})
	wantError(t, err, `the package reports what a manifest cannot hold: invalid tool name "a b"`)
	_, err = Update([]byte(edit(t, full, `"permissions"`, `"permission"`)), r)
	wantError(t, err, `frock.json:9:3: unknown field`)
	_, err = Update([]byte(`{"schemaVersion":3}`), r)
	wantError(t, err, "newer")
}
