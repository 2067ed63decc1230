package edit

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An example is a composition before and after an edit. Both get the line "version: 1" first, unless they have it.
type example struct{ name, before, after string }

func versioned(text string) string {
	if strings.Contains(text, "version") {
		return text
	}
	return "version: 1\n" + text
}

func parsed(t testing.TB, text string) *Document {
	t.Helper()
	d, err := newDocument(composition.FileName, []byte(text))
	must(t, err)
	d.saved = d.data
	return d
}

func checkExamples(t *testing.T, edit func(*Document) error, examples []example) {
	t.Helper()
	for _, ex := range examples {
		t.Run(ex.name, func(t *testing.T) {
			for _, ending := range []string{"\n", "\r\n"} {
				saved := func(text string) string { return strings.ReplaceAll(versioned(text), "\n", ending) }
				d := parsed(t, saved(ex.before))
				must(t, edit(d))
				if got := string(d.Text()); got != saved(ex.after) {
					t.Fatalf("got\n%s\nwant\n%s\nthat is %q", got, saved(ex.after), got)
				}
			}
		})
	}
}

func TestAddingFollowsTheLayoutOfTheList(t *testing.T) {
	checkExamples(t, func(d *Document) error {
		_, err := d.Add(Package{Source: "./new", Prefix: "n_"})
		return err
	}, []example{
		{"empty list", "packages: [] # none yet\n\n# next\n", "packages: # none yet\n  - source: ./new\n    prefix: n_\n\n# next\n"},
		{"no value and no last line break", "packages:", "packages:\n  - source: ./new\n    prefix: n_"},
		{"no key", "# end\n", "packages:\n  - source: ./new\n    prefix: n_\n# end\n"},
		{
			"comments",
			"packages:\n    # first\n    -   source: ./a # é\n        # prefix: a_\n\n# Rules.\npolicy: {default: deny}\n",
			"packages:\n    # first\n    -   source: ./a # é\n        # prefix: a_\n    -   source: ./new\n        prefix: n_\n\n# Rules.\npolicy: {default: deny}\n",
		},
		{
			"blank lines between items",
			"packages:\n- source: ./a\n\n- source: ./b\nversion: 1\n", "packages:\n- source: ./a\n\n- source: ./b\n\n- source: ./new\n  prefix: n_\nversion: 1\n",
		},
		{
			"block text that looks like a comment",
			"packages:\n  - source: ./a\n    config:\n      text: |+\n        a\n\n        # b\n\n",
			"packages:\n  - source: ./a\n    config:\n      text: |+\n        a\n\n        # b\n\n  - source: ./new\n    prefix: n_\n",
		},
		{"block text that ends the file", "x-a: |\n  a", "x-a: |-\n  a\npackages:\n  - source: ./new\n    prefix: n_"},
		{"brackets", "packages: [{source: './a]'}] # [b]\n", "packages: [{source: './a]'}, {source: ./new, prefix: n_}] # [b]\n"},
		{
			"brackets with a last comma",
			"packages: [\n  {source: ./a}, # it's ]\n  ]\n", "packages: [\n  {source: ./a}, # it's ]\n  {source: ./new, prefix: n_},\n  ]\n",
		},
		{"an aliased list", "x-all: &all [{source: ./a}]\npackages: *all\n", "x-all: &all [{source: ./a}]\npackages: [{source: ./a}, {source: ./new, prefix: n_}]\n"},
		{"compact JSON", `{"version":1,"packages":[]}`, `{"version":1,"packages":[{"source": "./new", "prefix": "n_"}]}`},
		{
			"indented JSON",
			"{\n\t\"version\": 1,\n\t\"x-a\": \"\\u00e9\\\"\",\n\t\"packages\": []\n}\n",
			"{\n\t\"version\": 1,\n\t\"x-a\": \"\\u00e9\\\"\",\n\t\"packages\": [\n\t\t{\n\t\t\t\"source\": \"./new\",\n\t\t\t\"prefix\": \"n_\"\n\t\t}\n\t]\n}\n",
		},
		{
			"JSON with a line for each package",
			"{\n  \"packages\": [\n    {\"source\": \"./a\"}\n  ],\n  \"version\": 1\n}\n",
			"{\n  \"packages\": [\n    {\"source\": \"./a\"},\n    {\"source\": \"./new\", \"prefix\": \"n_\"}\n  ],\n  \"version\": 1\n}\n",
		},
	})
}

func granting(needs Needs) func(*Document) error {
	return func(d *Document) error {
		if _, err := d.Grant("./s", needs); err != nil {
			return err
		}
		once := d.Text()
		if _, err := d.Grant("./s", needs); err != nil || !slices.Equal(once, d.Text()) {
			return errors.Join(err, errors.New("granting it again has changed the file"))
		}
		return nil
	}
}

