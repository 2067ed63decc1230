package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/store/storetest"
)

// A novice is a user who does not know what a server needs, and pastes whatever lines the errors give.
type novice struct{ *reader }

// newNovice returns a novice in the folder "project", whose composition lists ./server with these further lines.
func newNovice(t *testing.T, entry string) novice {
	needViews(t)
	t.Parallel()
	n := novice{newReader(t, "", filepath.Dir(realProgram(t)))}
	n.dir = filepath.Join(n.dir, "project")
	n.write("server/README", "")
	n.write("frockhost.yaml", "version: 1\npackages:\n  - source: ./server\n"+entry)
	return n
}

func (n novice) write(name, content string) {
	path := filepath.Join(n.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		n.t.Fatal(err)
	}
	writeFile(n.t, path, content)
}

// wrapNPM wraps and locks one of the reference servers, with no flag that would make its manifest ask for anything.
func (n novice) wrapNPM(id string) {
	n.t.Helper()
	name := "@modelcontextprotocol/server-" + id
	if err := installServers(installedServers(n.t), filepath.Join(n.dir, "server"), name); err != nil {
		n.t.Fatal(err)
	}
	n.succeeds("frockhost wrap server --id " + id + " -- node node_modules/" + name + "/dist/index.js && frockhost lock && ! grep workspace: server/frock.json")
}

// python puts the Python server in place, and returns the command that wraps it with flags.
func (n novice) python(flags string) string {
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		n.t.Skip("needs python3")
	}
	n.write("server/server.py", readFile(n.t, "testdata/advice/server.py"))
	return fmt.Sprintf("frockhost wrap server --id py %s -- %s server.py", flags, python)
}

func (n novice) run(wantFailure bool, command string, wants []string) string {
	n.t.Helper()
	out, code := n.shell(command)
	n.t.Logf("$ %s\n%s", command, out)
	if (code != 0) != wantFailure {
		n.t.Fatalf("exit code %d", code)
	}
	for _, want := range wants {
		if unwanted, negated := strings.CutPrefix(want, "!"); strings.Contains(out, unwanted) == negated {
			n.t.Fatalf("the output does not meet %q", want)
		}
	}
	return out
}

// succeeds and fails run a command, whose output must hold each of wants, or lack it if it begins with "!".
func (n novice) succeeds(command string, wants ...string) string {
	n.t.Helper()
	return n.run(false, command, wants)
}

func (n novice) fails(command string, wants ...string) string {
	n.t.Helper()
	return n.run(true, command, wants)
}

// mends runs a command that fails and says refused, pastes its lines, and runs it again, when it must say works.
func (n novice) mends(command, refused, works string) {
	n.t.Helper()
	n.paste(n.fails(command, refused))
	n.succeeds(command, works)
}

var pasteInstruction = regexp.MustCompile(`^( *)(?:To grant that,|Then) (add this after|replace|insert this at) (?:"(\w+)" at )?lines? (\d+)(?: to (\d+))?(?:, column (\d+))? of frockhost\.yaml.*:$`)

func (n novice) paste(output string) {
	n.t.Helper()
	pasteInto(n.t, filepath.Join(n.dir, "frockhost.yaml"), output)
}

// pasteInto follows the instructions in a command's output to the letter. Their text ends at a line that is no part of YAML.
func pasteInto(t *testing.T, path, output string) {
	t.Helper()
	before := readFile(t, path)
	file, printed := strings.Split(before, "\n"), strings.Split(output, "\n")
	for i, line := range printed {
		m := pasteInstruction.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		var text []string
		for _, next := range printed[i+1:] {
			next = strings.TrimPrefix(next, m[1])
			if next == "" || len(text) > 0 && next[0] != ' ' {
				break
			}
			text = append(text, next)
		}
		first, _ := strconv.Atoi(m[4])
		last, _ := strconv.Atoi(m[5])
		switch column, _ := strconv.Atoi(m[6]); {
		case column > 0:
			old := []rune(file[first-1])
			file[first-1] = string(old[:column-1]) + strings.Join(text, "\n") + strings.TrimPrefix(string(old[column-1:]), m[3])
		case m[2] == "replace":
			file = slices.Replace(file, first-1, max(first, last), text...)
		default:
			file = slices.Insert(file, first, text...)
		}
	}
	if strings.Join(file, "\n") == before {
		t.Fatal("there is nothing to paste")
	}
	writeFile(t, path, strings.Join(file, "\n"))
}

