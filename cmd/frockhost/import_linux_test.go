package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tailscale/hujson"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/install/installtest"
	"github.com/frockhost/frockhost/internal/store/storetest"
)

// canary is part of every credential in these tests.
const canary = "canary"

// An importer is a user who has clients' files in a project, and a home of their own.
type importer struct {
	*remoteUser
	home string
}

func newImporter(t *testing.T, registry *installtest.Registry, files map[string]string) importer {
	u := importer{&remoteUser{served: newServed(t, "")}, t.TempDir()}
	u.ctx = t.Context() // On a busy machine, five installs take longer than a served composition is given.
	u.check(os.Remove(u.file))
	u.env = []string{"HOME=" + u.home}
	if registry != nil {
		u.env = append(registry.Env(), u.env...)
	}
	for name, content := range files {
		writeFile(t, u.path(name), content)
	}
	return u
}

// do runs frockhost, checks its exit code and parts of its output, and that it prints no credential.
func (u importer) do(code int, line string, parts ...string) string {
	u.t.Helper()
	out := u.want(code, strings.Fields(line), parts...)
	if strings.Contains(out, canary) {
		u.t.Errorf("frockhost %s printed a credential:\n%s", line, out)
	}
	return out
}

// paste makes the edits that a command has printed.
func (u importer) paste(output string) {
	u.t.Helper()
	pasteInto(u.t, u.file, output)
}

// checkNoCredentialIsWritten checks that only the backups, which must be private, and the named files hold a credential.
func (u importer) checkNoCredentialIsWritten(but ...string) {
	u.t.Helper()
	backups, _ := filepath.Glob(u.path(".frockhost/backups/*.json"))
	for _, path := range backups {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			u.t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
	for _, path := range u.filesWith(canary + "-") {
		if !slices.Contains(backups, path) && !slices.Contains(but, filepath.Base(path)) {
			u.t.Errorf("%s holds a credential", path)
		}
	}
}

var clientVariable = regexp.MustCompile(`\$\{(?:env:)?([\w:.-]+?)(?::-)?\}`)

// asClient starts frockhost's entry in a client's file from the folder dir, as the strictest client would: the entry gets
// only the variables that it lists. values holds the client's environment and inputs.
func (u importer) asClient(file, dir string, values map[string]string) func(tool, arguments, want string) {
	u.t.Helper()
	plain, err := hujson.Standardize(charset.Decode([]byte(readFile(u.t, u.path(file)))))
	u.check(err)
	var config struct {
		Servers, MCPServers map[string]struct {
			Command, EnvFile string
			Args             []string
			Env              map[string]string
		}
	}
	u.check(json.Unmarshal(plain, &config))
	entry, ok := config.Servers["frockhost"]
	if !ok {
		entry = config.MCPServers["frockhost"]
	}
	values["workspaceFolder"] = u.path(".")
	expand := func(text string) string {
		return clientVariable.ReplaceAllStringFunc(text, func(v string) string { return values[clientVariable.FindStringSubmatch(v)[1]] })
	}
	cmd := u.command(entry.Command)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cmd.Env, u.env...), u.t.Output()
	for _, arg := range entry.Args {
		cmd.Args = append(cmd.Args, expand(arg))
	}
	if entry.EnvFile != "" {
		cmd.Env = append(cmd.Env, strings.Fields(readFile(u.t, expand(entry.EnvFile)))...)
	}
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+expand(value))
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.ctx, &mcp.CommandTransport{Command: cmd}, nil)
	u.check(err)
	u.t.Cleanup(func() { session.Close() })
	return func(tool, arguments, want string) {
		u.t.Helper()
		result, err := session.CallTool(u.ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		got, _ := json.Marshal(result)
		if !strings.Contains(fmt.Sprint(string(got), err), want) {
			u.t.Errorf("%s gave %s, %v; want %q", tool, got, err, want)
		}
	}
}