func TestGrantingAddsOnlyWhatIsLacking(t *testing.T) {
	const secrets = "secrets:\n  api.key: {env: API_KEY}\n"
	checkExamples(t, granting(Needs{
		Args: []string{"-v"}, Env: map[string]string{"KEY": "${secret:api.key}"}, TCP: []string{"db:1", "DB:1"}, Allow: []manifest.Permission{manifest.PermRoots},
	}), []example{
		{
			"nothing yet", "secrets: # later\npackages:\n- source: ./s\n",
			"secrets: # later\n  api.key: {env: API_KEY}\npackages:\n- source: ./s\n  args: [\"-v\"]\n  grants:\n    tcp: [\"db:1\"]\n    env: {KEY: \"${secret:api.key}\"}\n    roots: true\n",
		},
		{
			"blocks",
			"packages:\n  - source: ./s\n    args:\n    - a # x\n    - b # gone\n    grants:\n      roots: false # y\n      tcp:\n      - a:2\n      env:\n        KEY: 'a, b#c'\n  - source: ./t\n",
			"packages:\n  - source: ./s\n    args:\n    - \"-v\" # x\n    grants:\n      roots: true # y\n      tcp:\n      - a:2\n      - \"db:1\"\n      env:\n" +
				"        KEY: '${secret:api.key}'\n  - source: ./t\n" + secrets,
		},
		{
			"one line", "secrets: {api.key: {file: ./k}}\npackages:\n  - {source: ./s, grants: {tcp: [\"db:1\"], env: {KEY: é, B: b}}}\n",
			"secrets: {api.key: {file: ./k}}\npackages:\n  - {source: ./s, grants: {tcp: [\"db:1\"], env: {KEY: \"${secret:api.key}\", B: b}, roots: true}, args: [\"-v\"]}\n",
		},
	})
}

func TestAFolderOrHostThatIsGrantedKeepsItsOtherSettings(t *testing.T) {
	checkExamples(t, granting(Needs{
		Read: []string{"d", "e"}, Write: []string{"./d/"}, HTTP: []Endpoint{{Host: "A.example", Headers: map[string]string{"X-Key": "new"}}},
	}), []example{{
		"both",
		"packages:\n- source: ./s\n  grants:\n    workspace: [{path: ./d, exclude: [a]}]\n    http: [{host: a.example, methods: [GET], headers: {x-key: old}}]\n",
		"packages:\n- source: ./s\n  grants:\n    workspace: [{path: ./d, exclude: [a], access: write}, {path: ./e, access: read}]\n    http: [{host: a.example, methods: [GET], headers: {x-key: new}}]\n",
	}})
}

func TestAGrantNeverReachesAnotherPackageThroughAnAnchor(t *testing.T) {
	checkExamples(t, granting(Needs{TCP: []string{"db:1"}}), []example{
		{
			"it borrows a mapping",
			"packages:\n- source: ./t\n  grants: &g {store: true}\n- source: ./s\n  grants: *g # same\n",
			"packages:\n- source: ./t\n  grants: &g {store: true}\n- source: ./s\n  grants: # same\n    <<: *g\n    tcp: [\"db:1\"]\n",
		},
		{
			"it borrows a list",
			"x-db: &db [\"a:1\"]\npackages: [{source: ./s, grants: {tcp: *db}}]\n", "x-db: &db [\"a:1\"]\npackages: [{source: ./s, grants: {tcp: [\"a:1\", \"db:1\"]}}]\n",
		},
		{
			"it merges another package",
			"packages:\n- &t {source: ./t, grants: {store: true}}\n- <<: *t\n  source: ./s\n",
			"packages:\n- &t {source: ./t, grants: {store: true}}\n- <<: *t\n  source: ./s\n  grants: {store: true, tcp: [\"db:1\"]}\n",
		},
		{
			"others borrow from it",
			"packages:\n- {source: ./s, grants: &g {store: true}}\n- {source: ./t, grants: *g}\n- {source: ./u, grants: *g}\n",
			"packages:\n- {source: ./s, grants: {store: true, tcp: [\"db:1\"]}}\n- {source: ./t, grants: &g {store: true}}\n- {source: ./u, grants: *g}\n",
		},
		{
			"nobody uses its anchor",
			"packages:\n- {source: ./s, grants: &g {store: true}}\n", "packages:\n- {source: ./s, grants: &g {store: true, tcp: [\"db:1\"]}}\n",
		},
	})
}

