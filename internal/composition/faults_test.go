package composition

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/schema"
)

// pasted stands for a secret that was pasted where it does not belong.
const pasted = "hunter2"

func withRule(fields string) string {
	return "version: 1\npolicy:\n  rules:\n    - {" + fields + "}\n"
}

func withHTTP(fields string) string { return withMember("grants: {http: [{" + fields + "}]}") }

var faults = []struct{ source, want string }{
	{"", "the file is empty"},
	{"# nothing\n", "the file is empty"},
	{"- a", "1:1: expected a mapping"},
	{"packages: []", `missing field "version"`},
	{"version: 0", "1:10: version: must be 1"},
	{"version: 1\n---\nversion: 1", "2:1: a second YAML document"},
	{"version: 1\n# caf\xe9", "line 2 is not UTF-8"},
	{"version: 1\n<<<<<<< HEAD\n", "2:1: the file has an unresolved merge conflict"},
	{"version: 1\npackages:\n\t- source: p", "indent with spaces"},
	{"version: 1\nx-a: \"" + pasted, "invalid YAML"},
	{"version: 1\nzzz: 1", "the fields here are agent, checks, listing, packages, platforms, policy, secrets, trust, version"},
	{"version: 1\n\"\\e[2J\": 1", `unknown field "\x1b[2J"`},
	{"version: 1\nchecks:\n-\npolicy: {default: deny}", `4:1: the "-" before this line has no value`},
	{"version: 1\nx-a: &a [*a]", `no anchor "&a"`},
	{"version: 1\nx-a: {<<: 1}", "<< merges mappings"},
	{"version: 1\nplatforms: [linux/x86_64]", "is not a platform"},
	{"version: 1\npackages: {source: p}", "expected a list, found a mapping"},
	{"version: 1\npackages: [./p]", `such as {source: "./p"}`},
	{"version: 1\npackages: [{prefix: a}]", `missing field "source"`},
	{"version: 1\npackages: [{source: ''}]", "must not be empty"},
	{"version: 1\npackages: [{source: 'builtin:'}]", "not the name of a builtin"},
	{"version: 1\npackages: [{source: 'https://example.com/p'}]", "frockhost add URL"},
	{"version: 1\npackages: [{source: '${cwd}/p'}]", "cannot depend on ${cwd}"},
	{"version: 1\npackages: [{source: \"a\\tools\"}]", "control character"},
	{withMember("") + "  - source: p/", `5:5: package "p": duplicate package: "./p" is already listed on line 3`},
	{"version: 1\npackages: [{source: \"C:\\users\\bob\"}]", "for a backslash, use single quotes"},
	{"version:\u00a01\npackages: []", "no-break space"},
	{"version:\u00a01\n# a comment\npackages: []", "1:9: invalid YAML: value is not allowed in this context; the line has a no-break space"},
	{"```yaml\nversion: 1\n```", "remove the lines of ```"},
	{"{\n\t\"version\": 1,\n\t\"zzz\": 1\n}", "3:2: unknown field"},
	{"version: 1\n" + strings.Repeat("---\n", 17), "one YAML document"},
	{"version: 1\nx-a: " + strings.Repeat("&a !!str ", 3) + "b", "at most one anchor"},
	{withMember("config: {a: b\tc}"), "a value holds a tab"},
	{withMember("config: {a: 1\t.50}"), "a value holds a tab"},
	{withMember("config: {a: 1\t2}"), "a value holds a tab"},
	{withMember("config: {a: tr\tue}"), "a value holds a tab"},
	{withMember("config: {a: nu\tll}"), "a value holds a tab"},
	{withMember("config: {a: \"b\tc\"}"), "a value holds a tab"},
	{withMember("grants: {workspace: [{path: ./docs access: write}]}"), "add a comma"},
	{withMember("prefix: gh."), "prefix: \"gh.\" is not the start of a tool name"},
	{withMember("config: [1]"), "config: expected a mapping, found a list"},
	{withMember("config: {zip: 01234}"), `4:19: package "p": config.zip: "01234" could be decimal, octal or text`},
	{withMember("config: {n: " + strings.Repeat("9", 1001) + "}"), `4:13: package "p": config: `},
	{withMember("config: {n: .inf}"), "JSON has no number .inf"},
	{withMember("config: {n: !!binary aGk=}"), `tag "!!binary" is not supported`},
	{withMember("limits: {deadline: 15}"), `4:24: package "p": limits.deadline: "15" is not a duration`},
	{withMember("limits: {deadline: 999us}"), "between 1ms and 10m"},
	{withMember("limits: {deadlines: {a: 10m1s}}"), "limits.deadlines.a: \"10m1s\" is not between"},
	{withMember("limits: {deadlines: {'a*': 1s}}"), "is not a tool name"},
	{withMember("limits: {memory: 512}"), "between 1MiB and 1TiB"},
	{withMember("limits: {memory: 512M}"), "is not a size"},
	{withMember("limits: {subRequests: 0}"), "whole number from 1"},
	{withMember("hooks: {onFailure: blok}"), `(did you mean "block"?)`},
	{withMember("hooks: {onFailure: }"), "found nothing"},
	{withMember("hooks: {tools: []}"), "the hooks would see no call"},
	{withMember("hooks: {tools: write_*}"), `expected a list, such as ["write_*"]`},
	{withMember("hooks: {tools: [*_file]}"), `put it in quotes: "*_file"`},
	{withMember("hooks: {tools: [*]}"), "begins with * in quotes"},
	{withMember("grants: {store: yes}"), "is not true or false"},
	{withMember("grants: {tcp: [db]}"), "is not HOST:PORT"},
	{withMember("grants: {tcp: ['postgres://u:" + pasted + "@db:5432']}"), "HOST:PORT alone"},
	{withMember("grants: {workspace: [{path: ${cwd}}]}"), `in quotes, as in "${cwd}"`},
	{withMember("grants: {workspace: [{path: ~}]}"), "bare ~"},
	{withMember("grants: {workspace: [{path: $HOME/x}]}"), "is not expanded"},
	{withMember("grants: {workspace: [{path: '${HOME}/x'}]}"), "the only variable is ${cwd}"},
	{withMember("grants: {workspace: [{path: ., access: rw}]}"), "is not one of read, write"},
	{withMember("grants: {workspace: [{path: ., exclude: ['[a']}]}"), "is not a file pattern"},
	{withHTTP("host: 'https://u:" + pasted + "@example.com'"), "write the host alone"},
	{withHTTP("host: '*.*'"), "is not a host"},
	{withHTTP("host: '*', headers: {A: b}"), "takes no headers"},
	{withHTTP("host: '*:8080', addresses: [10.0.0.0/8]"), "takes no addresses"},
	{withHTTP("host: 'a:65536'"), "is not a host"},
	{withHTTP("host: a, methods: [GTE]"), `(did you mean "GET"?)`},
	{withHTTP("host: a, methods: []"), "the list is empty"},
	{withHTTP("host: a, addresses: [10.0.0.0/33]"), "is not an address"},
	{withHTTP("host: a, headers: {'X Y': a}"), "not a valid header name"},
	{withHTTP("host: a, headers: {host: b}"), "Host cannot be set"},
	{withHTTP("host: a, headers: {x-a: 1, X-A: 2}"), "set twice"},
	{withHTTP(`host: a, headers: {A: "` + pasted + `\r\nB: c"}`), "line break"},
	{withHTTP("host: a, headers: {A: '${secret:s}'}"), `the secret "s" is not declared`},
	{withHTTP("host: a, headers: {A: '" + pasted + " ${TOKEN}'}"), "only ${secret:NAME} is expanded"},
	{"version: 1\nsecrets: {a: " + pasted + "}", "either {env: VARIABLE} or {file: PATH}"},
	{"version: 1\nsecrets: {a: {env: A, file: b}}", "either {env: VARIABLE} or {file: PATH}"},
	{"version: 1\nsecrets: {a: {env: sk-" + pasted + "}}", "name of an environment variable"},
	{withRule("tool: a"), `4:7: rule "a": missing field "action"`},
	{withRule("tool: 'delete_.*', action: deny"), "holds '.'"},
	{withRule("tool: a, action: deny, args: {required: [x]}"), "deny refuses every call"},
	{withRule("tool: a, action: allow, rate: 60"), "is not a rate"},
	{withRule("tool: a, action: allow, rate: 1/25h"), "between 1ms and 24h"},
	{withRule("tool: a, action: allow, args: {limit: {maximum: 5}}"), `arguments go under "properties"`},
	{withRule("tool: a, action: allow, args: {anyOf: [{properties: {n: {maximun: 5}}}]}"), `(did you mean "maximum"?)`},
	{withRule("tool: a, action: allow, args: {type: strng}"), `rule "a": args: `},
	{withRule("tool: a, action: allow, args: {$ref: 'other.json'}"), `rule "a": args: `},
	{"version: 1\nchecks: [{call: a, expect: {errorKind: fatal, isError: false}}]", `check "a": expect: no result has`},
}