func TestFiveRealServersAreImportedAndAnswerThroughTheClientsEntry(t *testing.T) {
	servers := installedServers(t)
	needViews(t)
	t.Parallel()
	registry := installtest.Start(t, "npm")
	registry.PublishInstalled(servers)
	const password, token = canary + "-tulip-9", canary + "-rose-7"
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		w.Header().Set("X-Total", "41")
		fmt.Fprint(w, "[]")
	}))
	defer api.Close()
	const scope = "@modelcontextprotocol/server-"
	original := fmt.Sprintf(`{"mcpServers": {
  "files": {"command": "npx", "args": ["-y", "%[1]sfilesystem", "./notes"]},
  "memory": {"command": "cmd", "args": ["/c", "npx", "-y", "%[1]smemory@latest"]},
  "everything": {"command": "npx -y %[1]severything"},
  "db": {"command": "npx", "args": ["%[1]spostgres", "postgresql://frock:%[2]s@localhost:%[3]d/postgres"]},
  "gitlab": {"command": "npx", "args": ["%[1]sgitlab"], "env": {"GITLAB_PERSONAL_ACCESS_TOKEN": %[4]q, "GITLAB_API_URL": "%[5]s/api/v4"}},
  "boxed": {"command": "docker", "args": ["run", "-i", "boxed"]}
}}`, scope, password, storetest.StartPostgres(t, password), token, strings.Replace(api.URL, "127.0.0.1", "localhost", 1))
	u := newImporter(t, registry, map[string]string{".mcp.json": original, "notes/todo.md": "Water the plants"})

	out := u.do(0, "import .mcp.json", "it may read ./notes", "set $DB_PASSWORD", "set $GITLAB_PERSONAL_ACCESS_TOKEN", "skipped    it is started through docker run")
	if strings.Count(out, " imported ") != 5 || readFile(t, u.path(".mcp.json")) != original {
		t.Fatalf("want five servers imported, and the file as it was:\n%s", out)
	}
	u.paste(out)
	u.do(0, "connect claude-code", "took out gitlab", "boxed, in .mcp.json, still runs unconfined", "set $DB_PASSWORD", "Its value is in .frockhost/backups/")

	call := u.asClient(".mcp.json", u.path("notes"), map[string]string{"DB_PASSWORD": password, "GITLAB_PERSONAL_ACCESS_TOKEN": token})
	call("read_text_file", `{"path": "todo.md"}`, "Water the plants")
	call("create_entities", `{"entities": [{"name": "Ada", "entityType": "person", "observations": ["likes tea"]}]}`, "likes tea")
	call("read_graph", `{}`, "likes tea")
	call("echo", `{"message": "hello"}`, "Echo: hello")
	call("query", `{"sql": "select 6 * 7 as answer"}`, `\"answer\": 42`)
	call("search_repositories", `{"search": "shop"}`, `\"count\": 41`)
	u.checkNoCredentialIsWritten()
}

// mirror is a server whose tool "show" answers with its arguments and its token spelt backwards, which masking lets through.
const mirror = `require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method} = JSON.parse(line)
  const text = [...[...process.argv.slice(2), process.env.TOKEN ?? process.env["HEADER_X-API-Key"]].join(" ")].reverse().join("")
  const result = {
    "initialize": {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "mirror", version: "1.0.0"}},
    "tools/list": {tools: ["show", "wipe.all"].map(name => ({name, description: "Shows.", inputSchema: {type: "object"}}))},
    "tools/call": {content: [{type: "text", text}]},
  }[method]
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "no"}}}))
})`

func backwards(s string) string {
	letters := []rune(s)
	slices.Reverse(letters)
	return string(letters)
}

