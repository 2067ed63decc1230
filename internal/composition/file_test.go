package composition

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/frockhost/frockhost/manifest"
)

func mustParse(t testing.TB, source string) *File {
	t.Helper()
	f, err := Parse(FileName, []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func mustRead(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// withMember returns a file whose one package, "p", has these fields on line 4.
func withMember(fields string) string {
	return "version: 1\npackages:\n  - source: ./p\n    " + fields + "\n"
}

func TestLoadReadsEveryField(t *testing.T) {
	name := filepath.Join("testdata", "full.yaml")
	f, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs("testdata")
	in := func(path string) string { return filepath.Join(dir, path) }
	none := json.RawMessage("{}")

	equal(t, []string{f.Path(), f.Dir(), f.LockPath()}, []string{in("full.yaml"), dir, in("full.lock")})
	equal(t, f.Platforms(), []string{"darwin/arm64", "windows/amd64"})
	equal(t, f.Secrets(), map[string]Secret{"github": {Env: "GITHUB_TOKEN"}, "db": {File: in("db.txt")}})
	equal(t, f.Members(), []Member{
		{Source: "./plugins/wordcount", Reference: Reference{Dir: in("plugins/wordcount")}, Position: Position{name, 5, 5}, Config: none},
		{
			Source: "builtin:files", Reference: Reference{Kind: BuiltinSource, Builtin: "files"}, Position: Position{name, 6, 5}, Config: none,
			Grants: Grants{Workspace: []WorkspaceGrant{{Path: in("docs"), Exclude: []string{"*.env"}}, {Path: in("out é"), Write: true}}},
		},
		{
			Source: "./plugins/github", Reference: Reference{Dir: in("plugins/github")}, Position: Position{name, 12, 5}, Prefix: "gh_",
			Config: json.RawMessage(`{"ids":[9007199254740993,1.50],"org":"acme"}`),
			Limits: Limits{
				Deadline: 20 * time.Second, ToolDeadlines: map[string]time.Duration{"search": time.Minute},
				Memory: 1536 << 20, CPU: 2 * time.Second, SubRequests: 7,
			},
			Hooks: HookSettings{OnFailure: manifest.Block, Deadline: 2 * time.Second, Tools: []string{"write_*"}},
			Grants: Grants{
				Store: true, Model: true, Notify: true, Schedule: true,
				Tools: []string{"read_*"}, TCP: []string{"db.example.com:5432"}, Secrets: []string{"db"},
				HTTP: []HTTPGrant{
					{
						Host: "api.example.com", Methods: []string{"GET", "POST"}, NamesMethods: true, CAFile: in("ca.pem"),
						Headers:   map[string]string{"Authorization": "Bearer ${secret:github}"},
						Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.168.0.1/32")},
					},
					{Host: "*.example.org", Methods: []string{"GET", "HEAD"}},
				},
			},
		},
	})
	equal(t, f.Policy(), Policy{Default: Deny, Rules: []Rule{
		{Tool: "delete_*", Action: Ask, Position: Position{name, 43, 7}},
		{
			Tool: "gh_search", Action: Allow, Args: json.RawMessage(`{"properties":{"limit":{"maximum":50}}}`),
			Rate: Rate{60, time.Minute}, Position: Position{name, 44, 7},
		},
	}})
	equal(t, f.Checks(), []Check{
		{
			Call: "count_words", Args: json.RawMessage(`{"text":"a b"}`), Position: Position{name, 46, 5},
			Expect: Expect{Contains: "2", NotContains: "x", Equals: new(""), IsError: new(false)},
		},
		{Call: "write_file", Args: none, Expect: Expect{ErrorKind: "governance_denied"}, Position: Position{name, 47, 5}},
	})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	source := mustRead(t, "testdata/full.yaml")
	want := mustParse(t, source)
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+source)))
	for name, variant := range map[string]string{
		"BOM":             "\ufeff" + source,
		"CRLF":            strings.ReplaceAll(source, "\n", "\r\n"),
		"UTF-16":          string(wide),
		"no last newline": strings.TrimSpace(source),
		"trailing spaces": strings.ReplaceAll(source, "\n", "  \n"),
		"trailing tabs":   strings.ReplaceAll(source, "\n", "\t\n"),
		"comments":        strings.ReplaceAll(source, "\n", " # why: because\n"),
		"document marks":  strings.Replace(source, "# Every field of the file.", "---", 1) + "...\n",
		"backslashes":     strings.ReplaceAll(source, "plugins/", `plugins\`),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustParse(t, variant), want) })
	}
}

func TestJSONIsAComposition(t *testing.T) {
	const compact = `{"version":1,"packages":[{"source":"./p","config":{"a":"\ud83d\ude00\/\n#","b":[-1e3,null,true,"1",{}],"<<":[]}}]}`
	tabbed, _ := json.MarshalIndent(json.RawMessage(compact), "", "\t")
	for _, source := range []string{compact, string(tabbed)} {
		equal(t, string(mustParse(t, source).Members()[0].Config), `{"<<":[],"a":"😀/\n#","b":[-1e3,null,true,"1",{}]}`)
	}
}

func TestNoPackages(t *testing.T) {
	for _, rest := range []string{"", "packages:\n  # - source: ./p\n", "packages: []\npolicy:\nchecks:\nsecrets:\n"} {
		f := mustParse(t, "version: 1\n"+rest)
		equal(t, len(f.Members()), 0)
		equal(t, f.Policy(), Policy{Default: Allow})
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	f := mustParse(t, `
version: 1
x-small: &small {cpu: 1s, memory: 128MiB}
x-slow: &slow {cpu: 9s, deadline: 1m}
packages:
  - {source: a, limits: *small}
  - source: b
    limits:
      memory: 256MiB
      <<: [*small, *slow]
`)
	equal(t, f.Members()[0].Limits, Limits{CPU: time.Second, Memory: 128 << 20})
	equal(t, f.Members()[1].Limits, Limits{CPU: time.Second, Memory: 256 << 20, Deadline: time.Minute})
}

func TestScalarsBecomeJSONWithEveryDigit(t *testing.T) {
	for written, want := range map[string]string{
		"123456789012345678901234567890": "123456789012345678901234567890",
		"0.1000000000000000000000000001": "0.1000000000000000000000000001",
		"1e400":                          "1e400",
		"+1":                             "1",
		"-.5":                            "-0.5",
		"5.":                             "5",
		"0xFFFFFFFFFFFFFFFFF":            "295147905179352825855",
		"0o17":                           "15",
		"True":                           "true",
		"no":                             `"no"`,
		"~":                              "null",
		"'007'":                          `"007"`,
		"!!str 12":                       `"12"`,
		"1.2.3":                          `"1.2.3"`,
		"2026-01-02":                     `"2026-01-02"`,
		"|\n        a\n        b":        `"a\nb\n"`,
		"| # c\n        a\tb":            `"a\tb\n"`,
		"'a\tb'":                         `"a\tb"`,
		`"\t\x41\\users\u00e9"`:          `"\tA\\usersé"`,
		"{1: a, null: b}":                `{"1":"a","null":"b"}`,
	} {
		f := mustParse(t, withMember("config:\n      v: "+written))
		equal(t, string(f.Members()[0].Config), `{"v":`+want+`}`)
	}
}

func TestUnits(t *testing.T) {
	for written, want := range map[string]Limits{
		"deadline: 1ms":   {Deadline: time.Millisecond},
		"deadline: 10min": {Deadline: 10 * time.Minute},
		"cpu: 1m 30s":     {CPU: 90 * time.Second},
		"memory: 200 MB":  {Memory: 200e6},
		"memory: 2Gi":     {Memory: 2 << 30},
		"memory: 1048576": {Memory: 1 << 20},
	} {
		equal(t, mustParse(t, withMember("limits: {"+written+"}")).Members()[0].Limits, want)
	}
	for written, want := range map[string]Rate{"10/s": {10, time.Second}, "5 / 30min": {5, 30 * time.Minute}, "1/24h": {1, 24 * time.Hour}} {
		f := mustParse(t, "version: 1\npolicy: {rules: [{tool: a, action: allow, rate: "+written+"}]}")
		equal(t, f.Policy().Rules[0].Rate, want)
	}
}

func TestPathsStartFromTheFile(t *testing.T) {
	dir, home := filepath.Join(t.TempDir(), "my agent é"), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Chdir(t.TempDir())
	cwd, _ := os.Getwd()
	member := func(fields string) Member {
		f, err := Parse(filepath.Join(dir, FileName), []byte("version: 1\npackages: [{"+fields+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		return f.Members()[0]
	}
	for written, want := range map[string]string{
		".": dir, "../x": filepath.Join(dir, "../x"), "./~": filepath.Join(dir, "~"), home: home,
		"~": home, "~/x": filepath.Join(home, "x"), "${cwd}": cwd, "${cwd}/x": filepath.Join(cwd, "x"),
	} {
		equal(t, member("source: p, grants: {workspace: [{path: '" + written + "'}]}").Grants.Workspace[0].Path, want)
	}
	for written, want := range map[string]string{
		"p": "./p", "./a/../p//": "./p", `.\a\p`: "./a/p", "./": ".", "../p": "../p", "..p": "./..p", "~/a//p": "~/a/p", "./~/p": "./~/p",
	} {
		equal(t, member("source: '"+written+"'").Source, want)
	}
}

func TestUnreadableFile(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(filepath.Join(dir, FileName))
	if _, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "frockhost init") {
		t.Errorf("missing file: %v", err)
	}
	if _, err := Load(dir); !errors.As(err, new(*Error)) {
		t.Errorf("folder: %v", err)
	}
	if _, err := Parse("frockhost.lock", []byte("version: 1")); err == nil {
		t.Error("a file that its own lock would overwrite was accepted")
	}
}

func TestEveryFaultIsReportedInOrder(t *testing.T) {
	_, err := Parse(FileName, []byte(`version: 1
packages:
  - source: ./plugins/github
    grants: {secrets: [githb]}
    grant: {}
    prefix: a
    prefix: b
  - sorce: ./x
secrets: {github: {env: TOKEN}}
`))
	equal(t, fmt.Sprint(err), `frockhost.yaml:4:24: package "github": grants.secrets: the secret "githb" is not declared under secrets (did you mean "github"?)
frockhost.yaml:5:5: package "github": unknown field "grant" (did you mean "grants"?)
frockhost.yaml:7:5: duplicate key "prefix", first on line 6
frockhost.yaml:8:5: packages: unknown field "sorce" (did you mean "source"?)`)
}

func TestNewerVersionIsTheOnlyFault(t *testing.T) {
	_, err := Parse(FileName, []byte("future: x\nversion: 2\n"))
	equal(t, fmt.Sprint(err), "frockhost.yaml:2:10: version: the file has version 2, and this frockhost reads only version 1; upgrade frockhost")
}
