package composition

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func parseTrusting(source string, patterns ...string) (*File, error) {
	text := fmt.Sprintf("version: 1\npackages: [{source: %q}]\ntrust:\n", source)
	for _, pattern := range patterns {
		text += fmt.Sprintf("  - {source: %q, keys: [keys/a.pub]}\n", pattern)
	}
	return Parse("frockhost.yaml", []byte(text))
}

func TestNoSpellingOfASourceSlipsPastItsTrustEntry(t *testing.T) {
	for pattern, sources := range map[string]struct{ matched, unmatched []string }{
		"oci://registry.example.com/team/*": {
			[]string{"oci://registry.example.com/team/guard:1", "oci://Registry.Example.com:443/team/a/b", "oci://registry.example.com:5000/team/a"},
			[]string{"oci://registry.example.com/team", "oci://registry.example.com/teams/a", "oci://registry.example.com.test/team/a", "git+https://registry.example.com/team/a"},
		},
		"oci://*.example.com/guard":   {[]string{"oci://a.b.example.com/guard"}, []string{"oci://test/a.example.com/guard"}},
		"oci://127.0.0.1:5000/guard":  {[]string{"oci://localhost:05000/guard", "oci://[::1]:5000/guard"}, []string{"oci://localhost:5001/guard"}},
		"oci://docker.io/team/guard/": {[]string{"oci://index.docker.io/team/guard", "oci://registry-1.docker.io/team/guard"}, nil},
		"oci://*":                     {[]string{"oci://example.com/a/b"}, []string{"git+https://example.com/a", "./a", "builtin:files"}},
		"git+ssh://git@Example.com:22/Team/plugins.git": {
			[]string{
				"git+https://example.com/team/plugins", "git+https://EXAMPLE.com.:443/TEAM/Plugins.GIT/?ref=v1", "git+ssh://me@example.com:2222/team/plugins.git",
				"git+https://example.com/team/plugins/.git//guard", "git+https://example.com/x/../team/./%70lugins", "git+https://ｅxample.com/team/plugins",
			},
			[]string{"git+https://example.com/team/plugins2", "git+https://example.com/team/plugins/other"},
		},
		"git+https://example.com/p.git//guard*": {[]string{"git+https://example.com/p//guards/a/"}, []string{"git+https://example.com/p//other", "git+https://example.com/p"}},
		"git+file:///srv/*":                     {[]string{"git+file:///srv/a.git", "git+file://localhost/srv/a"}, []string{"git+https://example.com/srv/a"}},
	} {
		for _, source := range slices.Concat(sources.matched, sources.unmatched) {
			f, err := parseTrusting(source, pattern)
			if err != nil {
				t.Errorf("%s: %v", source, err)
			} else if got := len(f.Members()[0].Trust) > 0; got != slices.Contains(sources.matched, source) {
				t.Errorf("whether %s matches %s is %v", pattern, source, got)
			}
		}
	}
}

func TestEveryEntryThatMatchesAppliesAndAnyOtherIsAWarning(t *testing.T) {
	f, err := parseTrusting("oci://example.com/team/guard:1", "oci://*", "oci://example.com/team", "oci://example.com/team/*")
	if err != nil {
		t.Fatal(err)
	}
	applied := f.Members()[0].Trust
	if len(applied) != 2 || applied[1].Keys[0] != filepath.Join(f.Dir(), "keys", "a.pub") {
		t.Errorf("got %+v, want the first entry and the last", applied)
	}
	const want = `the trust entry for "oci://example.com/team" at frockhost.yaml:5:5 matches no package`
	if warnings := f.Plan(nil).Warnings; len(warnings) != 1 || warnings[0].Message != want {
		t.Errorf("got %+v, want only %q", warnings, want)
	}
}

func TestATrustEntryThatCouldCheckNothingIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		`{source: "*", keys: [a]}`:                                "write a pattern as a source is written",
		`{source: ./plugins/*, keys: [a]}`:                        "write a pattern as a source is written",
		`{source: "https://example.com/*", keys: [a]}`:            "write a pattern as a source is written",
		`{source: "oci://example.com/a:1.0", keys: [a]}`:          "no tag, digest or ref",
		`{source: "git+https://example.com/a?ref=v1", keys: [a]}`: "no tag, digest or ref",
		`{source: "oci://example.com", keys: [a]}`:                "needs a path",
		`{source: "oci://*"}`:                                     `missing field "keys"`,
		`{source: "oci://*", keys: []}`:                           "at least one public key",
		`{source: "oci://*", keys: null}`:                         "at least one public key",
		`{source: "oci://*", keys: ["ssh-ed25519 AAAAC3"]}`:       "save the public key in a file",
		`{source: "oci://*", keys: ["${cwd}/a.pub"]}`:             "cannot depend on ${cwd}",
	} {
		if _, err := Parse("frockhost.yaml", []byte("version: 1\ntrust: ["+entry+"]\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func FuzzEverySourceIsMatchedByThePatternForItsKind(f *testing.F) {
	for _, source := range []string{"oci://[::1]:5000/a/b:1", "git+ssh://git@example.com:22/~me/a.git//b?ref=v1", "git+file:///a%20b", "git+https://a/.git"} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, _ = parseTrustPattern(source)
		r, err := ParseFetched(source)
		if err != nil {
			return
		}
		all, _ := parseTrustPattern(map[SourceKind]string{OCISource: "oci://*", GitSource: "git+https://*"}[r.Kind])
		if !all.matches(placeOf(r)) {
			t.Errorf("%q is at %+v", source, placeOf(r))
		}
	})
}

func FuzzWildcardsMatchAsARegularExpressionWould(f *testing.F) {
	f.Add("a*b*b", "abb")
	f.Add("ab*ba", "aba")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		expression, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		if err == nil && !strings.ContainsRune(pattern, '\uFFFD') && wildcardMatch(pattern, s) != expression.MatchString(s) {
			t.Errorf("whether %q matches %q is %v", pattern, s, wildcardMatch(pattern, s))
		}
	})
}
