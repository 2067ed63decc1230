//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

// envMCPServers names the folder in which .ci/setup/mcp-servers.sh has installed the servers.
const envMCPServers = "FROCKHOST_TEST_MCP_SERVERS"

func installedServers(t *testing.T) string {
	t.Helper()
	dir := os.Getenv(envMCPServers)
	if dir == "" {
		t.Skipf("%s is not set; .ci/setup/mcp-servers.sh installs the npm servers", envMCPServers)
	}
	needNamespaces(t)
	return dir
}

// referenceServers are the servers that the scenarios in testdata/servers use.
var referenceServers = []string{"@modelcontextprotocol/server-filesystem", "@modelcontextprotocol/server-memory", "@modelcontextprotocol/server-everything"}

// installServers stands for an npm install. It copies the named packages and those that they depend on from one
// folder to another, or all packages if none is named.
func installServers(from, to string, names ...string) error {
	from, to = filepath.Join(from, "node_modules"), filepath.Join(to, "node_modules")
	if len(names) == 0 {
		return os.CopyFS(to, runnable{os.DirFS(from).(fs.ReadLinkFS)})
	}
	copied := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		// A dependency is missing here if it is optional, or is installed inside the package that needs it.
		_, err := os.Stat(filepath.Join(from, name))
		if copied[name] || err != nil && !slices.Contains(names, name) {
			continue
		}
		copied[name] = true
		files := os.DirFS(filepath.Join(from, name))
		if err := os.CopyFS(filepath.Join(to, name), runnable{files.(fs.ReadLinkFS)}); err != nil {
			return err
		}
		queue = append(queue, dependencies(files)...)
	}
	// npm keeps a link to each package's programs in .bin.
	return os.CopyFS(filepath.Join(to, ".bin"), os.DirFS(filepath.Join(from, ".bin")))
}

// dependencies returns the names of the packages that an npm package needs, or that the packages inside it do.
func dependencies(files fs.FS) (names []string) {
	for _, pattern := range []string{"package.json", "node_modules/*/package.json", "node_modules/@*/*/package.json"} {
		paths, _ := fs.Glob(files, pattern)
		for _, path := range paths {
			var needs struct{ Dependencies, PeerDependencies map[string]string }
			// A package whose description cannot be read fails when it is started.
			data, _ := fs.ReadFile(files, path)
			_ = json.Unmarshal(data, &needs)
			names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(needs.Dependencies)), maps.Keys(needs.PeerDependencies))
		}
	}
	return names
}

// runnable is a folder of npm packages without type declarations and source maps. Node reads neither, and they
// are most of the files to copy and hash.
type runnable struct{ fs.ReadLinkFS }

func (r runnable) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.ReadLinkFS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return slices.Contains([]string{".map", ".ts", ".cts", ".mts"}, filepath.Ext(e.Name()))
	}), err
}

// TestServers runs the scenarios in testdata/servers, which have these commands too:
//
//	install DIR                   put the npm servers in DIR
//	served TOOL JSON [TOOL JSON]  call tools through one frockhost serve, and print the results
func TestServers(t *testing.T) {
	servers, env := installedServers(t), environment(t)
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/servers",
		Setup: func(e *testscript.Env) error { e.Vars = append(e.Vars, env...); return nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   scriptCommand(2, cmdExits),
			"replace": scriptCommand(3, cmdReplace),
			"exactly": scriptCommand(2, cmdExactly),
			"install": scriptCommand(1, func(ts *testscript.TestScript, args []string) {
				ts.Check(installServers(servers, ts.MkAbs(args[0]), referenceServers...))
			}),
			"served": scriptCommand(2, func(ts *testscript.TestScript, args []string) {
				var stderr bytes.Buffer
				cmd := exec.Command("frockhost", "serve")
				cmd.Dir, cmd.Env, cmd.Stderr = ts.MkAbs("."), env, &stderr
				defer func() { ts.Logf("%s", &stderr) }()
				session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
				ts.Check(err)
				defer session.Close()
				for ; len(args) >= 2; args = args[2:] {
					result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: args[0], Arguments: json.RawMessage(args[1])})
					ts.Check(err)
					ts.Check(json.NewEncoder(ts.Stdout()).Encode(result))
				}
			}),
		},
	})
}

// TestServersAsAnOrdinaryUser runs the confinement scenario as the user nobody. When the suite runs as root,
// TestServers covers only root.
func TestServersAsAnOrdinaryUser(t *testing.T) {
	servers := installedServers(t)
	if os.Getuid() != 0 {
		t.Skip("TestServers has run as an ordinary user")
	}
	t.Parallel()
	const nobody = 65534
	dir, err := os.MkdirTemp("", "frockhost-nobody-") // Other users cannot enter the parent of a t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "cmd.test")
	if err := errors.Join(
		exec.Command("cp", self, program).Run(), os.Chmod(program, 0o755), os.Chown(dir, nobody, nobody), installServers(servers, dir, referenceServers...),
		os.CopyFS(filepath.Join(dir, "testdata/servers"), os.DirFS("testdata/servers")),
	); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, "-test.v", "-test.run=^TestServers$/^confined$")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, envMCPServers + "=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: TestServers/confined")) {
		t.Errorf("%v\n%s", err, out)
	}
}
