package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
)

const full = `{
  "schemaVersion": 1,
  "id": "wordcount",
  "version": "1.0.0",
  "description": "Zählt Wörter.",
  "compatibility": {"frockhost": ">=0.1.0"},
  "runtime": {"kind": "go", "entry": "."},
  "dependencies": {"other": "^1.2.0"},
  "permissions": ["workspace:read", "store"],
  "configSchema": {"type": "object"},
  "tools": [
    {"name": "count", "description": "Counts.", "readOnly": true,
     "inputSchema": {"type": "object", "properties": {"n": {"maximum": 50}}},
     "admission": {"runTypes": ["chat", "subagent"]}},
    {"name": "reset", "inputSchema": {"type": "object"}, "outputSchema": true, "idempotent": true}
  ],
  "hooks": ["tools/pre-execute", "tools/post-execute"],
  "onHookFailure": "block"
}
`

// edit returns text with the first old replaced, and fails if there is none.
func edit(t testing.TB, text, old, replacement string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("no %s to replace", old)
	}
	return strings.Replace(text, old, replacement, 1)
}

func mustParse(t testing.TB, text string) *Manifest {
	t.Helper()
	m, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// wantError checks that err holds want, or is nil if want is empty.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func manyTools(n int) string {
	var tools []string
	for i := range n {
		tools = append(tools, fmt.Sprintf(`{"name":"t%d","inputSchema":{"type":"object"}}`, i))
	}
	return strings.Join(tools, ",")
}