func TestANewSourceChangesOnlyThatScalar(t *testing.T) {
	var examples []example
	for _, layout := range []string{
		"packages:\n- source:   %   # pinned\n", "packages:\n- source: '%'\n", "packages: [{source: \"%\"}]", "packages:\n- source: &s\n    %\n",
		"packages:\n- &p\n  source: %\n- <<: *p\n  source: ./other\n", `{"version":1,"packages":[{"source":"%"}]}`,
	} {
		examples = append(examples, example{layout, strings.Replace(layout, "%", "oci://r.example/g:1.0", 1), strings.Replace(layout, "%", "oci://r.example/g:1.1", 1)})
	}
	checkExamples(t, func(d *Document) error { return d.SetRef("oci://r.example/g", "1.1") }, examples)
}

func TestANewRefLeavesTheRestOfTheSourceAsItIsSpelt(t *testing.T) {
	var examples []example
	for base, refs := range map[string][2]string{
		"oci://R.Example:5000/g":                   {":1@sha256:" + strings.Repeat("0", 64), ":v2"},
		"oci://[::1]:5000/g":                       {"", ":v2"},
		"git+ssh://git@Example.com/t/%7Ep.git//ü/": {"?ref=v%31", "?ref=v2"},
		"git+https://example.com/p.git/":           {"", "?ref=v2"},
	} {
		examples = append(examples, example{base, "packages:\n- source: '" + base + refs[0] + "'\n", "packages:\n- source: '" + base + refs[1] + "'\n"})
	}
	checkExamples(t, func(d *Document) error { return d.SetRef(d.File().Members()[0].Source, "v2") }, examples)
}

func TestRemovingTakesThePackagesOwnCommentsOnly(t *testing.T) {
	checkExamples(t, func(d *Document) error { return d.Remove("./s") }, []example{
		{
			"between others",
			"packages:\n  - source: ./a\n    # about a\n\n  # about s\n  - source: ./s # s\n    # prefix: s_\n\n  # about b\n  - source: ./b\n",
			"packages:\n  - source: ./a\n    # about a\n\n  # about b\n  - source: ./b\n",
		},
		{
			"below a heading and an entry that is commented out",
			"packages:\n  # Servers\n\n  # - source: ./old\n  #   prefix: o_\n  # about s\n  - source: ./s\n  - source: ./b\n",
			"packages:\n  # Servers\n\n  # - source: ./old\n  #   prefix: o_\n  - source: ./b\n",
		},
		{"the last of several", "packages:\n- source: ./a\n\n- source: ./s\n\n# Rules.\nx-a: 1\n", "packages:\n- source: ./a\n\n# Rules.\nx-a: 1\n"},
		{"the only one", "# All.\npackages: # in order\n  - source: ./s\n\n# next\n", "# All.\npackages: [] # in order\n\n# next\n"},
		{"no last line break", "packages:\n- source: ./a\n- source: ./s", "packages:\n- source: ./a"},
		{"first in brackets", "packages: [{source: ./s}, {source: ./a}] # all\n", "packages: [{source: ./a}] # all\n"},
		{"last in brackets", "packages: [ {source: ./a}, {source: ./s} ]\n", "packages: [ {source: ./a} ]\n"},
		{
			"last in JSON",
			"{\"version\": 1, \"packages\": [\n  {\"source\": \"./a\"},\n  {\n    \"source\": \"./s\"\n  }\n]}", "{\"version\": 1, \"packages\": [\n  {\"source\": \"./a\"}\n]}",
		},
		{"the only one in JSON", "{\"version\": 1, \"packages\": [\n  {\"source\": \"./s\"}\n]}", "{\"version\": 1, \"packages\": []}"},
		{
			"its secret stays declared",
			"secrets: {k: {file: ./k}}\npackages: [{source: ./s, grants: {secrets: [k]}}]\n", "secrets: {k: {file: ./k}}\npackages: []\n",
		},
		{
			"others use its anchors",
			"packages:\n- source: ./s\n  args: &args [-v]\n  grants: &g\n    env: {A: &a 'x'}\n- source: ./t\n  grants: *g # same\n- {source: ./u, args: [*a], grants: *g}\n",
			"packages:\n- source: ./t\n  grants: &g # same\n    env: {A: 'x'}\n- {source: ./u, args: [&a 'x'], grants: *g}\n",
		},
	})
}

