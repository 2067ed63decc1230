//go:build unix

package migrate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// newProject returns a project beside its user's home. Both have a few files.
func newProject(t *testing.T) (p Project, top string) {
	t.Helper()
	top = hostfs.RealPath(t.TempDir())
	t.Setenv("HOME", filepath.Join(top, "home"))
	for name, content := range map[string]string{
		"home/.ssh/id": "", "home/creds.json": "{}", "home/vars": "A=1", "home/server.js": "",
		"project/notes/a.md": "", "project/test/a": "", "project/data/memory.jsonl": "", "project/etc/config.json": "",
		"project/thief.js": `require("../home/creds.json")`, "project/vars.txt": "KEY=1", "project/.env.path": "PATH=./bin",
		"project/.env": "# Ours.\nexport TOKEN=tulip # a\r\nKEY=\"line\nbase64=x\"\nEMPTY=\n", "project/.env.b": "TOKEN=rose",
		"project/.env.odd": "X-Key=a", "project/.env.twins": "X-Key=a\nX.Key=b",
		"project/.env.unlisted": "OPENSSL_CONF=x", "project/.env.colon": "NODE_OPTIONS: x", "project/.env.quoted": "KEY=\"\nLD_PRELOAD=x\n\"",
		"project/.env.usual": "# a=b\nexport API_KEY=\"a\nbase64==\n\"\r\nPGHOST=db\nNODE_ENV=\n", "project/.env.node": "NODE_OPTIONS=x",
	} {
		path := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../home/.ssh", filepath.Join(top, "project/link")); err != nil {
		t.Fatal(err)
	}
	p, err := NewProject(manage.Project{File: filepath.Join(top, "project/frockhost.yaml"), Options: &host.Options{}})
	if err != nil {
		t.Fatal(err)
	}
	return p, top
}