func TestParseReadsEveryField(t *testing.T) {
	got := mustParse(t, full)
	want := &Manifest{
		SchemaVersion: 1, ID: "wordcount", Version: "1.0.0", Description: "Zählt Wörter.",
		Compatibility: Compatibility{">=0.1.0"}, Runtime: Runtime{Kind: RuntimeGo, Entry: "."},
		Dependencies: map[string]string{"other": "^1.2.0"},
		Permissions:  []Permission{PermWorkspaceRead, PermStore},
		ConfigSchema: []byte(`{"type":"object"}`),
		Tools: []Tool{
			{
				Name: "count", Description: "Counts.", ReadOnly: true,
				InputSchema: []byte(`{"type":"object","properties":{"n":{"maximum":50}}}`),
				Admission:   &Admission{RunTypes: []string{"chat", "subagent"}},
			},
			{Name: "reset", InputSchema: []byte(`{"type":"object"}`), OutputSchema: []byte("true"), Idempotent: true},
		},
		Hooks: []Event{EventPreExecute, EventPostExecute}, OnHookFailure: Block,
	}
	if want.Hash() != got.Hash() {
		t.Errorf("built in code:\n%s\nparsed:\n%s", want.Canonical(), got.Canonical())
	}
	want.canonical, want.hash = got.canonical, got.hash
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestParseErrors(t *testing.T) {
	const goRuntime = `"go", "entry": "."`
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, tc := range []struct{ old, new, want string }{
		{`"permissions"`, `"permission"`, `f:9:3: unknown field "permission" (did you mean "permissions"?)`},
		{`"readOnly"`, `"readonly"`, `f:12:49: unknown field "readonly" (did you mean "readOnly"?)`},
		{`"runTypes"`, `"runType"`, `f:14:20: unknown field "runType" (did you mean "runTypes"?)`},
		{`Wörter.",`, `Wörter.", "\u001b": 1,`, `f:5:35: unknown field "\x1b"`},
		{`"id": "wordcount",`, `"id": "a", "id": "b",`, `f:3:14: duplicate key "id"`},
		{`"maximum": 50`, `"maximum": 50, "maximum": 5`, `f:13:76: duplicate key "maximum"`},
		{`"readOnly": true`, `"readOnly": "true"`, `f:12:49: tools[0].readOnly must be true or false`},
		{`["workspace:read", "store"]`, `"store"`, `f:9:3: permissions must be an array`},
		{`"version": "1.0.0"`, `"version": 1.0`, `f:4:3: version must be a string`},
		{`"id"`, "// a name\n\"id\"", `f:3:3: JSON has no comments`},
		{`"block"`, `"block" /* why */`, `f:18:28: JSON has no comments`},
		{"\n}\n", "\n}\n# end", `f:20:1: JSON has no comments`},
		{`"block"`, `"block",`, `f:18:27: JSON allows no trailing comma`},
		{`"store"]`, `"store", ]`, `f:9:44: JSON allows no trailing comma`},
		{`"wordcount",`, `"wordcount"`, `f:4:3: invalid character`},
		{"\n}\n", "\n}{}", `f:19:2: text after the closing brace`},
		{"\n}\n", "", `ends too soon`},
		{"ä", "\xe4", `f:5:20: invalid UTF-8`},
		{full, " ", `f:1:1: empty`},
		{full, "[]", `f:1:1: want a JSON object`},
		{full, "{\x00}\x00", `UTF-16`},
		{"Zählt", strings.Repeat("x", firstMaxSize), `of this size is new in schemaVersion 2`},
		{"50", deep(58), ``},
		{"50", deep(59), `limit of 64 levels`},
		{`"tools": [`, `"tools": [` + manyTools(254) + ",", ``},
		{`"tools": [`, `"tools": [` + manyTools(255) + ",", `f:2:3: a list of more than 256 tools is new in schemaVersion 2`},
		{`"tools": [`, `"tools": [` + manyTools(maxTools-1) + ",", `f:11:3: 10001 tools are more than the limit of 10000`},

		{`"schemaVersion": 1,`, `"new": 1, "new": 1e999, "schemaVersion": 3, ???`, `f:2:27: schemaVersion 3 is newer`},
		{`"schemaVersion": 1,`, ``, `f:1:1: schemaVersion is required`},
		{`"schemaVersion": 1`, `"schemaVersion": "1"`, `schemaVersion must be a whole number`},
		{`"schemaVersion": 1`, `"schemaVersion": -1`, `schemaVersion must be 1`},
		{`"wordcount"`, `"Word"`, `f:3:3: invalid id "Word"`},
		{`"wordcount"`, `"word\n"`, `invalid id`},
		{`"1.0.0"`, `"v1.0"`, `not a semantic version`},
		{`">=0.1.0"`, `"new"`, `f:6:21: compatibility.frockhost: "new" is not a version range`},
		{`"^1.2.0"`, `""`, `dependencies.other: "" is not a version range`},
		{`"other"`, `"wordcount"`, `cannot depend on itself`},
		{`"runtime": {"kind": "go", "entry": "."},`, ``, `runtime is required`},
		{goRuntime, `"go"`, ``},
		{goRuntime, `"wasm"`, `unknown runtime kind "wasm"; use one of: go, exec, js, mcp`},
		{goRuntime, `"mcp"`, `runtime.command is required`},
		{goRuntime, `"mcp", "command": ["node"], "entry": "x"`, `has no entry`},
		{goRuntime, `"mcp", "command": ["a/../../x"]`, `inside the package's folder`},
		{goRuntime, `"mcp", "command": ["node", "\u0000"]`, `NUL`},
		{goRuntime, `"go", "command": ["node"]`, `is for the kind "mcp"`},
		{goRuntime, `"js"`, `must name the module that defines the package`},
		{goRuntime, `"exec", "entry": "my bin/${os}_${arch}/é"`, ``},
		{goRuntime, `"exec"`, `must name the program`},
		{goRuntime, `"exec", "entry": "${home}/x"`, `the only variables`},
		{goRuntime, `"go", "entry": "${os}"`, `the only variables`},
		{goRuntime, `"exec", "entry": "a/../../x"`, `stay inside`},
		{goRuntime, `"exec", "entry": "/bin/x"`, `stay inside`},
		{goRuntime, `"exec", "entry": "..\\x"`, `forward slashes`},
		{goRuntime, `"exec", "entry": "C:x"`, `forward slashes`},
		{`"store"`, `"stor"`, `f:9:37: unknown permission "stor" (did you mean "store"?)`},
		{`"store"`, `"store", "store"`, `listed twice`},
		{`"tools/pre-execute"`, `"tools/pre_execute"`, `did you mean "tools/pre-execute"?`},
		{`"block"`, `"deny"`, `use one of: skip, block`},
		{`"reset"`, `"count"`, `f:15:6: two tools are named "count"`},
		{`"reset"`, `"re set"`, `invalid tool name "re set"`},
		{`"inputSchema": {"type": "object"}, `, ``, `f:15:5: tools[1].inputSchema is required`},
		{`{"type": "object"}, "output`, `{"type": "string"}, "output`, `must describe an object`},
		{`"outputSchema": true`, `"outputSchema": "text"`, `must be a JSON Schema`},
		{`"chat", "subagent"`, `"chat", "cron"`, `unknown run type "cron"`},
		{`"chat", "subagent"`, ``, `runTypes is empty`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			text := edit(t, full, tc.old, tc.new)
			_, err := Parse("f", []byte(text))
			wantError(t, err, tc.want)
			if !strings.Contains(tc.want, "UTF-16") {
				_, err = Parse("f", []byte(charset.Mark+strings.ReplaceAll(text, "\n", "\r\n")))
				wantError(t, err, tc.want)
			}
		})
	}
}

