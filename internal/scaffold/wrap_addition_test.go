package scaffold

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

var someNeeds = Needs{
	Args: []string{"-v"}, Env: map[string]string{"KEY": "${secret:api.key}"}, TCP: []string{"db:1"}, Allow: []manifest.Permission{manifest.PermRoots},
}

// planIn plans to give ./s its needs in a new folder, whose composition has the given text.
func planIn(t *testing.T, doc string, needs Needs) *Addition {
	t.Helper()
	t.Chdir(t.TempDir())
	if doc != "" {
		must(t, os.WriteFile(composition.FileName, []byte(doc), 0o600))
	}
	a, err := PlanAddition(composition.FileName, "s", needs)
	must(t, err)
	return a
}

func TestAnAdditionKeepsTheRestOfTheFile(t *testing.T) {
	const (
		entry   = "- source: ./s\n  args: [\"-v\"]\n  grants:\n    tcp: [\"db:1\"]\n    env: {KEY: \"${secret:api.key}\"}\n    roots: true\n"
		secrets = "secrets:\n  api.key: {env: API_KEY}\n"
		grants  = `{"tcp": ["db:1"], "env": {"KEY": "${secret:api.key}"}, "roots": true}`
	)
	indented := "  " + strings.ReplaceAll(strings.TrimSuffix(entry, "\n"), "\n", "\n  ") + "\n"
	for _, tc := range []struct{ name, before, after string }{
		{"no packages", "version: 1\n# a", "version: 1\n# a\npackages:\n" + indented + secrets},
		{"empty list", "version: 1\npackages: [] # none\n\n# end\n", "version: 1\npackages: # none\n" + indented + secrets + "\n# end\n"},
		{
			"other secrets", "secrets:\n    a: {env: A} # mine\npackages:\n- source: builtin:files\n# why\nversion: 1\n",
			"secrets:\n    a: {env: A} # mine\n    api.key: {env: API_KEY}\npackages:\n- source: builtin:files\n" + entry + "# why\nversion: 1\n",
		},
		{
			"declared secret", "version: 1\nsecrets: {api.key: {file: ./k}}\npackages:\n",
			"version: 1\nsecrets: {api.key: {file: ./k}}\npackages:\n" + indented,
		},
		{
			"empty secrets", "version: 1\nsecrets: # later\npackages:\n",
			"version: 1\nsecrets: {api.key: {env: API_KEY}} # later\npackages:\n" + indented,
		},
		{
			"JSON", "{\n\t\"version\": 1,\n\t\"x-a\": \"\\u00e9\\\"\", \"packages\": []\n}",
			"{\n\t\"version\": 1,\n\t\"x-a\": \"\\u00e9\\\"\", \"packages\": [{\"source\": \"./s\", \"args\": [\"-v\"], \"grants\": " + grants + "}],\n\t" +
				`"secrets": {"api.key": {"env": "API_KEY"}}` + "\n}",
		},
		{
			"listed in blocks",
			"version: 1\npackages:\n  - source: ./s\n    args: [a,\n      b] # x\n    grants:\n      roots: false # y\n      tcp:\n      - a:2\n      env:\n        KEY: a, b#c\n  - source: ./t\n",
			"version: 1\npackages:\n  - source: ./s\n    args: [\"-v\"] # x\n    grants:\n      roots: true # y\n      tcp:\n      - a:2\n      - \"db:1\"\n      env:\n" +
				"        KEY: \"${secret:api.key}\"\n  - source: ./t\n" + secrets,
		},
		{
			"listed on one line", "version: 1\npackages:\n  - {source: ./s, grants: {tcp: [\"db:1\"], env: {KEY: é, B: b}}}\n",
			"version: 1\npackages:\n  - {source: ./s, grants: {tcp: [\"db:1\"], env: {KEY: \"${secret:api.key}\", B: b}, roots: true}, args: [\"-v\"]}\n" + secrets,
		},
	} {
		for _, saved := range []func(string) string{
			strings.Clone, strings.NewReplacer("\n", "\r").Replace, func(s string) string { return charset.Mark + strings.ReplaceAll(s, "\n", "\r\n") },
		} {
			t.Run(tc.name, func(t *testing.T) {
				before := saved(tc.before)
				a := planIn(t, before, someNeeds)
				must(t, a.Check("s"))
				must(t, a.Save())
				if got := read(t, composition.FileName); got != saved(tc.after) {
					t.Errorf("got  %q\nwant %q", got, saved(tc.after))
				}
				lines := strings.Split(strings.TrimSuffix(tc.before, "\n"), "\n")
				for _, e := range a.Edits {
					lines = slices.Replace(lines, e.After, e.After+e.Replaced, e.Lines...)
				}
				if got := strings.Join(lines, "\n"); got != strings.TrimSuffix(tc.after, "\n") {
					t.Errorf("the edits give %q", got)
				}
				again, err := PlanAddition(composition.FileName, "./s/", someNeeds)
				if err != nil || again.Obstacle != nil || again.Edits != nil {
					t.Errorf("a second addition gives %+v, %v", again, err)
				}
			})
		}
	}
}

func TestAnAdditionThatCouldChangeMoreIsLeftToTheUser(t *testing.T) {
	needs := Needs{Write: []string{"d"}, HTTP: []Endpoint{{Host: "a.example", Headers: map[string]string{"x-key": "${secret:1k}"}}}}
	for packages, want := range map[string]string{
		"- {source: ./s, grants: &g {store: true}}\n- {source: ./t, grants: *g}": "cannot safely edit",
		"- {source: ./t, grants: &g {store: true}}\n- {source: ./s, grants: *g}": "cannot safely edit",
		"- &t {source: ./t, grants: {store: true}}\n- <<: *t\n  source: ./s":     "cannot safely edit",
		"- {source: ./s, grants: {workspace: [{path: ./d, exclude: [a]}]}}":      "for reading only",
		"- {source: ./s, grants: {http: [{host: a.example}]}}":                   "with other headers",
	} {
		a := planIn(t, "version: 1\npackages:\n"+packages, needs)
		if err := a.Check("s"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", packages, err, want)
		}
		f, err := composition.Parse(composition.FileName, []byte("version: 1\n"+strings.Join(a.ByHand, "\n")))
		if err != nil || f.Secrets()["1k"].Env != "_1K" || f.Members()[0].Grants.HTTP[0].Headers["X-Key"] != "${secret:1k}" {
			t.Errorf("the advice is %q: %v", a.ByHand, err)
		}
	}
}

func TestAnAdditionNeverOverwritesALaterEdit(t *testing.T) {
	for _, before := range []string{"", "version: 1\n"} {
		a := planIn(t, before, someNeeds)
		must(t, os.WriteFile(composition.FileName, []byte("# mine"), 0o600))
		if a.Save() == nil || read(t, composition.FileName) != "# mine" {
			t.Errorf("the file is now %q", read(t, composition.FileName))
		}
	}
}

func TestChangesAreTakenBack(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("a"), 0o600))
	var c Changes
	must(t, errors.Join(c.MakeFolder("x/y/"), c.Write("x/new", []byte("b")), c.Write("old", []byte("c"))))
	c.Undo()
	if entries, _ := os.ReadDir("."); len(entries) != 1 || read(t, "old") != "a" {
		t.Errorf("the folder holds %v", entries)
	}
}
