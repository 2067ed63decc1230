package composition

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

// TestSnippetsOfTheReference parses the code blocks of docs/formats.md. The page's first manifest, composition
// and lock describe one package, so they must agree.
func TestSnippetsOfTheReference(t *testing.T) {
	page := strings.ReplaceAll(mustRead(t, "../../docs/formats.md"), "\r\n", "\n")
	snippets := make(map[string][]string)
	for _, m := range regexp.MustCompile("(?ms)^```\\w* ?([^\n]*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		snippets[m[1]] = append(snippets[m[1]], m[2])
	}
	if labels := slices.Sorted(maps.Keys(snippets)); !slices.Equal(labels, []string{"errors", manifest.FileName, "frockhost.lock", FileName, "invalid"}) {
		t.Fatalf("the snippets' labels are %q", labels)
	}

	var m *manifest.Manifest
	for _, source := range slices.Backward(snippets[manifest.FileName]) {
		var err error
		m, err = manifest.Parse(manifest.FileName, []byte(source))
		if err != nil {
			t.Fatal(err)
		}
	}
	var f *File
	for _, source := range slices.Backward(snippets[FileName]) {
		f = mustParse(t, source)
	}
	for i, source := range snippets["invalid"] {
		_, err := Parse(FileName, []byte(source))
		equal(t, fmt.Sprintln(err), snippets["errors"][i])
	}

	source := f.Members()[0].Source
	plan := f.Plan([]Code{{Source: source, Manifest: m}})
	equal(t, slices.Concat(plan.Problems, plan.Warnings), nil)

	shown := snippets["frockhost.lock"][0]
	l, err := parseLock("frockhost.lock", []byte(shown))
	if err != nil {
		t.Fatal(err)
	}
	pin := NewPin(source, m)
	pin.Artifacts, pin.Build = l.Packages[0].Artifacts, l.Packages[0].Build
	equal(t, encoded(t, &Lock{Project: l.Project, Packages: []Pin{pin}}), shown)
}