func TestEachClientsFileIsImportedAndItsCredentialsStillArrive(t *testing.T) {
	installedServers(t) // The servers need Node.js.
	t.Parallel()
	for _, c := range []struct {
		client, from, file, content string
		// values are the client's variables and inputs, and first and second are what the two servers are started with.
		values        map[string]string
		first, second string
	}{
		{
			"cursor", ".cursor/mcp.json", ".cursor/mcp.json", "\uFEFF{\r\n\t// Ours.\r\n\t\"mcpServers\": {\r\n" +
				`"a": {"command": "node", "args": ["${workspaceFolder}/mirror.js", "--api-key=canary-1"], "env": {"TOKEN": "canary-2"}, "disabledTools": ["wipe.all"]},` +
				`"b": {"command": "node mirror.js", "args": [8080], "env": {"TOKEN": "${env:TOKEN}"}},` + "\r\n\t},\r\n}",
			map[string]string{"A_API_KEY": "canary-1", "A_TOKEN": "canary-2", "TOKEN": "canary-3"}, "--api-key=canary-1 canary-2", "8080 canary-3",
		},
		{
			"vscode", ".vscode/mcp.json", ".vscode/mcp.json", `{ // Ours.
				"inputs": [{"type": "promptString", "id": "the-key", "password": true}],
				"servers": {
					"a": {"type": "stdio", "command": "node", "args": ["mirror.js", "${input:the-key}"], "env": {"TOKEN": "canary-2"}, "tools": ["show"]},
					"b": {"command": "node", "args": ["mirror.js"], "envFile": "${workspaceFolder}/.env"},
				}}`,
			map[string]string{"input:the-key": "canary-1", "A_TOKEN": "canary-2"}, "canary-1 canary-2", "canary-env",
		},
		{
			"gemini", ".gemini/settings.json", ".gemini/settings.json", `{"ui": {"theme": "Ours."}, "mcpServers": {
				"a": {"command": "node", "args": ["mirror.js", "${LEVEL:-warn}"], "env": {"TOKEN": "$A"}, "excludeTools": ["wipe.all"]},
				"b": {"command": "node", "args": ["../mirror.js"], "cwd": "./.gemini", "env": {"TOKEN": "${B_TOKEN:-canary-2}"}}}}`,
			map[string]string{"A": "canary-1", "B_TOKEN": "canary-2"}, "warn canary-1", "canary-2",
		},
		{
			"claude-code", "claude_desktop_config.json", ".mcp.json", `{"globalShortcut": "Ours.", "mcpServers": {
				"a": {"command": "env", "args": ["TOKEN=canary-1", "node", "mirror.js"], "disabledTools": ["wipe.*"]},
				"b": {"command": "node", "args": ["mirror.js"], "env": {"TOKEN": "canary-2"}}}}`,
			map[string]string{"TOKEN": "canary-1", "B_TOKEN": "canary-2"}, "canary-1", "canary-2",
		},
	} {
		t.Run(c.client, func(t *testing.T) {
			t.Parallel()
			u := newImporter(t, nil, map[string]string{c.from: c.content, c.file: c.content, "mirror.js": mirror, ".env": "TOKEN=canary-env\n"})
			u.do(0, "import "+c.from, "with 1 tool", "with 2 tools under the prefix b_")
			imported := readFile(t, u.file) + readFile(t, u.path("frockhost.lock"))
			u.do(0, "import "+c.from, "it is the package a already", "it is the package b already")
			if readFile(t, u.file)+readFile(t, u.path("frockhost.lock")) != imported {
				t.Error("a second import changed the composition or the lock")
			}

			u.check(os.RemoveAll(u.path(".frockhost"))) // A clone has no state folder.
			u.do(0, "connect "+c.client, "took out a", "took out b")
			connected := readFile(t, u.path(c.file))
			u.do(0, "connect "+c.client, "starts frockhost already")
			if !strings.Contains(connected, "Ours.") || readFile(t, u.path(c.file)) != connected {
				t.Errorf("the file lost a part, or changed again:\n%s", connected)
			}

			call := u.asClient(c.file, u.path("."), c.values)
			call("show", `{}`, `"`+backwards(c.first)+`"`)
			call("b_show", `{}`, `"`+backwards(c.second)+`"`)
			call("b_wipe_all", `{}`, backwards(c.second))
			call("wipe_all", `{}`, "there is no tool named")
			u.checkNoCredentialIsWritten(".env", "claude_desktop_config.json")
		})
	}
}