func TestHashIsOfTheCanonicalDocument(t *testing.T) {
	const (
		want    = `{"configSchema":{"enum":[1e+30,4.5,0,100,"€/\n"],"😀":1,"` + "\ufb33" + `":2},"id":"a","runtime":{"kind":"go"},"schemaVersion":1,"version":"1.0.0"}`
		written = charset.Mark + "{\r\n" + `"version": "1.0.0", "schemaVersion": 1, "runtime": {"kind": "go"}, "id": "\u0061",
			"configSchema": {"\ufb33": 2, "\ud83d\ude00": 1, "enum": [1E30, 4.50, -0, 1e2, "\u20ac\/\u000a"]}}`
	)
	m := mustParse(t, written)
	if string(m.Canonical()) != want || m.Hash() != Sum([]byte(want)) {
		t.Errorf("got %s, %s", m.Canonical(), m.Hash())
	}
	// An empty "hooks" must change the hash. It would not if the hash came from the re-encoded struct, which
	// omits that member.
	if mustParse(t, edit(t, want, `"id"`, `"hooks":[],"id"`)).Hash() == m.Hash() {
		t.Error("another document has the same hash")
	}
}

func TestNumbersKeepEveryDigit(t *testing.T) {
	rounded := jsontext.Value("9007199254740993")
	if err := rounded.Canonicalize(); err != nil || string(rounded) != "9007199254740992" {
		t.Fatalf("without the guard, two manifests should share a hash: %s, %v", rounded, err)
	}
	for _, number := range []string{"9007199254740992", "-9007199254740991", "0.1", "1.10", "1e300", "5e-324", "0e999999999"} {
		mustParse(t, edit(t, full, "50", number))
	}
	for _, number := range []string{"1e999999999", "1e-999999999", strings.Repeat("7", maxDigits+1)} {
		_, err := Parse("f", []byte(edit(t, full, "50", number)))
		wantError(t, err, "f:13:72: the number "+clip(number)+" is out of range")
	}
	second := edit(t, full, `"schemaVersion": 1`, `"schemaVersion": 2`)
	hashes := map[Digest]bool{}
	for canonical, other := range map[string]string{
		"9223372036854775807": "9.223372036854775807E18", "9223372036854775806": "92233720368547758060e-1",
		"-9223372036854775808": "-9223372036854775808.0", "18446744073709551610": "1844674407370955161e1",
		"1.00000000000000000001": "0.100000000000000000001e+1", "10000000000000000001e-20": "0.10000000000000000001", "1e400": "10e399",
	} {
		_, err := Parse("f", []byte(edit(t, full, "50", other)))
		wantError(t, err, "is new in schemaVersion 2")
		m := mustParse(t, edit(t, second, "50", other))
		if !strings.Contains(string(m.Canonical()), `"maximum":`+canonical+"}") || m.Hash() != mustParse(t, edit(t, second, "50", canonical)).Hash() || hashes[m.Hash()] {
			t.Errorf("%s became %s", other, m.Canonical())
		}
		hashes[m.Hash()] = true
	}
}

