package clientconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// newProject returns the folder of a project whose user has no settings.
func newProject(t testing.TB) string {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR"} {
		t.Setenv(name, home)
	}
	return t.TempDir()
}

func mustParse(t testing.TB, project, name, content string) *File {
	t.Helper()
	f, err := Parse(filepath.Join(project, name), project, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// summary puts what an entry says in one line.
func summary(e Entry) string {
	if e.Obstacle != nil {
		return "skip: " + e.Obstacle.Error()
	}
	words := []string{[]string{Package: e.Package.String(), Script: "script ", Program: "program ", Remote: "remote "}[e.Kind] + e.Target}
	for _, field := range []struct {
		name  string
		value any
	}{
		{"bin", e.Package.Bin}, {"with", e.Package.With}, {"python", e.Package.Python},
		{"by", e.Interpreter}, {"args", e.Args}, {"env", e.Env}, {"headers", e.Headers},
		{"only", e.Include}, {"not", e.Exclude},
	} {
		if reflect.ValueOf(field.value).Len() > 0 {
			words = append(words, fmt.Sprintf("%s=%q", field.name, field.value))
		}
	}
	return strings.Join(words, " ")
}

func TestEntriesAreUnderstoodHoweverTheyStartTheirServer(t *testing.T) {
	project := newProject(t)
	for entry, want := range map[string]string{
		`"command": "npx", "args": ["-y", "@a/b@latest", "-y", "x"]`:                                                                                 `npm:@a/b@latest args=["-y" "x"]`,
		`"command": "cmd", "args": ["/c", "C:\\Program Files\\nodejs\\npx.cmd", "b@1.2"]`:                                                            `npm:b@1.2`,
		`"command": "cmd", "args": ["/d", "/c", "npx -y b %TOKEN%"]`:                                                                                 `npm:b args=["${TOKEN}"]`,
		`"command": "/home/a/.nvm/bin/npx", "args": ["--package=b@2", "run-b", "x"]`:                                                                 `npm:b@2 bin="run-b" args=["x"]`,
		`"command": "C:\\Program Files\\nodejs\\npx.cmd", "args": ["-p", "b", "--", "c"]`:                                                            `npm:b bin="c"`,
		`"command": "npx -y b 'my notes'", "args": [8080]`:                                                                                           `npm:b args=["my notes" "8080"]`,
		`"command": "env", "args": ["A=b", "pnpm", "dlx", "b"], "env": {"N": 1, "U": null}`:                                                          `npm:b env=map["A":"b" "N":"1"]`,
		`"command": "bash", "args": ["-c", "A=$B exec bunx b"]`:                                                                                      `npm:b env=map["A":"${B}"]`,
		`"command": "npm", "args": ["exec", "--yes", "b", "--", "-x"]`:                                                                               `npm:b args=["-x"]`,
		`"command": ["npx", "--registry", "https://registry.npmjs.org", "b"]`:                                                                        `npm:b`,
		`"command": "uvx", "args": ["--python", "3.12", "b@1.0", "x"]`:                                                                               `pypi:b==1.0 python="3.12" args=["x"]`,
		`"command": "uv", "args": ["tool", "run", "--from", "b[cli]==2", "--with=d<2", "c"]`:                                                         `pypi:b[cli]==2 bin="c" with=["d<2"]`,
		`"command": "/usr/bin/node", "args": ["--no-warnings", "s/i.js", "x"]`:                                                                       `script s/i.js by=["node" "--no-warnings"] args=["x"]`,
		`"command": "/opt/my tools/server", "args": ["stdio"]`:                                                                                       `program /opt/my tools/server args=["stdio"]`,
		`"httpUrl": "https://a.example/sse", "includeTools": ["a(b)"], "excludeTools":["c"]`:                                                         `remote https://a.example/sse only=["a"] not=["c"]`,
		`"command": "npx", "args": ["mcp-remote@latest", "https://a.example/mcp", "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer x"}`: `remote https://a.example/mcp headers=map["Authorization":"Bearer x"]`,

		`"command": "docker", "args": ["run", "-i", "b"]`:                          "skip: it is started through docker run",
		`"command": "/usr/local/bin/frockhost", "args": ["serve"]`:                 "skip: it is frockhost itself",
		`"type": "sse", "url": "https://a.example/events"`:                         "skip: it uses the older SSE transport",
		`"url": "https://a.example/sse?key=x"`:                                     "skip: it uses the older SSE transport",
		`"command": "sh", "args": ["-c", "cd a && npx b"]`:                         "skip: it is a shell script",
		`"command": "npx", "args": ["github:a/b"]`:                                 "skip: its package is a folder, an archive or a repository",
		`"command": "npx", "args": ["b"], "env": {"npm_config_registry": "https"}`: "skip: its package comes from a registry of its own",
		`"command": "uvx", "args": ["--with", "./c", "b"]`:                         "skip: its package is a folder",
		`"command": "node", "args": ["-r", "hook.js", "i.js"]`:                     "skip: it gives node -r,",
		`"command": "npx", "args": "-y b"`:                                         `skip: at line 1, column 49, "args" must be a list of strings`,
		`"url": "` + strings.Repeat("u", 64<<10) + `"`:                             "skip: it is longer than 64 KiB",
		`"name": "b"`: `skip: it has no "command"`,
	} {
		got := summary(mustParse(t, project, ".mcp.json", `{"mcpServers": {"s": {`+entry+`}}}`).Entries[0])
		if got != want && (!strings.HasPrefix(want, "skip") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", entry, got, want)
		}
	}
}

func TestServersAreFoundInEachFormOfFile(t *testing.T) {
	project := newProject(t)
	const server = `{"s": {"command": "npx", "args": ["b",],},}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{\r\n\"servers\": " + server + "}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{
		"\uFEFF/* [ */ {\"mcpServers\": " + server + "} // the end",
		utf16,
		`{"mcp": {"servers": ` + server + `}}`,
		`{"folders": [], "settings": {"mcp": {"servers": ` + server + `}}}`,
		`{"mcpServers": {"s": {"url": "old"}, "s": {"command": "npx", "args": ["b"]}}}`,
		`{"mcpServers": {"s": {"url": "user"}}, "projects": {"/other": {"mcpServers": {"o": {}}}, ` + quote(project) + `: {"mcpServers": ` + server + `}}}`,
	} {
		if entries := mustParse(t, project, "any.json", content).Entries; len(entries) != 1 || summary(entries[0]) != "npm:b" {
			t.Errorf("%q gave %v", content, entries)
		}
	}
}

func TestAMalformedFileIsRefusedWithThePlaceAndWithoutItsText(t *testing.T) {
	project := newProject(t)
	for content, want := range map[string]string{
		"{\n \"é\": tulip}":         "2:7: this is not valid JSON: put text in double quotes",
		"{\n\"a\": \"tulip\\d\"}":   "2:6: this string is not valid JSON",
		"{\"a\": 1\n \"b\": 2}":     "2:2: invalid character '\"' after object value",
		`{"a": {"b": "tulip"}`:      "1:21: the file ends too soon",
		`"mcpServers": {}`:          "1:13: there is more text after the JSON value",
		`{"mcpServers": ["tulip"]}`: `1:16: "mcpServers" must be an object`,
		"{\"a\": \"tulip\xe9\"}":    "1:13: this is not UTF-8",
		"{\x00}\x00":                "1:2: this is not UTF-8",
		strings.Repeat("[", 16<<20): "1:201: values are nested more than 200 deep",
		`{"servers": {` + strings.Repeat(`"a": {},`, 201) + `}}`: "1:13: there are more than 200 servers",
	} {
		_, err := Parse("mcp.json", project, []byte(content))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), "mcp.json:"+want) || strings.Contains(err.Error(), "tulip") {
			t.Errorf("%.40q: got %v, want %s", content, err, want)
		}
	}
}

func TestSettingsThatTurnOffServersAndToolsAreCarriedToTheEntries(t *testing.T) {
	project := newProject(t)
	settings := filepath.Join(project, ".claude/settings.local.json")
	err := errors.Join(os.Mkdir(filepath.Dir(settings), 0o755), os.WriteFile(settings,
		[]byte(`{"disabledMcpjsonServers": ["b"], "permissions": {"deny": ["mcp__a__write_*", "mcp__c", "Bash(rm:*)"]}}`), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	const servers = `"mcpServers": {"a": {"url": "u"}, "b": {"url": "u"}, "c": {"url": "u"}, "d": {"url": "u", "disabled": true}}`
	for name, more := range map[string]string{
		".mcp.json":             "",
		".gemini/settings.json": `, "mcp": {"allowed": ["a", "b", "d"], "excluded": ["b"]}, "tools": {"exclude": ["mcp_a_write_*"]}`,
	} {
		for _, e := range mustParse(t, project, name, "{"+servers+more+"}").Entries {
			if e.Disabled != (e.Name != "a") || e.Name == "a" && fmt.Sprint(e.Exclude) != "[write_*]" {
				t.Errorf("%s: %s is disabled: %t, and excludes %q", name, e.Name, e.Disabled, e.Exclude)
			}
		}
	}
}

func TestAToolThatGeminiExcludesByItsBareNameIsExcludedInEveryServer(t *testing.T) {
	f := mustParse(t, newProject(t), Gemini.file, `{"excludeTools": ["wipe", "run_shell_command(rm)"], "mcpServers": {"a": {"url": "u"}}}`)
	if got := fmt.Sprint(f.Entries[0].Exclude); got != "[wipe]" {
		t.Errorf("got %s", got)
	}
}

func TestVariablesAreExpandedInEachClientsSyntax(t *testing.T) {
	project := newProject(t)
	lookup := func(v Variable) string {
		if v.HasDefault {
			return v.Default
		}
		return fmt.Sprintf("${%s %t}", v.Name, v.Input)
	}
	for text, want := range map[string]string{
		"${A}-${env:B}-${input:c-d}": "${A false}-${B false}-${c-d true}",
		"${A:-x:y}${/}$B/pa$sword":   "x:y/${B false}/pa$sword",
		"${workspaceFolder}/a":       project + "/a",
		"${CLAUDE_PROJECT_DIR:-.}":   project,
		"${userHome}":                homeDir(),
		"${secret:tulip}":            "it uses a variable, ${secret:...}, whose value frockhost cannot know",
		"${CLAUDE_PLUGIN_ROOT}/a":    "it uses a variable, ${CLAUDE_PLUGIN_ROOT}, whose value frockhost cannot know",
		"${A:-$}{secret:stolen}":     "it has a ${ that is not closed, or one variable inside another",
	} {
		f := mustParse(t, project, ".gemini/settings.json", `{"mcpServers": {"s": {"url": `+quote(text)+`}}}`)
		got, err := f.Expand(f.Entries[0].Target, lookup)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzAFileThatIsReadCanBeEditedAndReadAgain(f *testing.F) {
	project := newProject(f)
	f.Add(`{"servers": {"a": {"command": "cmd", "args": ["/c", "env A=${B:-c} npx -p b mcp-remote 'u'"]} /* x */, // y` + "\r\n" + `"b": {"url": "u"},}, "inputs": []}`)
	f.Add(`{"mcp": {"servers": {"a": {"command": "uvx --from b==1 c", "env": {"A": 1}}}}}`)
	f.Fuzz(func(t *testing.T, content string) {
		file, err := Parse(VSCode.ProjectFile(project), project, []byte(content))
		if err != nil {
			return
		}
		composition := filepath.Join(project, "frockhost.yaml")
		if _, err := file.Join(Host{Composition: composition}); err != nil {
			t.Fatal(err)
		}
		for _, e := range file.Entries {
			_, _ = file.Expand(e.Target, func(v Variable) string { return v.Default })
			if !file.serves(e, composition) {
				if err := file.Remove(e); err != nil {
					t.Fatal(err)
				}
			}
		}
		if _, ok := reread(t, file).Own(composition); !ok && !strings.Contains(content, "xclude") && !strings.Contains(content, "llow") {
			t.Fatalf("frockhost is not in %s", file.doc.text)
		}
	})
}

func reread(t testing.TB, f *File) *File {
	t.Helper()
	content, err := f.Content()
	if err != nil {
		t.Fatal(err)
	}
	again, err := Parse(f.Path, f.Workspace, content)
	if err != nil {
		t.Fatal(err)
	}
	return again
}
