package composition

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/manifest"
)

// newManifest returns the manifest of version 1.0.0 of a package, with members as further JSON fields.
func newManifest(t testing.TB, id string, members ...string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse(manifest.FileName, fmt.Appendf(nil,
		`{"schemaVersion": 1, "id": %q, "version": "1.0.0", "runtime": {"kind": "go", "entry": "."}, %s}`, id, strings.Join(members, ", ")))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func tools(names ...string) string {
	var list []string
	for _, name := range names {
		list = append(list, fmt.Sprintf(`{"name": %q, "description": "Does it.", "inputSchema": {"type": "object"}}`, name))
	}
	return `"tools": [` + strings.Join(list, ", ") + `]`
}

func needs(ids ...string) string {
	var list []string
	for _, id := range ids {
		list = append(list, fmt.Sprintf(`%q: "^1.0.0"`, id))
	}
	return `"dependencies": {` + strings.Join(list, ", ") + `}`
}

const (
	postHook = `"hooks": ["tools/post-execute"]`
	blocks   = `"onHookFailure": "block"`
)

// planOf plans a file whose packages begin on line 3. The manifests belong to the file's first members, in
// order. Any further member has no code.
func planOf(t testing.TB, packages string, manifests ...*manifest.Manifest) *Plan {
	t.Helper()
	f := mustParse(t, "version: 1\npackages:\n"+packages)
	var code []Code
	for i, m := range manifests {
		code = append(code, Code{Source: f.Members()[i].Source, Manifest: m, Artifact: manifest.Sum([]byte(m.ID))})
	}
	return f.Plan(code)
}

func idsOf(p *Plan) (ids []string) {
	for _, pkg := range p.Packages {
		ids = append(ids, pkg.Manifest.ID)
	}
	return ids
}

func TestPlan(t *testing.T) {
	type manifests = []*manifest.Manifest
	m := func(id string, members ...string) *manifest.Manifest { return newManifest(t, id, members...) }
	a, b := m("a", tools("search")), m("b", tools("find"))
	asking := func(permissions string) manifests {
		return manifests{m("a", tools("t"), `"permissions": [`+permissions+`]`)}
	}
	configured := manifests{m("a", tools("t"), `"configSchema": {"type": "object", "required": ["org"]}`)}
	const one, two, three = "- source: a\n", "- source: a\n- source: b\n", "- source: a\n- source: b\n- source: c\n"

	for _, c := range []struct {
		name, packages     string
		manifests          manifests
		mounts             string
		problems, warnings []string // problems and warnings hold a part of each expected message.
	}{
		{name: "no packages"},
		{name: "file order", packages: two, manifests: manifests{b, a}, mounts: "b a"},
		{name: "dependency first", packages: three, manifests: manifests{m("c", postHook, needs("a")), b, a}, mounts: "a c b"},
		{
			name: "cycle", packages: three, mounts: "c",
			manifests: manifests{m("c", postHook, needs("a")), m("a", postHook, needs("b")), m("b", postHook, needs("a"))},
			problems:  []string{"a: dependency cycle: a -> b -> a", "b: dependency cycle: b -> a -> b"},
		},
		{
			name: "missing dependency", packages: two, manifests: manifests{a, m("b", postHook, needs("gone"))}, mounts: "a",
			problems: []string{"b needs gone ^1.0.0, which is not among the packages"},
		},
		{
			name: "incompatible dependency", packages: two, manifests: manifests{a, m("b", postHook, `"dependencies": {"a": "^2.0.0"}`)}, mounts: "a",
			problems: []string{"b needs a ^2.0.0, but its version is 1.0.0"},
		},
		{
			name: "no blame for a member with no code", manifests: manifests{m("a", postHook, needs("b"))}, mounts: "a",
			packages: "- {source: a, hooks: {tools: [find]}}\n- source: b\npolicy: {rules: [{tool: find, action: deny}]}",
		},
		{
			name: "duplicate id", packages: two, manifests: manifests{a, a}, mounts: "a",
			problems: []string{`duplicate package id "a": both ./a and ./b have it`},
		},
		{
			name: "duplicate tool", packages: two, manifests: manifests{a, m("b", tools("search"))}, mounts: "a",
			problems: []string{`b: duplicate tool name "search": both a and b have it
  a 1.0.0 is ./a, listed at frockhost.yaml:3:3
  b 1.0.0 is ./b, listed at frockhost.yaml:4:3
  Give one of them a prefix, such as: prefix: b_`},
		},
		{name: "prefix as the remedy", packages: one + "- {source: b, prefix: b_}", manifests: manifests{a, m("b", tools("search"))}, mounts: "a b"},
		{
			name: "prefix as the cause", packages: one + "- {source: b, prefix: se}", manifests: manifests{a, m("b", tools("arch"))}, mounts: "a",
			problems: []string{`duplicate tool name "search"`},
		},
		{name: "long prefix", packages: "- {source: a, prefix: " + strings.Repeat("p", 59) + "}", manifests: manifests{a}, problems: []string{"longer than 64"}},
		{name: "nothing to mount", packages: one, manifests: manifests{m("a", tools())}, problems: []string{"hook"}},
		{name: "config", packages: "- {source: a, config: {org: x}}", manifests: configured, mounts: "a"},
		{name: "config left out", packages: one, manifests: configured, problems: []string{"config does not match"}},
		{
			name: "secret in config", packages: "- {source: a, config: {org: '${secret:x}'}}", manifests: configured, mounts: "a",
			warnings: []string{"not expanded in config"},
		},
		{name: "grant", packages: "- {source: a, grants: {store: true, model: false}}", manifests: asking(`"store"`), mounts: "a"},
		{
			name: "grants not asked for", packages: "- {source: a, grants: {store: true, http: [{host: h}], tcp: ['h:1']}}", manifests: asking(""),
			problems: []string{"is granted http, which its manifest does not ask for", "is granted tcp", "is granted store"},
		},
		{
			name: "write not asked for", packages: "- {source: a, grants: {workspace: [{path: ., access: write}]}}", manifests: asking(`"workspace:read"`),
			problems: []string{"is granted write access"},
		},
		{name: "less than asked for", packages: "- {source: a, grants: {workspace: [{path: .}]}}", manifests: asking(`"workspace:read", "workspace:write"`), mounts: "a"},
		{
			name: "permission not granted", packages: one, manifests: asking(`"store"`), mounts: "a",
			warnings: []string{"asks for store, which is not granted, so its uses answer unavailable\n  To give it, add to the package at frockhost.yaml:3:3: grants: {store: true}"},
		},
		{
			name: "edit after a safeguard", packages: two, manifests: manifests{m("a", postHook, blocks), m("b", postHook)}, mounts: "a b",
			warnings: []string{"b: its tools/post-execute hook can edit a result after the block hook of a"},
		},
		{name: "safeguard last", packages: two, manifests: manifests{m("a", postHook), m("b", postHook, blocks)}, mounts: "a b"},
		{
			name: "safeguard of other tools", packages: "- {source: a, hooks: {tools: [x]}}\n- {source: b, hooks: {tools: [y]}}", mounts: "a b",
			manifests: manifests{m("a", postHook, blocks, tools("x", "y")), m("b", postHook)},
		},
		{
			name: "settings that match nothing", manifests: asking(`"tools"`), mounts: "a",
			packages: "- {source: a, prefix: p_, limits: {deadlines: {t: 1s, p_t: 1s}}, hooks: {tools: [t, p_*]}, grants: {tools: [z*]}}",
			warnings: []string{`limits.deadlines names "p_t"`, "has hook settings, but no hooks", `"t" in hooks.tools matches no tool`, `"z*" in grants.tools`},
		},
		{
			name: "idle speculation", manifests: manifests{a}, mounts: "a", packages: one + "agent: {speculate: [search]}",
			warnings: []string{`"search" in agent.speculate matches no read-only tool`, "does nothing without scripts"},
		},
		{
			name: "idle listing", manifests: manifests{a}, mounts: "a", packages: one + "listing: {always: [serch]}",
			warnings: []string{"listing.always does nothing", `"serch" in listing.always matches no tool`},
		},
		{
			name: "a name that search takes", manifests: manifests{m("a", tools("call_tool"))}, mounts: "a", packages: one + "listing: {mode: search}",
			warnings: []string{"tool call_tool cannot be called"},
		},
		{
			name: "idle rules", manifests: manifests{a}, mounts: "a",
			packages: one + "policy: {rules: [{tool: serch, action: deny}, {tool: s*, action: allow}, {tool: search, action: deny}, {tool: '*', action: ask}]}",
			warnings: []string{`rule for "serch" at frockhost.yaml:4:18 matches no tool (did you mean "search"?)`, "never applies"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := planOf(t, c.packages, c.manifests...)
			equal(t, strings.Join(idsOf(p), " "), c.mounts)
			says := func(p Problem, part string) bool { return strings.Contains(p.Error(), part) }
			if !slices.EqualFunc(p.Problems, c.problems, says) || !slices.EqualFunc(p.Warnings, c.warnings, says) {
				t.Errorf("problems %q, want %q\nwarnings %q, want %q", p.Problems, c.problems, p.Warnings, c.warnings)
			}
		})
	}
}

func TestPlanFillsInDefaults(t *testing.T) {
	p := planOf(t, "- source: a\n- source: b\n- {source: c, hooks: {onFailure: skip}, limits: {deadline: 1s, deadlines: {slow: 1m}}}",
		newManifest(t, "a", postHook), newManifest(t, "b", postHook, blocks), newManifest(t, "c", postHook, blocks, tools("slow")))
	a, b, c := p.Packages[0], p.Packages[1], p.Packages[2]
	equal(t, a.Limits, Limits{Deadline: 15 * time.Second, Memory: 512 << 20, CPU: 5 * time.Second, SubRequests: 50})
	equal(t, a.Hooks, HookSettings{Deadline: 15 * time.Second})
	equal(t, a.Hooks.OnFailure.Blocks(manifest.EventPostExecute), true)
	equal(t, b.Hooks.OnFailure, manifest.Block)
	equal(t, c.Hooks.OnFailure, manifest.Skip)
	equal(t, c.Limits.DeadlineOf("slow"), time.Minute)
	equal(t, c.Limits.DeadlineOf("other"), time.Second)
}

func TestIDsFollowWhatTakesEffect(t *testing.T) {
	const base = `version: 1
packages:
  - source: a
    prefix: a_
    config: {x: 1, big: 9007199254740992}
    limits: {cpu: 1s}
    hooks: {onFailure: skip}
    grants:
      secrets: [given]
      http: [{host: h, methods: [GET, PUT], headers: {A: "${secret:sent}"}}]
secrets: {given: {env: GIVEN}, sent: {env: SENT}, unused: {env: UNUSED}}
policy: {default: allow, rules: [{tool: a_t, action: ask, rate: 1/s, args: {required: [q]}}]}
`
	const asks = `"permissions": ["http", "secrets"]`
	code := Code{Source: "./a", Manifest: newManifest(t, "a", tools("t"), asks), Artifact: manifest.Sum([]byte("one"))}
	before := mustParse(t, base).Plan([]Code{code})
	check := func(what, source string, code Code, instance, generation bool) {
		t.Helper()
		after := mustParse(t, source).Plan([]Code{code})
		if i, g := after.Packages[0].InstanceID != before.Packages[0].InstanceID, after.ID != before.ID; i != instance || g != generation {
			t.Errorf("%s: new instance %v, new generation %v", what, i, g)
		}
	}
	for _, c := range []struct {
		old, new             string
		instance, generation bool
	}{
		{"packages:", "# A comment.\npackages:", false, false},
		{"x: 1, big: 9007199254740992", "big: 9007199254740992, x: 1", false, false},
		{"cpu: 1s", "cpu: 1000ms, memory: 512MiB", false, false},
		{"cpu: 1s", "cpu: 1s, maxDeadline: 10m", false, false},
		{"cpu: 1s", "cpu: 1s, maxDeadline: 1h", true, true},
		{"policy:", "listing: {mode: search}\npolicy:", false, false},
		{"GET, PUT", "put, get", false, false},
		{"UNUSED", "OTHER", false, false},
		{"policy:", "checks: [{call: a_t}]\npolicy:", false, false},
		{"prefix: a_", "prefix: b_", false, true},
		{"skip", "block", false, true},
		{"default: allow", "default: deny", false, true},
		{"1/s", "1/m", false, true},
		{"[q]", "[r]", false, true},
		{"secrets: {", "  - source: b\nsecrets: {", false, true},
		{"740992", "740993", true, true},
		{"cpu: 1s", "cpu: 2s", true, true},
		{"host: h", "host: h, addresses: [10.0.0.0/8]", true, true},
		{"GIVEN", "OTHER", true, true},
		{"SENT", "OTHER", true, true},
	} {
		if !strings.Contains(base, c.old) {
			t.Fatalf("the file has no %q", c.old)
		}
		check(c.new, strings.Replace(base, c.old, c.new, 1), code, c.instance, c.generation)
	}
	t.Setenv("SENT", "another value")
	check("a secret's value", base, code, false, false)
	check("artifact", base, Code{Source: code.Source, Manifest: code.Manifest, Artifact: manifest.Sum([]byte("two"))}, true, true)
	check("manifest", base, Code{Source: code.Source, Manifest: newManifest(t, "a", tools("t", "u"), asks), Artifact: code.Artifact}, true, true)

	a, b := newManifest(t, "a", postHook), newManifest(t, "b", postHook)
	if planOf(t, "- source: a\n- source: b", a, b).ID == planOf(t, "- source: b\n- source: a", b, a).ID {
		t.Error("the order of hooks is not in the generation's id")
	}
}

func TestOrderProperties(t *testing.T) {
	// Each generated package depends only on packages with lower numbers, so there is no cycle.
	graphs := rapid.Custom(func(t *rapid.T) (listed [][]string) {
		var ids []string
		for n := range rapid.IntRange(1, 9).Draw(t, "packages") {
			entry := []string{fmt.Sprint("p", n)} // An entry is a package's id, then its dependencies.
			for _, lower := range ids {
				if rapid.IntRange(0, 3).Draw(t, "edge") == 1 {
					entry = append(entry, lower)
				}
			}
			ids, listed = append(ids, entry[0]), append(listed, entry)
		}
		return rapid.Permutation(listed).Draw(t, "order")
	})
	for seed := range 200 {
		listed := graphs.Example(seed)
		manifests := make(map[string]*manifest.Manifest)
		needed := make(map[string]bool)
		var written []string
		for _, entry := range listed {
			written = append(written, entry[0])
			manifests[entry[0]] = newManifest(t, entry[0], postHook, needs(entry[1:]...))
			for _, id := range entry[1:] {
				needed[id] = true
			}
		}
		mount := func(ids []string) []string {
			var packages string
			var list []*manifest.Manifest
			for _, id := range ids {
				packages, list = packages+"- source: "+id+"\n", append(list, manifests[id])
			}
			return idsOf(planOf(t, packages, list...))
		}
		order := mount(written)

		equal(t, slices.Sorted(slices.Values(order)), slices.Sorted(slices.Values(written)))
		for i, first := range written {
			for _, later := range written[i+1:] {
				if !needed[later] && slices.Index(order, later) < slices.Index(order, first) {
					t.Errorf("%s overtook %s, though nothing needs it", later, first)
				}
			}
			for _, dependency := range listed[i][1:] {
				if slices.Index(order, dependency) > slices.Index(order, first) {
					t.Errorf("%s mounts before its dependency %s", first, dependency)
				}
			}
		}
		equal(t, mount(order), order) // A file that is already in mount order keeps that order.
		if t.Failed() {
			t.Fatalf("seed %d: %v mounts as %v", seed, listed, order)
		}
	}
}

func TestARuleAboutAnUnknownArgumentIsAWarning(t *testing.T) {
	m := newManifest(t, "a", `"tools": [{"name": "do", "inputSchema": {"type": "object", "properties": {"op": {}}}}]`)
	warnings := func(argument string) []Problem {
		return planOf(t, "  - source: ./a\npolicy: {rules: [{tool: do, action: allow, args: {properties: {"+argument+": {const: x}}}}]}\n", m).Warnings
	}
	if got := warnings("opp"); len(got) != 1 || !strings.Contains(got[0].Message, `"opp", which none of its tools has (did you mean "op"?)`) {
		t.Errorf("a misspelt argument gives %v", got)
	}
	if got := warnings("op"); len(got) > 0 {
		t.Errorf("a known argument gives %v", got)
	}
}

func TestLockSaysWhenASafeguardStopsBlocking(t *testing.T) {
	lockOf := func(members ...string) *Lock {
		return &Lock{Packages: []Pin{NewPin("./a", newManifest(t, "a", members...))}}
	}
	const skips, agentHook = `"onHookFailure": "skip"`, `"hooks": ["agent/pre-step"]`
	for _, c := range []struct {
		was, is *Lock
		weaker  bool
	}{
		{lockOf(postHook), lockOf(postHook, skips), true},
		{lockOf(agentHook, blocks), lockOf(agentHook), true},
		{lockOf(postHook, blocks), lockOf(postHook), false},
	} {
		if got := c.is.Changes(c.was); slices.Contains(got, "a: no longer blocks when its hook fails") != c.weaker {
			t.Errorf("from %+v to %+v, changes = %q", c.was.Packages, c.is.Packages, got)
		}
	}
}

func TestAReferenceEntersNoID(t *testing.T) {
	code := []Code{{Source: "./a", Manifest: newManifest(t, "a", tools("t")), Artifact: manifest.Sum(nil)}}
	planIn := func(dir string) *Plan {
		f, err := Parse(dir+"/"+FileName, []byte("{version: 1, packages: [{source: ./a}]}"))
		if err != nil {
			t.Fatal(err)
		}
		return f.Plan(code)
	}
	here, there := planIn("here"), planIn("there")
	if here.Packages[0].Reference == there.Packages[0].Reference {
		t.Fatal("the two files should refer to different folders")
	}
	equal(t, here.Packages[0].Source, there.Packages[0].Source)
	equal(t, here.Packages[0].InstanceID, there.Packages[0].InstanceID)
	equal(t, here.ID, there.ID)
}
