package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/install/installtest"
)

// callServed starts frockhost serve as an editor does, and returns what each of the tools answers.
func (u *remoteUser) callServed(tools ...string) (answers []string) {
	u.t.Helper()
	cmd := u.command("frockhost", "serve", "-f", u.file)
	cmd.Env = append(cmd.Env, u.env...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.ctx, &mcp.CommandTransport{Command: cmd}, nil)
	u.check(err)
	defer session.Close()
	for _, tool := range tools {
		result, err := session.CallTool(u.ctx, &mcp.CallToolParams{Name: tool})
		u.check(err)
		answers = append(answers, result.Content[0].(*mcp.TextContent).Text)
	}
	return answers
}

func TestAFreshCloneServesAndVerifiesBehindAnotherMirror(t *testing.T) {
	t.Parallel()
	ran := filepath.Join(t.TempDir(), "ran")
	scripted := installtest.NodeServer("scripted", "1.0.0", "hello")
	scripted.Fields["scripts"] = map[string]string{"postinstall": "touch " + ran}
	first, mirror := installtest.Start(t, "npm", "uv", "python3"), installtest.Start(t)
	for _, r := range []*installtest.Registry{first, mirror} {
		r.Publish(scripted)
		r.Upload(installtest.PythonServer("snake", "1.0", "hiss"))
	}
	u := newcomer(t, first.Env()...)
	writeFile(t, u.path(".gitignore"), "*.txt\npackage-lock.json\n")
	writeFile(t, u.path(".gitattributes"), "* text eol=crlf\n")
	u.do(0, "add npm:scripted", "The install scripts of scripted were not run")
	u.do(1, "add pypi:snake --bin viper", "no program called viper", `It has ["snake"]`)
	u.do(2, "add builtin:fetch --bin snake", "only for a server from npm or PyPI")
	u.do(0, "add pypi:snake --bin snake")

	other := u.colleague(mirror.Env()...)
	other.do(0, "doctor", "server snake: its site-packages is missing")
	other.do(1, "verify --offline", "offline", "frockhost fetch")
	if got := strings.Join(other.callServed("hello", "hiss"), "; "); got != "hello of scripted 1.0.0; hiss of snake 1.0" {
		t.Errorf("the clone answered %s", got)
	}
	other.check(os.RemoveAll(other.path("servers/scripted/node_modules")))
	other.do(0, "verify --strict", "were not run", "PASS")
	other.git("add", "-A")
	other.git("diff", "--cached", "--exit-code")
	if _, err := os.Stat(ran); err == nil {
		t.Error("the install script ran")
	}
}

func TestAPulledUpgradeIsInstalledAndAnEditIsNeitherHiddenNorLost(t *testing.T) {
	t.Parallel()
	r := startRegistries(t)
	u := newcomer(t, r.Env()...)
	u.do(0, "add npm:example-greeter@1.0.0 --id greeter")
	other := u.colleague(r.Env()...)
	other.do(0, "call hello", "1.0.0")
	const program = "servers/greeter/node_modules/example-greeter/index.js"
	other.edit(program, "Names the server.", "An edit of mine.")
	other.do(1, "verify", `changed: "node_modules/example-greeter/index.js"`, "delete node_modules")

	u.do(0, "update greeter")
	u.commit()
	other.git("pull")
	other.do(0, "call hello", "hello of example-greeter 1.1.0", "they are kept in")
	kept, _ := filepath.Glob(other.path("servers/greeter/.frockhost-replaced-*/node_modules/example-greeter/index.js"))
	if len(kept) != 1 || !strings.Contains(readFile(t, kept[0]), "An edit of mine.") {
		t.Errorf("the edit is not in %q", kept)
	}
	other.do(0, "verify --strict")

	other.edit(program, "const name", "const  name")
	other.do(0, "lock", "have changed since they were installed")
}

func TestAServerWithNativeWheelsHasAPinForEachPlatform(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "uv", "python3")
	server := installtest.PythonServer("snake", "1.0", "hiss")
	server.Metadata = append(server.Metadata, "Requires-Dist: core")
	r.Upload(server)
	// A Mac gets the files of Linux on x86-64, so its pin must be the one that an install there gives.
	for platform, build := range map[string]string{"manylinux_2_17_x86_64.macosx_11_0_universal2": "shared", "manylinux_2_17_aarch64": "other"} {
		r.Upload(installtest.Wheel{Name: "core", Version: "1.0", Tag: "cp38-abi3-" + platform, Files: map[string]string{"core.so": build}})
	}
	u := newcomer(t, r.Env()...)
	u.do(0, "add pypi:snake")
	none := `"sha256:` + strings.Repeat("0", 64) + `", `
	u.edit("frockhost.lock", `"artifacts": {`, `"artifacts": {"darwin/arm64": `+none+`"windows/amd64": `+none)
	if runtime.GOARCH == "amd64" {
		u.edit("frockhost.lock", `"artifacts": {`, `"artifacts": {"linux/arm64": `+none)
	}
	writeFile(t, u.path("servers/snake/notes.txt"), "A change to the folder outdates the pins of all platforms.")
	u.do(0, "lock", "core==1.0 has no wheel", "no pin for windows/amd64")
	lock, err := composition.LoadLock(u.path("frockhost.lock"))
	u.check(err)
	if pins := lock.Packages[0].Artifacts; len(pins) != 3 || pins["darwin/arm64"] != pins["linux/amd64"] || pins["linux/arm64"] == pins["linux/amd64"] {
		t.Errorf("the pins are %v", pins)
	}
	locked := readFile(t, u.path("frockhost.lock"))
	u.do(0, "lock --offline")
	if again := readFile(t, u.path("frockhost.lock")); again != locked {
		t.Errorf("with nothing changed, the lock became:\n%s", again)
	}
	other := u.colleague(r.Env()...)
	other.do(0, "verify --strict")
	other.edit("servers/snake/site-packages/core.so", "r", "R")
	other.do(0, "doctor", "server snake: its folder differs from the lock")
}

func TestAJSPackageGetsItsLibrariesOnAFreshClone(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "npm")
	r.Publish(installtest.Package{Name: "library", Version: "1.0.0", Files: map[string]string{"index.js": "globalThis.loaded = true"}})
	u := newcomer(t, r.Env()...)
	u.do(0, "init")
	u.do(0, "new words --lang js")
	npm := u.command("npm", "install", "--save-dev", "--package-lock-only", "--prefix=.", "library")
	npm.Dir, npm.Env = u.path("words"), append(npm.Env, u.env...)
	u.run(npm)
	requests := r.Requests()
	u.do(0, "lock")
	if r.Requests() != requests {
		t.Error("a tool for development was installed, although nothing imports it")
	}

	u.edit("words/index.ts", "export default", "import \"library\"\nexport default")
	writeFile(t, u.path(".gitignore"), "node_modules\n")
	u.do(0, "lock", "installing the dependencies of words")
	u.colleague(r.Env()...).do(0, "verify --strict", "installing the dependencies of words")
}