func callWith(tool, name, value string) string {
	return fmt.Sprintf(`frockhost call %s '{%q: %q}'`, tool, name, value)
}

func TestTheFilesystemServerGetsItsFoldersFromItsErrors(t *testing.T) {
	n := newNovice(t, "    args: [./notes]\n")
	n.write("notes/old/plan.md", "Water the plants")
	n.write("notes/.env", "KEY=1")
	n.write("../papers/my café.md", "Pay the rent")
	n.wrapNPM("filesystem")
	papers := filepath.Join(filepath.Dir(n.dir), "papers")

	n.mends(callWith("read_text_file", "path", "old/plan.md"), "{path: ./notes, access: read}", "Water the plants")
	n.mends(`frockhost call write_file '{"path": "new.md", "content": "x"}'`, "granted only to read", "Successfully wrote")
	// The server refuses this path itself, and learns of the grant as a root.
	n.mends(callWith("read_text_file", "path", papers+"/my café.md"), "{path: ../papers, access: read}", "Pay the rent")
	n.fails(callWith("read_text_file", "path", ".env"), "No grant is offered", ".env files hold secrets", "!To grant")
	n.succeeds("frockhost verify")
}

func TestTheMemoryServerIsLedToItsHome(t *testing.T) {
	n := newNovice(t, "")
	n.wrapNPM("memory")
	n.mends(`frockhost call create_entities '{"entities": [{"name": "Ada", "entityType": "person", "observations": []}]}'`,
		`MEMORY_FILE_PATH: "${home}/memory.jsonl"`, "Ada")
	n.succeeds("frockhost call read_graph", "Ada")
}

func TestTheGitLabServerGetsItsHostAndThenAMethod(t *testing.T) {
	n := newNovice(t, "")
	api := startGitLab(t, filepath.Join(n.dir, "server"))
	n.write("frockhost.yaml", fmt.Sprintf(`version: 1
packages:
  - source: ./server
    grants: {env: {GITLAB_API_URL: "https://%s/api/v4", GITLAB_PERSONAL_ACCESS_TOKEN: %s, NODE_TLS_REJECT_UNAUTHORIZED: "0"}}
`, api.address, gitlabToken))
	n.wrapNPM("gitlab")

	// The line that changes holds a token, so it is not repeated.
	search := callWith("search_repositories", "search", "shop")
	n.paste(n.fails(search, "which is on this machine", "http: [", "column", "!"+gitlabToken))
	n.succeeds(search, "team/shop")

	n.succeeds(`sed -i 's|{host: [^}]*|&, methods: [GET], caFile: server/company-ca.pem|' frockhost.yaml`)
	n.mends(callWith("create_repository", "name", "new"), `the method "POST" is not granted`, "team/shop")
	if writes := api.writes.Load(); writes != 1 {
		t.Errorf("the API got %d writes", writes)
	}
}

func TestThePostgresServerGetsATCPGrantFromDoctor(t *testing.T) {
	n := newNovice(t, "")
	address := fmt.Sprint("localhost:", storetest.StartPostgres(t, databasePassword))
	n.env = append(n.env, "DB_PASSWORD="+databasePassword)
	n.write("frockhost.yaml", `version: 1
packages:
  - source: ./server
    args: ["postgresql://frock@`+address+`/postgres"]
    grants:
      env: {PGPASSWORD: "${secret:db}"}

secrets: {db: {env: DB_PASSWORD}}
`)
	n.wrapNPM("postgres")
	n.succeeds("frockhost doctor postgres", "ok   refused: nothing", "ok   secret db: $DB_PASSWORD", "ok   server postgres: runs with")

	query := callWith("query", "sql", "select 6 * 7 as answer")
	n.fails(query, `tcp: ["`+address+`"]`)
	n.succeeds("frockhost doctor", "frockhost doctor postgres")
	var diagnosis struct {
		ID string
		host.Advice
	}
	if err := json.Unmarshal([]byte(n.succeeds("frockhost doctor postgres --json")), &diagnosis); err != nil ||
		len(diagnosis.Findings) != 1 || len(diagnosis.Edits) != 1 || !slices.Equal(diagnosis.Flags, []string{"--tcp", address}) {
		t.Errorf("got %+v, %v", diagnosis, err)
	}
	n.paste(n.succeeds("frockhost doctor postgres", "refused a connection to "+address))
	n.succeeds(query, `"answer": 42`)
	n.succeeds("frockhost doctor postgres", "ok   refused: nothing")
	n.succeeds("frockhost doctor", "!frockhost doctor postgres")
	n.fails("frockhost doctor postgre", `did you mean "postgres"`)
}