func TestAnEntryReadsBackAsItWasGiven(t *testing.T) {
	for _, before := range []string{"version: 1\n", `{"version": 1}`} {
		d := parsed(t, before)
		n := Needs{Args: awkwardTexts, Env: map[string]string{"A": "{x}", "NO": "no"}, Write: []string{"a, b"}, HTTP: []Endpoint{{Host: "*.example.com"}}}
		m, err := d.Add(Package{Source: d.SourceOf("é #1"), Needs: n})
		must(t, err)
		found, _ := d.InFolder("./é #1/")
		if w := m.Grants.Workspace[0]; found.Source != "./é #1" || !slices.Equal(m.Args, n.Args) || !maps.Equal(m.Grants.Env, n.Env) ||
			!sameFolder(w.Path, "a, b") || !w.Write || m.Grants.HTTP[0].Host != n.HTTP[0].Host {
			t.Errorf("got %+v", m)
		}
	}
}

func TestAFailedEditSaysWhyAndChangesNothing(t *testing.T) {
	var anchors, aliases []string
	for i := range maxHandovers + 1 {
		name := "a" + strings.Repeat("x", i)
		anchors, aliases = append(anchors, "&"+name+" v"), append(aliases, "*"+name)
	}
	before := "version: 1\nsecrets: {k: {file: ./k}}\npackages:\n- source: ./s\n  args: [" + strings.Join(anchors, ", ") + "]\nx-all: [" + strings.Join(aliases, ", ") + "]\n"
	adding := func(p Package) func(*Document) error {
		return func(d *Document) error {
			_, err := d.Add(p)
			return err
		}
	}
	for _, tt := range []struct {
		edit func(*Document) error
		is   error
		says string
	}{
		{adding(Package{Source: "s/"}), ErrNeeds, "already listed on line 4"},
		{adding(Package{Source: "./t", Needs: Needs{Args: []string{"\xff"}}}), ErrNeeds, "not UTF-8"},
		{granting(Needs{Env: map[string]string{"A": "${secret:new}"}, TCP: []string{"db"}}), ErrNeeds, `"db" is not HOST:PORT`},
		{func(d *Document) error { return d.DeclareSecret("new", "$NEW") }, ErrNeeds, "with no $"},
		{func(d *Document) error { return d.DeclareSecret("k", "K") }, nil, "give the new secret another name"},
		{func(d *Document) error { return d.Remove("./t") }, nil, "does not list ./t"},
		{func(d *Document) error { return d.Remove("./s") }, ErrLayout, "frockhost.yaml:4: " + ErrLayout.Error() + ". By hand, delete the entry of ./s"},
	} {
		d := parsed(t, before)
		if err := tt.edit(d); err == nil || tt.is != nil && !errors.Is(err, tt.is) || !strings.Contains(err.Error(), tt.says) {
			t.Errorf("got %v, want %q", err, tt.says)
		}
		if d.Changed() || d.Edits() != nil || d.Variables() != nil {
			t.Errorf("after %q, the text is\n%s", tt.says, d.Text())
		}
	}
}

func TestASecretIsReadFromTheVariableThatWasChosen(t *testing.T) {
	d := parsed(t, "version: 1\npackages: [{source: ./s}]\n")
	must(t, errors.Join(d.DeclareSecret("k", "MINE"), d.DeclareSecret("k", "MINE")))
	must(t, granting(Needs{Env: map[string]string{"A": "${secret:k} ${secret:1-k}"}})(d))
	if got := d.Variables(); !slices.Equal(got, []string{"MINE", "_1_K"}) || d.File().Secrets()["k"].Env != "MINE" {
		t.Errorf("the variables are %q in\n%s", got, d.Text())
	}
}

func FuzzEditsLeaveOtherPackagesAlone(f *testing.F) {
	for _, seed := range []string{
		"version: 1\npackages:\n  - &p\n    source: ./a # b\n    grants: &g {tcp: ['a:1']}\n  - <<: *p\n    source: ./b\n",
		`{"version": 1, "packages": [{"source": "]"}, {"source": "\u00e9"}]}`,
		"%YAML 1.2\n---\n? version\n: !!str 1\npackages: [source: ./a\n  , {source: ./b, grants}]\nx-a: >+\n  a\n\n...\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := newDocument(composition.FileName, data)
		if err != nil || len(d.File().Members()) == 0 {
			return
		}
		first, others := d.File().Members()[0].Source, d.File().Members()[1:]
		check := func(err error, skip int) {
			if err != nil && !errors.Is(err, ErrLayout) && !errors.Is(err, ErrNeeds) {
				t.Fatal(err)
			}
			if err == nil && !sameMembers(d.File().Members()[skip:][:len(others)], others) {
				t.Fatalf("the other packages have changed:\n%s", d.Text())
			}
		}
		_, err = d.Grant(first, Needs{Args: []string{"x"}, TCP: []string{"db:1"}, Env: map[string]string{"A": "${secret:k}"}})
		check(err, 1)
		_, err = d.Add(Package{Source: "./new"})
		check(err, 1)
		check(d.Remove(first), 0)
	})
}