// Locks hold the hashes of manifests whose numbers are all floats, so those must keep the form of RFC 8785.
func TestFloatsKeepTheirCanonicalForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		for _, f := range []float64{math.Float64frombits(random.Uint64() >> 2), -float64(random.Uint64()) * 100, random.Float64() / 1e5} {
			want := jsontext.Value(strconv.FormatFloat(f, 'E', -1, 64))
			got, err := canonicalize(want)
			if err != nil || want.Canonicalize() != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %s, %v, want %s", got, err, want)
			}
		}
	}
}

func TestLoad(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my plugín")
	file := filepath.Join(dir, FileName)
	if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing manifest", err)
	}
	wantError(t, os.MkdirAll(file, 0o700), "")
	_, err := Load(dir)
	wantError(t, err, "not a regular file")
	wantError(t, os.Remove(file), "")

	for text, want := range map[string]string{full: "", "{}": file + ":1:1: ", full + strings.Repeat(" ", MaxSize): "64 MiB"} {
		wantError(t, os.WriteFile(file, []byte(text), 0o600), "")
		_, err := Load(dir)
		wantError(t, err, want)
	}
}

func TestDigest(t *testing.T) {
	const empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	d, err := ParseDigest("sha256:" + empty)
	if err != nil || d != Sum(nil) || d.Hex() != empty || d.Short() != empty[:12] || Digest("").Short() != "" {
		t.Errorf("got %s, %v", d, err)
	}
	for _, bad := range []string{"", empty, "sha256:" + empty[1:], "sha256:" + strings.ToUpper(empty), "sha256:a/../" + empty[5:]} {
		_, err := ParseDigest(bad)
		wantError(t, err, "not a digest")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(full))
	f.Add([]byte(charset.Mark + `{"schemaVersion":1,"id":"a","version":"1.0.0","runtime":{"kind":"exec","entry":"${os}"},"tools":null}`))
	f.Add([]byte(`{"schemaVersion":2,/**/}`))
	reference := mustParse(f, full)
	f.Fuzz(func(t *testing.T, data []byte) {
		checkText := func(s string) {
			if strings.ContainsFunc(s, unicode.IsControl) {
				t.Errorf("control characters in %q", s)
			}
		}
		if r, err := ParseReport(data); err == nil {
			for _, mismatch := range reference.Compare(r) {
				checkText(strings.Join(mismatch.Diagnostics, ""))
			}
		}
		if r, err := ParseServerReport(data); err == nil {
			checkText(strings.Join(r.Warnings, ""))
		}
		m, err := Parse("f", data)
		if err != nil {
			checkText(err.Error())
			return
		}
		if again := mustParse(t, string(m.Canonical())); !bytes.Equal(again.Canonical(), m.Canonical()) {
			t.Errorf("the canonical form is not stable: %s", m.Canonical())
		}
		r := &Report{ID: m.ID, Version: m.Version, Tools: m.Tools, Hooks: m.Hooks, MCP: m.MCP}
		updated, err := Update(data, r)
		if err != nil {
			t.Fatal(err)
		}
		if found := mustParse(t, string(updated)).Compare(r); found != nil {
			t.Errorf("once updated: %v", found)
		}
	})
}