// startSite starts a web server on loopback that answers every request with text.
func startSite(t *testing.T, text string) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	t.Cleanup(site.Close)
	return site.URL
}

func TestAPythonServerGetsEachKindOfGrant(t *testing.T) {
	n := newNovice(t, "")
	n.write("docs/a.txt", "first page")
	n.write("more/b.txt", "second page")
	n.write("data/README", "")
	n.succeeds(n.python("") + " && frockhost lock")
	greeter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer greeter.Close()
	go func() {
		if conn, err := greeter.Accept(); err == nil {
			fmt.Fprint(conn, "220 ready")
			conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(greeter.Addr().String())

	// Python's errors name no host. It connects directly at first, and through the proxy once it has an http grant.
	n.mends(callWith("get", "what", startSite(t, "one")), "http: [", "one")
	n.mends(callWith("get", "what", startSite(t, "two")), "replace line 5", "two")
	n.mends(callWith("greet", "what", port), `tcp: ["localhost:`+port, "220 ready")
	n.mends(callWith("load", "what", "docs/a.txt"), "a read of ./docs/a.txt", "first page")
	n.mends(callWith("keep", "what", "out/b.txt"), "{path: ./out, access: write}", "done")
	n.mends(callWith("count", "what", "data/shop.db"), "{path: ./data, access: write}", "rows: 1")
	n.paste(n.fails(callWith("crash", "what", "more/b.txt"), "exited with code 1"))
	n.succeeds(callWith("load", "what", "more/b.txt"), "second page")
}

func TestAServerThatDiesAtItsStartGetsFlagsAndLines(t *testing.T) {
	n := newNovice(t, "")
	n.write("frockhost.yaml", "version: 1\n")
	n.write("conf/app.ini", "")
	wrap := "--add --env SETTINGS=conf/app.ini"
	_, flags, _ := strings.Cut(n.fails(n.python(wrap), "--read ./conf", "!To grant"), "these flags grant it: ")
	flags, _, _ = strings.Cut(flags, "\n")
	n.succeeds(n.python(wrap+" "+flags) + " && frockhost lock")

	n.succeeds(fmt.Sprintf(`sed -i 's|env: {|&LICENCE_URL: "%s", |' frockhost.yaml`, startSite(t, "")))
	n.paste(n.fails("frockhost lock", "--http 127.0.0.1:", "indented by 6 spaces"))
	n.succeeds("frockhost lock")

	n.write("tools/list.txt", "")
	n.succeeds(`sed -i 's|env: {|&CATALOGUE: tools/list.txt, |' frockhost.yaml`)
	n.fails("frockhost lock", "did not report its tools", "--read ./tools")
	n.paste(n.succeeds("frockhost doctor py"))
	n.succeeds("frockhost lock")
}

func TestAPluginsRefusalsGiveLinesToo(t *testing.T) {
	n := newNovice(t, "")
	n.write("notes/a.md", "")
	n.write("frockhost.yaml", `version: 1
packages:
  - source: builtin:fetch
  - source: builtin:files
    grants:
      workspace:
        - {path: ./notes}
`)
	n.succeeds("frockhost lock")
	site := startSite(t, "hello")
	n.mends(callWith("fetch_get", "url", site), "which is on this machine", "hello")
	n.fails(fmt.Sprintf(`frockhost call fetch_request '{"url": %q, "method": "POST"}'`, site), `"POST" is not granted`)
	n.paste(n.succeeds("frockhost doctor fetch"))
	n.succeeds(fmt.Sprintf(`frockhost call fetch_request '{"url": %q, "method": "POST"}'`, site), "hello")
	n.mends(`frockhost call write_file '{"path": "new/b.md", "content": "x"}'`, "{path: ./notes, access: write}", "b.md")
}
