package install

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
)

func TestAPythonVersionBecomesASemanticOne(t *testing.T) {
	for version, want := range map[string]string{
		"1": "1.0.0", "2025.9.25": "2025.9.25", "1.2rc1": "1.2.0-rc1", "1!1.2.3.4.post5": "1.2.3+4.post5", "0.1.0a2.dev3+local": "0.1.0-a2.dev3",
	} {
		got := semVerOf(version)
		if _, err := semver.StrictNewVersion(got); got != want || err != nil {
			t.Errorf("%s gave %s, want %s: %v", version, got, want, err)
		}
	}
}

func FuzzRequirements(f *testing.F) {
	f.Add("A_b[c]==1.0 ; os_name == 'nt' \\\n  --hash=sha256:" + strings.Repeat("0", 64) + " # via d\n")
	f.Fuzz(func(t *testing.T, content string) {
		lock := parseRequirements(content, "3.12")
		written := formatRequirements(lock.requirements)
		if again := parseRequirements(written, "3.12"); again.fault != nil || !reflect.DeepEqual(again.requirements, lock.requirements) {
			t.Errorf("%q was written as %q, which reads differently: %v", content, written, again.fault)
		}
		if bare := strings.ReplaceAll(written, "--hash=sha256:", ""); strings.ContainsAny(bare, "@/:$#") || strings.Contains("\n"+bare, "\n-") {
			t.Errorf("uv would get %q", written)
		}
	})
}

func FuzzNPMLock(f *testing.F) {
	const hash = `"integrity": "sha1-AAAAAAAAAAAAAAAAAAAAAAAAAAA="`
	f.Add(`{"packages": {"": {"dependencies": {"a": "1"}}, "node_modules/a": {"version": "1.0.0", "optionalDependencies": {"b": "1"}, ` + hash + `},
		"node_modules/a/node_modules/b": {"name": "c", "version": "1.0.0", "os": "linux", ` + hash + `}}}`)
	f.Fuzz(func(t *testing.T, content string) {
		var lock npmLock
		if json.Unmarshal([]byte(content), &lock) != nil || strings.Contains(content, "null") {
			return
		}
		paths, err := lock.choose(Platform{"linux", "amd64"})
		if err != nil {
			return
		}
		plan := lock.plan(paths)
		if err := plan.check(); err != nil {
			t.Errorf("npm would get an unsafe plan: %v", err)
		}
	})
}
