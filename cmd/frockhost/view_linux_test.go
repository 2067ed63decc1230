package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// gitWork is a script of ordinary git work by the user. It touches files that no package may write, such as
// .mcp.json.
const gitWork = `
	git checkout -qb "mate-$1"; mkdir -p .vscode .cursor; echo "$1" >.vscode/tasks.json; echo "$1" >.cursor/mcp.json; echo "$1" >.mcp.json
	git add -A; git commit -qm "$1"; git checkout -q -; git merge -q "mate-$1"
	echo "$1" >>README.md; git add -A; git status --short; git commit -qm more
	git clean -nd; git rev-parse 'HEAD^{tree}'; ls -A -I .frockhost
	mv .git ../kept.git; git init -q; git add -A; git write-tree; rm -rf .git; mv ../kept.git .git`

// The test does the same git work in two clones of this repository and compares them. An MCP server runs in only
// one of the two.
func TestGitWorksAsUsualWhileTheFilesystemServerRuns(t *testing.T) {
	servers, program := installedServers(t), realProgram(t)
	needViews(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	top := t.TempDir()
	env := append(environment(t), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@localhost", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@localhost")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sh := func(dir, script string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, program}, args...)...)
		cmd.Dir, cmd.Env = filepath.Join(top, dir), env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	check(os.CopyFS(filepath.Join(top, "origin"), sources{os.DirFS(repository)}))
	check(installServers(servers, filepath.Join(top, "server"), "@modelcontextprotocol/server-filesystem"))
	sh(".", `git -C origin init -q; git -C origin add -A; git -C origin commit -qm first
		git clone -q origin served/clone; git clone -q origin alone/clone; cd served/clone
		"$0" wrap ../../server --id fs --write . --arg . -- node node_modules/@modelcontextprotocol/server-filesystem/dist/index.js
		echo '{version: 1, packages: [{source: ../../server, args: [.], grants: {workspace: [{path: ., access: write}]}}]}' >frockhost.yaml
		"$0" lock; cp -R frockhost.* ../../alone/clone`)
	sameWork := func(when string) {
		t.Helper()
		if got, want := sh("served/clone", gitWork, when), sh("alone/clone", gitWork, when); got != want {
			t.Errorf("%s, git gave\n%s\nand without the server\n%s", when, got, want)
		}
	}

	serve := exec.Command(program, "serve")
	serve.Dir, serve.Env, serve.Stderr = filepath.Join(top, "served/clone"), env, t.Output()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: serve}, nil)
	check(err)
	defer session.Close()
	expect := func(tool, args, want string) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
		check(err)
		if got, _ := json.Marshal(result); !strings.Contains(string(got), want) {
			t.Errorf("%s %s: got %s, want %q", tool, args, got, want)
		}
	}
	expect("write_file", `{"path": "NOTES.md", "content": "from the server"}`, "Successfully")
	sh("alone/clone", "printf 'from the server' >NOTES.md")
	sameWork("serving")

	expect("read_text_file", `{"path": ".vscode/tasks.json"}`, "serving")
	for _, name := range []string{"frockhost.yaml", ".vscode/tasks.json", ".mcp.json", ".git/config"} {
		expect("write_file", `{"path": "`+name+`", "content": "x"}`, `"isError":true`)
	}
	sh(".", "echo KEY=late | tee served/clone/.env alone/clone/.env")
	expect("read_text_file", `{"path": ".env"}`, "ENOENT")

	check(serve.Process.Kill())
	_ = session.Wait() // Wait's error only reports the kill.
	sameWork("killed")
}
