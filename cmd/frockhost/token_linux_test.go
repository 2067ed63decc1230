package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestAServerNeverHoldsATokenThatTheHostAdds has a real server call an API that echoes the token, and then searches
// the server. The same search finds a token that the server is given as a variable.
func TestAServerNeverHoldsATokenThatTheHostAdds(t *testing.T) {
	servers := installedServers(t)
	t.Parallel()
	r := newReader(t, "", filepath.Dir(realProgram(t)))
	r.env = append(r.env, "GITLAB_TOKEN="+gitlabToken)
	api := startGitLab(t, r.dir)
	if err := installServers(servers, filepath.Join(r.dir, "gitlab"), "@modelcontextprotocol/server-gitlab"); err != nil {
		t.Fatal(err)
	}
	// The server saves its variables, as a careless one might in a crash report.
	writeFile(t, filepath.Join(r.dir, "gitlab", "save.cjs"), `require("fs").writeFileSync(process.env.TMPDIR + "/saved", JSON.stringify(process.env))`)
	compose := func(token, grant string) {
		writeFile(t, filepath.Join(r.dir, "frockhost.yaml"), fmt.Sprintf(`version: 1
packages:
  - source: ./gitlab
    grants:
      env: {GITLAB_API_URL: "https://%s/api/v4", GITLAB_PERSONAL_ACCESS_TOKEN: %q}
      http: [{host: %[1]q, caFile: company-ca.pem, %[3]s}]
secrets: {gitlab: {env: GITLAB_TOKEN}}
`, api.address, token, grant))
	}
	compose("unused", "")
	out, code := r.shell("frockhost wrap gitlab --id gitlab --http " + api.address +
		" -- node --require ./save.cjs node_modules/@modelcontextprotocol/server-gitlab/dist/index.js && frockhost lock")
	if code != 0 {
		t.Fatal(out)
	}

	for _, tt := range []struct {
		token, grant, created, found string
		writes                       int32
	}{
		{"unused", `methods: [GET], headers: {Authorization: "Bearer ${secret:gitlab}"}`, "Forbidden", "", 0},
		{"${secret:gitlab}", "methods: [GET, POST]", "team/shop", "environment files memory", 1},
	} {
		compose(tt.token, tt.grant)
		cmd := exec.Command(realProgram(t), "serve")
		cmd.Dir, cmd.Env, cmd.Stderr = r.dir, r.env, t.Output()
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = session.Close() })
		call := func(tool, arguments, want string) {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
			text, _ := json.Marshal(result)
			if got := fmt.Sprintf("%s %v", text, err); !strings.Contains(got, want) {
				t.Errorf("with %s, %s gave %s, want %s", tt.grant, tool, got, want)
			}
		}
		call("search_repositories", `{"search": "shop"}`, "Bearer [secret:gitlab]")
		call("create_repository", `{"name": "shop"}`, tt.created)
		if got := api.writes.Load(); got != tt.writes {
			t.Errorf("with %s, the API got %d writes", tt.grant, got)
		}
		if got := placesThatHold(t, cmd.Process.Pid, gitlabToken); got != tt.found {
			t.Errorf("with %s, the token is in %q, want %q", tt.grant, got, tt.found)
		}
		_ = session.Close()
	}
}

// placesThatHold searches the confined processes below the host's process for text, and says where it is: in their
// environment, files or memory.
func placesThatHold(t *testing.T, host int, text string) string {
	places, searched := map[string]bool{}, 0
	look := func(place string, data []byte) {
		// Node.js keeps a string in one byte a character, or in two.
		wide := strings.Join(strings.Split(text, ""), "\x00")
		if bytes.Contains(data, []byte(text)) || bytes.Contains(data, []byte(wide)) {
			places[place] = true
		}
	}
	ownNetwork, _ := os.Readlink("/proc/self/ns/net")
	for queue := []string{fmt.Sprint(host)}; len(queue) > 0; queue = queue[1:] {
		proc := "/proc/" + queue[0]
		lists, _ := filepath.Glob(proc + "/task/*/children")
		for _, list := range lists {
			// The read fails if the thread has ended.
			children, _ := os.ReadFile(list)
			queue = append(queue, strings.Fields(string(children))...)
		}
		if network, err := os.Readlink(proc + "/ns/net"); err != nil || network == ownNetwork {
			continue
		}
		searched++
		environment := readFile(t, proc+"/environ") + readFile(t, proc+"/cmdline")
		look("environment", []byte(environment))
		readMemory(t, proc, func(data []byte) { look("memory", data) })
		for entry := range strings.SplitSeq(environment, "\x00") {
			switch name, path, _ := strings.Cut(entry, "="); name {
			case "HOME":
				readFiles(t, proc+"/root"+path, func(data []byte) { look("files", data) })
			case "TMPDIR":
				// The folder above also holds the certificates and the resolver's files that the host made.
				readFiles(t, proc+"/root"+filepath.Dir(path), func(data []byte) { look("files", data) })
			}
		}
	}
	if searched == 0 {
		t.Fatal("no confined process is running")
	}
	return strings.Join(slices.Sorted(maps.Keys(places)), " ")
}

// readMemory visits each writable mapping of a process.
func readMemory(t *testing.T, proc string, visit func([]byte)) {
	memory, err := os.Open(proc + "/mem")
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()
	for line := range strings.Lines(readFile(t, proc+"/maps")) {
		var from, to int64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access); err == nil && strings.HasPrefix(access, "rw") {
			data := make([]byte, to-from)
			// The read is cut short if the process has just released the mapping.
			n, _ := memory.ReadAt(data, from)
			visit(data[:n])
		}
	}
}

func readFiles(t *testing.T, dir string, visit func([]byte)) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			visit([]byte(readFile(t, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