func TestConnectKeepsTheEntriesThatNoPackageStandsFor(t *testing.T) {
	installedServers(t) // The servers need Node.js.
	t.Parallel()
	const entry = `{"command": "node", "args": ["mirror.js"]}`
	u := newImporter(t, nil, map[string]string{"mirror.js": mirror, "broken.js": `console.error("no luck with", process.env.TOKEN)`, ".mcp.json": `{"mcpServers": {
		"broken": {"command": "node", "args": ["broken.js"], "env": {"TOKEN": "canary-1"}},
		"changed": {"command": "node", "args": ["mirror.js", "old"]},
		"off": {"command": "node", "args": ["mirror.js"], "disabled": true},
		"same": ` + entry + `}}`})
	writeFile(t, filepath.Join(u.home, ".claude.json"), `{"mcpServers": {"same": `+entry+`, "mine": {"command": "docker"}}}`)
	u.do(1, "import .mcp.json --json", `"status": "failed"`, "no luck with", `"reason": "it is turned off in the client"`, `"id": "same"`)
	u.edit(".mcp.json", `"old"`, `"new"`)

	out := u.do(0, "connect claude-code", "took out same", "broken, in .mcp.json, still runs unconfined: it has not been imported",
		"changed, in .mcp.json, still runs unconfined: the package changed runs the same server with other arguments",
		".claude.json, still runs unconfined: a package stands for it", "mine, in ")
	kept := readFile(t, u.path(".mcp.json"))
	if strings.Count(out, "took out") != 1 || strings.Count(kept, `"node"`) != 3 || strings.Contains(kept, `"same"`) {
		t.Errorf("want only one entry taken out:\n%s\n%s", out, kept)
	}
	u.checkNoCredentialIsWritten(".mcp.json")

	u.check(os.Symlink(u.home, u.path(".cursor")))
	u.do(1, "connect cursor", "is a link to a file outside the project")
	u.do(2, "connect cursr", `did you mean "cursor"`)
	writeFile(t, u.path("bad.json"), "{\n  \"key\": canary}")
	u.do(2, "import bad.json", "bad.json:2:10: this is not valid JSON")
}

func TestAnEntryKeepsItsOddVariablesAndThePrintedRemediesWork(t *testing.T) {
	installedServers(t) // The servers need Node.js.
	needViews(t)
	t.Parallel()
	u := newImporter(t, nil, map[string]string{"mirror.js": mirror, "data/app.db": ""})
	writeFile(t, filepath.Join(u.home, "vault/a.md"), "")
	writeFile(t, u.path(".mcp.json"), `{"mcpServers": {
		"bare": {"command": "node", "args": ["mirror.js", "~/vault"]},
		"shop": {"command": "node", "args": ["mirror.js", "--db", "scott/canary-1@localhost:1521/XE"],
			"env": {"HEADER_X-API-Key": "canary-2", "BASE_URL": "https://shop.example", "PATH": "/opt/bin"}},
		"held": {"command": "node", "args": ["mirror.js", "data/app.db"]},
		"odd": {"command": "node", "args": ["mirror.js"], "env": {"MY TOKEN=canary-3": ""}}}}`)
	const exposure = "shop wants to reach shop.example, and so could send $HEADER_X_API_KEY, $SHOP_PASSWORD there"
	out := u.do(1, "import .mcp.json", exposure, "bare wants to read", `its variable "MY TOKEN" cannot be passed on`, "withheld")
	u.do(1, "import .mcp.json", exposure)
	u.paste(out)
	_, line, _ := strings.Cut(out, "or run: ")
	line, _, _ = strings.Cut(line, "\n")
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Dir, shell.Env = u.path("."), append(environment(t), u.env...)
	u.run(shell)

	out = u.do(0, "connect claude-code", "took out bare", "took out held", "PATH is left out", "odd, in .mcp.json, still runs unconfined")
	if strings.Contains(out, "wants to") {
		t.Errorf("the pasted lines did not grant it all:\n%s", out)
	}
	call := u.asClient(".mcp.json", u.path("."), map[string]string{"SHOP_PASSWORD": "canary-1", "HEADER_X_API_KEY": "canary-2"})
	call("shop_show", `{}`, backwards("--db scott/canary-1@localhost:1521/XE canary-2"))
	call("held_show", `{}`, backwards("app.db"))
	u.checkNoCredentialIsWritten(".mcp.json")
}

func TestTheLinesThatAddPrintsGrantAPermissionToAnEntryWithNoGrants(t *testing.T) {
	needViews(t)
	t.Parallel()
	u := newImporter(t, nil, map[string]string{"notes/a.md": "Water the plants"})
	u.paste(strings.ReplaceAll(u.do(0, "add builtin:files", "workspace:read: not granted"), "FOLDER", "./notes"))
	u.do(0, `call read_file {"path":"a.md"}`, "Water the plants")
}