func TestFaults(t *testing.T) {
	for _, c := range faults {
		_, err := Parse(FileName, []byte(c.source))
		e, ok := errors.AsType[*Error](err)
		if !ok || len(e.Faults) != 1 || !strings.Contains(e.Error(), c.want) || strings.Contains(e.Error(), pasted) {
			t.Errorf("%s\ngot  %v\nwant one fault with %s", c.source, err, c.want)
		}
	}
}

func TestLimitsOfTheFile(t *testing.T) {
	numbered := func(n int, format string) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format, i, i+1)
		}
		return b.String()
	}
	const head = "version: 1\n"
	for _, c := range []struct {
		name     string
		source   func(n int) string
		most     int
		tooLarge string
	}{
		{"size", func(n int) string { return head + "#" + strings.Repeat("x", n-len(head)-1) }, 4 << 20, "limit of 4 MiB"},
		{"packages", func(n int) string { return head + "packages:\n" + numbered(n, "- source: p%d-%d\n") }, 512, "the most is 512"},
		{"keys", func(n int) string { return head + "x-a:\n" + numbered(n, "  k%d: %d\n") }, 4096, "more than 4096 keys"},
		{"key length", func(n int) string { return head + "x-" + strings.Repeat("a", n-2) + ": 1" }, 1024, "longer than 1024 bytes"},
		{"tokens", func(n int) string { return head + strings.Repeat("# a\n", n-3) }, 100_000, "more than 100000"},
		{"brackets", func(n int) string { return head + "x-a: " + strings.Repeat("[", n) + strings.Repeat("]", n) }, 63, "deeper than 64"},
		{"dashes", func(n int) string { return head + "x-a:\n  " + strings.Repeat("- ", n) + "a" }, 63, "deeper than 64"},
		{"alias depth", func(n int) string { return head + "x-0: &a0 a\n" + numbered(n, "x-%[2]d: &a%[2]d [*a%[1]d]\n") }, 63, "deeper than 64"},
		{"alias expansion", func(n int) string {
			return head + "x-0: &a0 a\n" + numbered(n, "x-%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n")
		}, 16, "aliases expand to more than 4 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mustParse(t, c.source(c.most))
			if _, err := Parse(FileName, []byte(c.source(c.most+1))); err == nil || !strings.Contains(err.Error(), c.tooLarge) {
				t.Errorf("got %v, want %q", err, c.tooLarge)
			}
		})
	}
	_, err := Parse(FileName, []byte(head+numbered(100, "k%d: %d\n")))
	if lines := strings.Split(err.Error(), "\n"); len(lines) != maxFaults+1 || !strings.HasSuffix(lines[maxFaults], "too many errors") {
		t.Errorf("a hundred faults: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(mustRead(f, "testdata/full.yaml"))
	for _, c := range faults {
		f.Add(c.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		file, err := Parse(FileName, []byte(source))
		if err != nil {
			e, ok := errors.AsType[*Error](err)
			if !ok || strings.Count(e.Error(), "\n") != len(e.Faults)-1 || strings.ContainsRune(e.Error(), '\x1b') {
				t.Fatalf("not a plain line for each fault: %q", err)
			}
			return
		}
		var code []Code
		for _, m := range file.Members() {
			if _, err := schema.Parse(m.Config); err != nil {
				t.Fatalf("config %s: %v", m.Config, err)
			}
			code = append(code, Code{Source: m.Source, Manifest: newManifest(t, "p", tools("t"))})
		}
		equal(t, mustParse(t, source).Plan(code).ID, file.Plan(code).ID)
	})
}