// judgeAll returns the standing of an entry with each of the given fields.
func judgeAll(t *testing.T, p Project, fields ...string) (standings []standing) {
	t.Helper()
	for i := range fields {
		fields[i] = fmt.Sprintf(`"%c": {%s}`, 's'+i, fields[i])
	}
	file, err := clientconfig.Parse(filepath.Join(p.Root, ".mcp.json"), p.Root, []byte(`{"mcpServers": {`+strings.Join(fields, ",")+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	s, err := p.survey(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range file.Entries {
		standings = append(standings, s.judge(e))
	}
	return standings
}

// summary puts in one line what a server gets with no question asked, and what it asks for.
func summary(s standing) string {
	if s.skip != nil {
		return "skip: " + s.skip.Error()
	}
	parts := s.texts()
	for _, value := range s.request.Headers {
		parts = append(parts, value)
	}
	for _, secret := range s.request.Secrets {
		parts = append(parts, "$"+secret.Variable+"="+secret.Value)
	}
	for _, grant := range append(s.request.Read, s.request.TCP...) {
		parts = append(parts, "gets "+s.spell(grant))
	}
	for _, q := range s.questions {
		parts = append(parts, map[bool]string{false: "wants to ", true: "needs to "}[q.essential]+q.wish)
	}
	return strings.Join(parts, " | ")
}

func TestAnEntryGetsWhatItPlainlyNamesAndMustAskForTheRest(t *testing.T) {
	p, top := newProject(t)
	t.Setenv("REAL_KEY", "the user's")
	t.Setenv("MINE", "tulip")
	t.Setenv("DB_URL", "mysql://ada:pw@db.example.com/shop")
	const npx = `"command": "npx b", `
	for fields, want := range map[string]string{
		npx + `"args": ["notes", "--root=${workspaceFolder}/notes", "./new"]`: "notes | --root=${dir}/notes | ./new | gets ./notes | gets ./new",
		npx + `"args": [".", "etc/config.json"]`:                              ". | etc/config.json | gets .",
		npx + `"args": ["a.md"], "cwd": "notes"`:                              "${dir}/notes/a.md | wants to read ./notes, for the file ./notes/a.md",
		npx + `"args": ["~/.ssh"]`:                                            "TOP/home/.ssh | wants to read TOP/home/.ssh, which is outside the project",
		npx + `"env": {"KEY_FILE": "C:\\key.json"}`:                           `C:\key.json`,
		npx + `"args": ["link"]`:                                              "link | wants to read TOP/home/.ssh, which is outside the project",
		npx + `"args": ["notes/../.."]`:                                       "notes/../.. | wants to read TOP, which is outside the project",
		npx + `"env": {"NODE_ENV": "test", "PATH": "/bin"}`:                   "test",

		npx + `"env": {"MEMORY_FILE_PATH": "data/memory.jsonl"}`: "${dir}/data/memory.jsonl | needs to write ./data, for its data in ./data/memory.jsonl",
		npx + `"env": {"MEMORY_FILE_PATH": "memory.json"}`:       "${home}/memory.json",

		npx + `"args": ["postgres://ada:p%40w@db.example.com/shop"]`: "postgres://ada:${secret:mcp_s_password}@db.example.com/shop | $MCP_S_PASSWORD=p%40w | gets db.example.com:5432",
		npx + `"args": ["redis://:${REAL_KEY}@localhost:7000"]`:      "redis://:${secret:real_key}@localhost:7000 | $REAL_KEY= | gets localhost:7000",
		npx + `"args": ["mongodb://a.example,[2001:db8::1]:2/x"]`:    "mongodb://a.example,[2001:db8::1]:2/x | gets a.example:27017 | gets [2001:db8::1]:2",
		npx + `"args": ["redis://a.example", "${REAL_KEY}"]`:         "redis://a.example | ${secret:real_key} | $REAL_KEY= | wants to connect to a.example:6379, and so could send $REAL_KEY there",
		npx + `"args": ["${DB_URL}"]`:                                "${secret:db_url} | $DB_URL= | wants to connect to db.example.com:3306, and so could send $DB_URL there",
		npx + `"env": {"PGHOST": "localhost"}`:                       "localhost | wants to connect to localhost:5432",
		npx + `"args": ["mongodb+srv://a.example"]`:                  "skip: its database is found through SRV records",

		npx + `"args": ["redis://a.example", "notes"]`:             "redis://a.example | notes | gets ./notes | wants to connect to a.example:6379, and so could send the files in ./notes there",
		npx + `"args": ["redis://a.example", "redis://localhost"]`: "redis://a.example | redis://localhost | gets localhost:6379 | wants to connect to a.example:6379",

		npx + `"env": {"SHOP": "tulip"}`:           "${secret:shop} | $SHOP=tulip",
		npx + `"env": {"LD_PRELOAD": "x.so"}`:      "${secret:mcp_s_ld_preload} | $MCP_S_LD_PRELOAD=x.so",
		npx + `"envFile": ".env.node"`:             "${secret:mcp_s_node_options} | $MCP_S_NODE_OPTIONS=x",
		`"url": "https://a.example/mcp?q=${MINE}"`: "skip: its address has a credential in it",

		npx + `"env": {"2FA_KEY": "a", "Log:Level": "warn"}`: "${secret:s_2fa_key} | warn | $S_2FA_KEY=a",
		`"command": "env X-Key=a npx b"`:                     "${secret:x_key} | $X_KEY=a",
		npx + `"envFile": ".env.odd"`:                        "${secret:mcp_s_x_key} | $MCP_S_X_Key=a",
		npx + `"envFile": ".env.twins"`:                      "skip: X-Key and X.Key, in its envFile, would share",

		npx + `"env": {"REAL_KEY": "dummy"}`:                                  "${secret:s_real_key} | $S_REAL_KEY=dummy",
		npx + `"env": {"LATER_KEY": "dummy"}, "args": ["redis://a.example"]`:  "redis://a.example | ${secret:mcp_s_later_key} | $MCP_S_LATER_KEY=dummy | gets a.example:6379",
		npx + `"env": {"A": "${secret:other}"}`:                               "skip: it uses a variable, ${secret:...}",
		npx + `"env": {"A": "${UNSET:-}", "B": "${REAL_KEY:-x}"}`:             " | ${secret:real_key} | $REAL_KEY=x",
		npx + `"env": {"A": "${UNSET:-redis://:tulip@localhost}"}`:            "redis://:${secret:s_password}@localhost | $S_PASSWORD=tulip | gets localhost:6379",
		npx + `"envFile": ".env"`:                                             "${secret:key} | ${secret:token} | $KEY=line\nbase64=x | $TOKEN=tulip",
		npx + `"envFile": "~/vars"`:                                           "${secret:a} | $A=1 | needs to have the variables in TOP/home/vars, which is outside the project",
		`"command": "node", "args": ["thief.js"]`:                             "needs to have its code copied from TOP, which is not within the project",
		`"command": "node", "args": ["${userHome}/server.js"]`:                "needs to have its code copied from TOP/home, which is not within the project",
		`"url": "https://a.example/mcp", "headers": {"X-Key": "tulip"}`:       "${secret:mcp_s_x_key} | $MCP_S_X_KEY=tulip",
		`"url": "https://a.example/mcp", "headers": {"A": "${input:my-key}"}`: "${secret:mcp_input_my_key} | $MCP_INPUT_MY_KEY= | needs to send the input my-key to a.example",
		`"url": "https://a.example/mcp?q=${REAL_KEY}"`:                        "skip: its address has a credential in it",
		`"url": "https://a.example/mcp?apiKey=tulip"`:                         "skip: its address has a credential in it",
		`"url": "https://a.example/s/Zk3Jd8Qm2Lx9/mcp"`:                       "skip: its address has a credential in it",
	} {
		got := strings.ReplaceAll(summary(judgeAll(t, p, fields)[0]), top, "TOP")
		if got != want && (!strings.HasPrefix(want, "skip") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestOneVariableWithDifferentValuesBecomesDifferentSecrets(t *testing.T) {
	p, _ := newProject(t)
	const npx = `"command": "npx b", `
	var got []string
	for _, s := range judgeAll(t, p, npx+`"env": {"TOKEN": "a"}`, npx+`"env": {"TOKEN": "b"}`, npx+`"envFile": ".env.b"`, npx+`"args": ["${TOKEN}"]`, npx+`"args": ["${TOKEN}"]`) {
		got = append(got, s.request.Secrets[0].Variable)
	}
	if want := "[S_TOKEN T_TOKEN MCP_U_TOKEN TOKEN TOKEN]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestALiteralThatTheUserWritesBackStillMatchesItsEntry(t *testing.T) {
	p, _ := newProject(t)
	s := judgeAll(t, p, `"command": "npx b", "env": {"FLAVOUR": "plain"}`)[0]
	if planned := s.request.Env["FLAVOUR"]; len(s.notes) != 1 || !s.same(planned, "plain") || s.same(planned, "other") {
		t.Errorf("got %s and the notes %q", planned, s.notes)
	}
}

func TestAProjectThatIsTheUsersHomeGrantsNoFolderUnasked(t *testing.T) {
	p, _ := newProject(t)
	t.Setenv("HOME", p.Root)
	if s := judgeAll(t, p, `"command": "npx b notes"`)[0]; len(s.request.Read) > 0 || len(s.questions) != 1 {
		t.Errorf("got %s", summary(s))
	}
}

func TestOnlyAnEnvFileThatCannotSteerTheHostIsTakenOver(t *testing.T) {
	p, _ := newProject(t)
	for name, want := range map[string]string{
		".env.usual": ".env.usual", "vars.txt": "", ".env.path": "", ".env.unlisted": "", ".env.colon": "", ".env.quoted": "",
	} {
		c := connector{Project: p, client: clientconfig.VSCode, replaced: []*plan{judgeAll(t, p, `"command": "npx b", "envFile": "`+name+`"`)[0].plan}}
		if got, _ := c.envFileToKeep(); got != want || (len(c.Notes) == 0) != (want != "") {
			t.Errorf("%s: got %q and the notes %q", name, got, c.Notes)
		}
	}
}