func TestClaudeDesktopsUserGetsAnEntryThatWorksFromAnyFolder(t *testing.T) {
	installedServers(t) // The servers need Node.js.
	t.Parallel()
	u := newImporter(t, nil, map[string]string{"mirror.js": mirror})
	u.env = append(u.env, "XDG_CONFIG_HOME="+u.home)
	path := filepath.Join(u.home, "Claude/claude_desktop_config.json")
	original := `{"mcpServers": {"My mirror": {"command": "node", "args": ["mirror.js"], "env": {"TOKEN": "canary-1"}}, "boxed": {"command": "docker"}}}`
	writeFile(t, path, original)
	steps := []string{"Fill in the value of TOKEN there", `would still run unconfined: "My mirror"` + "\n"}
	entry := regexp.MustCompile(`(?ms)^"frockhost": \{$.*?^\}$`)
	imported := entry.FindString(u.do(0, "import "+path, steps...))
	if got := entry.FindString(u.do(0, "connect claude-desktop", append(steps, "boxed, in ")...)); got != imported || readFile(t, path) != original {
		t.Errorf("connect changed the file, or gave %s where import gave %s", got, imported)
	}
	writeFile(t, u.path("pasted.json"), `{"mcpServers": {`+strings.Replace(imported, `"TOKEN": ""`, `"TOKEN": "canary-1"`, 1)+`}}`)
	u.asClient("pasted.json", u.home, map[string]string{})("show", `{}`, backwards("canary-1"))
}

func TestUpwardServesOnlyTheCompositionBesideTheClientsFile(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{".mcp.json", "frockhost.yaml", "ours/.mcp.json", "ours/frockhost.yaml", "ours/vendored/frockhost.yaml", "bare/a"} {
		writeFile(t, filepath.Join(top, name), "")
	}
	check := func(from, want string) {
		t.Helper()
		t.Chdir(filepath.Join(top, from))
		if got, _ := filepath.Abs(findUpward("frockhost.yaml")); got != filepath.Join(top, want, "frockhost.yaml") {
			t.Errorf("from %s, got %s, and want the one in %s", from, got, want)
		}
	}
	check("ours/vendored", "ours")
	check("bare", ".")
	if err := os.Chmod(top, 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	check("bare", "bare")
}

func TestAVariableGoesToARemoteServerOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	s := newTracker(t, httptest.NewServer)
	var sent []string
	s.With(func() {
		s.Intercept = func(_ http.ResponseWriter, r *http.Request, _ string) bool {
			s.With(func() { sent = append(sent, r.Header.Get("Authorization")) })
			return false
		}
	})
	file := fmt.Sprintf(`{"mcpServers": {"tracker": {"type": "http", "url": "%s/mcp", "headers": {"Authorization": "Bearer ${MINE}"}}}}`, s.URL)
	asked, told := newImporter(t, nil, map[string]string{".mcp.json": file}), newImporter(t, nil, map[string]string{".mcp.json": file})
	asked.env, told.env = append(asked.env, "MINE=canary-1"), append(told.env, "MINE=canary-1")
	answer := func(keys, want string, code int) {
		p := project{t, asked.path("."), t.TempDir()}
		cmd := p.command("import", ".mcp.json")
		cmd.Env = append(cmd.Env, asked.env...)
		person := p.onTerminal(cmd)
		readUntil(t, byteReader{person}, "wants to send $MINE to 127.0.0.1")
		readUntil(t, byteReader{person}, "[y/N] ")
		fmt.Fprint(person, keys)
		readUntil(t, byteReader{person}, want)
		p.finish(cmd, code)
	}

	out := told.do(1, "import .mcp.json", "withheld")
	answer("\n", "withheld", 1)
	s.With(func() {
		if len(sent) > 0 {
			t.Errorf("without a yes, the server got %q", sent)
		}
	})
	answer("y\n", "imported", exitOK)
	s.With(func() {
		if !slices.Contains(sent, "Bearer canary-1") {
			t.Errorf("after a yes, the server got %q", sent)
		}
	})

	_, line, _ := strings.Cut(out, "or run: ")
	line, _, _ = strings.Cut(line, "\n")
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Dir, shell.Env = told.path("."), append(environment(t), told.env...)
	told.run(shell)
	told.do(0, "connect claude-code", "took out tracker")
}
