package manifest

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const bare = `{"schemaVersion":1,"id":"a","version":"1.0.0","runtime":{"kind":"go"}}`
	for _, tc := range []struct{ old, new, host, warning, err string }{
		{"", "", "0.1.0", "", ""},
		{"", "", "0.2.0-rc.1", "", ""},
		{"", "", "0.0.9", "", "needs frockhost >=0.1.0, and this is 0.0.9"},
		{full, bare, "0.1.0", "", "no tools and no hooks"},
		{`{"maximum": 50}`, `{"$ref": "#"}`, "0.1.0", "", ""},
		{`"properties"`, `"$ref": "#", "properties"`, "0.1.0", "", `tool "count": inputSchema: the schema has an endless cycle`},
		{`"outputSchema": true`, `"outputSchema": {"$ref": "a.json"}`, "0.1.0", "", `tool "reset": outputSchema: the schema refers to another`},
		{`{"type": "object"}`, `{"type": 1}`, "0.0.9", "", "fits\nconfigSchema: invalid schema: type:"},
		{`"properties"`, `"oneOf": [{}], "properties"`, "0.1.0", `tool "count": inputSchema has "oneOf" at its root`, ""},
		{`{"maximum": 50}`, `{"oneOf": [{}]}`, "0.1.0", "", ""},
	} {
		warnings, err := mustParse(t, edit(t, full, tc.old, tc.new)).Check(tc.host)
		wantError(t, err, tc.err)
		if got := strings.Join(warnings, "\n"); !strings.HasPrefix(got, tc.warning) || (got == "") != (tc.warning == "") {
			t.Errorf("got warnings %q, want %q", warnings, tc.warning)
		}
	}
	_, err := (&Manifest{SchemaVersion: 1, ID: "Built In Code"}).Check("0.1.0")
	wantError(t, err, "invalid id")
}

func TestSatisfies(t *testing.T) {
	for _, tc := range []struct {
		version, constraint string
		want                bool
	}{
		{"1.3.0", "^1.2.0", true},
		{"2.0.0", "^1.2.0", false},
		{"1.3.0-rc.1", "^1.2.0", false},
		{"1.3.0-rc.1", ">=1.3.0-0", true},
		{"1.3.0", "latest", false},
	} {
		if got := (&Manifest{Version: tc.version}).Satisfies(tc.constraint); got != tc.want {
			t.Errorf("%s in %s: got %v", tc.version, tc.constraint, got)
		}
	}
}
