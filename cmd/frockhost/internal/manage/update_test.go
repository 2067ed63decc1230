package manage

import (
	"strings"
	"testing"
)

func TestAVersionTagMovesWithinItsStyleAndItsMajorVersion(t *testing.T) {
	tags := strings.Fields(`latest 1.4 0.1.0 0.9.0 1.2.0 1.9.0 1.10.0 1.11.0-rc.1 2.0.0 3.0.0-beta v1.3.0 01.20.0
		guard/v1.2.0 guard/v1.5.0 guard-2/v1.7.0 other/v1.8.0 @team/guard@1.6.0 y2025.9.1 cal/2025.1.1 cal/2026.1.14`)
	for from, want := range map[string]string{
		"1.2.0":             "1.10.0 2.0.0",
		"0.1.0":             "0.9.0 2.0.0",
		"2.0.0":             "2.0.0 2.0.0",
		"1.10.0-rc.1":       "1.11.0-rc.1 3.0.0-beta",
		"v1.0.0":            "v1.3.0 v1.3.0",
		"guard/v1.2.0":      "guard/v1.5.0 guard/v1.5.0",
		"guard-2/v1.0.0":    "guard-2/v1.7.0 guard-2/v1.7.0",
		"@team/guard@1.0.0": "@team/guard@1.6.0 @team/guard@1.6.0",
		"cal/2025.1.1":      "cal/2026.1.14 cal/2026.1.14",
	} {
		r, ok := releaseOf(from)
		if !ok {
			t.Fatalf("%s is no release", from)
		}
		if compatible, latest := r.newest(tags); compatible.tag+" "+latest.tag != want {
			t.Errorf("%s moves to %s, and the latest is %s; want %s", from, compatible.tag, latest.tag, want)
		}
	}
	for _, moving := range []string{"latest", "1.4", "v1", "main", "", "y2025.9.1"} {
		if _, ok := releaseOf(moving); ok {
			t.Errorf("%q is taken for a release", moving)
		}
	}
	for version, want := range map[string]string{"1.2.0": "guard/v1.2.0", "v1.5.0": "guard/v1.5.0", "other/v1.8.0": "other/v1.8.0", "main": "main"} {
		if got := chosenRef(version, "guard/v", tags); got != want {
			t.Errorf("%s chooses %s, want %s", version, got, want)
		}
	}
}

func TestANewEntryPointKeepsTheUsersWords(t *testing.T) {
	for _, c := range []struct{ old, fresh, want string }{
		{"node --no-warnings node_modules/s/a.js stdio", "node node_modules/s/a.js", "node --no-warnings node_modules/s/a.js stdio"},
		{"node --no-warnings node_modules/s/a.js stdio", "node node_modules/s/b.js", "node --no-warnings node_modules/s/b.js stdio"},
		{"node --no-warnings node_modules/s/a.js stdio", "node_modules/s/native", "node_modules/s/native stdio"},
		{"site-packages/bin/s -q", "python3.12 -I start.py", "python3.12 -I start.py -q"},
		{"node mine.js", "node node_modules/s/b.js", "node mine.js"},
	} {
		if got := strings.Join(mergedCommand(strings.Fields(c.old), strings.Fields(c.fresh)), " "); got != c.want {
			t.Errorf("%s with %s gives %s, want %s", c.old, c.fresh, got, c.want)
		}
	}
}
