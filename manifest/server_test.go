package manifest

import (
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
