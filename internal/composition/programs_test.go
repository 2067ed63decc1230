package composition

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

func newServer(t *testing.T, id string, members ...string) *manifest.Manifest {
	t.Helper()
	m := newManifest(t, id, members...)
	m.Runtime = manifest.Runtime{Kind: manifest.RuntimeMCP, Command: []string{"node", "index.js"}}
	return m
}

func TestProgramSettingsAreRead(t *testing.T) {
	f := mustParse(t, `version: 1
packages:
  - source: ./a
    args: [--port, 80, "", "${HOME}"]
    grants:
      env: {DEBUG: true, "Log:Level": a, X-Key: b, AUTH: "Bearer ${secret:k}"}
      commands:
        test: {argv: [go, test, ./...], read: [vendor], deadline: 5m}
        lint: {argv: [./bin/lint, ./x], args: true}
secrets: {k: {env: K}}`)
	m := f.Members()[0]
	equal(t, m.Args, []string{"--port", "80", "", "${HOME}"})
	equal(t, m.Grants.Env, map[string]string{"DEBUG": "true", "Log:Level": "a", "X-Key": "b", "AUTH": "Bearer ${secret:k}"})
	equal(t, m.Grants.Commands, []Command{
		{Name: "lint", Argv: []string{filepath.Join(f.Dir(), "bin", "lint"), "./x"}, Args: true, Deadline: 2 * time.Minute},
		{Name: "test", Argv: []string{"go", "test", "./..."}, Read: []string{filepath.Join(f.Dir(), "vendor")}, Deadline: 5 * time.Minute},
	})
	if got := m.limits().Deadline; got <= 5*time.Minute {
		t.Errorf("a call's deadline of %s would cut its command short", got)
	}
}

func TestFaultsInProgramSettings(t *testing.T) {
	for setting, want := range map[string]string{
		`args: --verbose`:                             "expected a list",
		`args: ["${secret:nope}"]`:                    "is not declared under secrets",
		`args: ["a\0b"]`:                              "NUL",
		`tools: null`:                                 "write [] for none",
		`grants: {env: {"A=hunter2": ""}}`:            "write NAME: VALUE",
		`grants: {env: {A: "hunter2 ${HOME}"}}`:       "only ${home}, ${dir} and ${secret:NAME}",
		`grants: {env: {A: "hunter2 ${secret:k}"}}`:   `"k" is not declared`,
		`grants: {commands: {t: go test}}`:            "{argv: [go, test, ./...]}",
		`grants: {commands: {t: {argv: go test}}}`:    "no shell splits it",
		`grants: {commands: {t: {argv: []}}}`:         "name a program first",
		`grants: {commands: {t: {args: true}}}`:       `missing field "argv"`,
		`grants: {commands: {"a b": {argv: [make]}}}`: "not a command's name",
	} {
		_, err := Parse(FileName, []byte("version: 1\npackages:\n  - source: ./a\n    "+setting))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, FileName+":4:") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q on line 4 and no value", setting, got, want)
		}
	}
}

func TestGrantsThatAProgramCannotBeHeldTo(t *testing.T) {
	server := newServer(t, "a", tools("t"), `"permissions": ["http"]`)
	plugin := newManifest(t, "a", tools("t"), `"permissions": ["http", "commands"]`)
	const commands = "commands: {t: {argv: [make]}}"
	for _, tt := range []struct {
		manifest       *manifest.Manifest
		settings, want string
	}{
		{server, "args: [x], grants: {env: {A: b}, http: [{host: h, addresses: [10.0.0.1]}]}", ""},
		{server, `grants: {tcp: ["h:1"], workspace: [{path: ., access: write}]}`, ""},
		{server, "grants: {sampling: true}", "sampling, which its manifest does not ask for"},
		{server, "grants: {store: true}", "store, which an MCP server cannot use"},
		{server, "grants: {secrets: [k]}", "{env: {VARIABLE:"},
		{server, "grants: {" + commands + "}", "commands, which an MCP server cannot use"},
		{server, "grants: {http: [{host: h, methods: [GET, HEAD]}]}", ""},
		{server, "grants: {http: [{host: h, headers: {A: b}}]}", ""},
		{server, "grants: {http: [{host: h, caFile: ca.pem}]}", ""},
		{plugin, "grants: {http: [{host: h, methods: [GET]}]}", ""},
		{plugin, "grants: {http: [{host: h, methods: [GET]}], " + commands + "}", ""},
		{plugin, "grants: {env: {A: b}, " + commands + "}", ""},
		{plugin, "grants: {env: {A: b}}", "only an MCP server or a command"},
		{plugin, "args: [x]", "only an MCP server takes"},
	} {
		problems := planOf(t, "  - {source: ./a, "+tt.settings+"}\nsecrets: {k: {env: K}}", tt.manifest).Problems
		if tt.want == "" && problems != nil || tt.want != "" && (len(problems) != 1 || !strings.Contains(problems[0].Error(), tt.want)) {
			t.Errorf("%s: got %v, want %q", tt.settings, problems, tt.want)
		}
	}
}

func TestFilterFreesNamesAndIsLinted(t *testing.T) {
	a, b := newManifest(t, "a", tools("read", "write")), newManifest(t, "b", tools("write"))
	equal(t, len(planOf(t, "  - {source: ./a}\n  - {source: ./b}", a, b).Problems), 1)
	plan := planOf(t, "  - {source: ./a, prefix: a_, tools: [wr*, raed]}\n  - {source: ./b, prefix: a_, tools: []}\n"+
		"policy: {rules: [{tool: a_read, action: deny}]}", a, b)
	equal(t, plan.Problems, nil)
	equal(t, []bool{plan.Packages[0].Registers("write"), plan.Packages[0].Registers("read"), plan.Packages[1].Registers("write")}, []bool{true, false, false})
	equal(t, len(plan.Warnings), 2)
	for i, want := range []string{`"raed" in tools matches none of its tools (did you mean "read"?)`, "matches no tool"} {
		if got := plan.Warnings[i].Message; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgramSettingsEnterIDs(t *testing.T) {
	server := newServer(t, "a", tools("t"))
	plugin := newManifest(t, "a", tools("t"), `"permissions": ["commands"]`)
	var instances, generations []manifest.Digest
	add := func(m *manifest.Manifest, settings, variable string, restarts bool) {
		t.Helper()
		plan := planOf(t, "  - {source: ./a, "+settings+"}\nsecrets: {k: {env: "+variable+"}}", m)
		instance := plan.Packages[0].InstanceID
		if slices.Contains(generations, plan.ID) || slices.Contains(instances, instance) == restarts {
			t.Errorf("%s: want a new generation, and a new instance: %t", settings, restarts)
		}
		instances, generations = append(instances, instance), append(generations, plan.ID)
	}
	add(server, "", "K", true)
	add(server, "tools: [t]", "K", false)
	add(server, "tools: []", "K", false)
	add(server, "args: [x]", "K", true)
	add(server, `grants: {env: {A: "${secret:k}"}}`, "K", true)
	add(server, `grants: {env: {A: "${secret:k}"}}`, "OTHER", true)
	online := newServer(t, "a", tools("t"), `"permissions": ["http"]`)
	add(online, "grants: {http: [{host: h}]}", "K", true)
	add(online, "grants: {http: [{host: h, methods: [GET, HEAD]}]}", "K", true)
	add(plugin, "grants: {commands: {t: {argv: [make]}}}", "K", true)
	add(plugin, "grants: {commands: {t: {argv: [make], args: true}}}", "K", true)
}
