package main

import (
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/internal/install/installtest"
)

// newcomer returns a user whose folder is empty.
func newcomer(t *testing.T, env ...string) *remoteUser {
	needNamespaces(t)
	u := &remoteUser{served: newServed(t, ""), env: append(env, "BROWSER=browser")}
	u.check(os.Remove(u.file))
	return u
}

// do is like want, for a command line with no spaces in its words.
func (u *remoteUser) do(code int, line string, parts ...string) string {
	u.t.Helper()
	return u.want(code, strings.Fields(line), parts...)
}

// contents returns what the user's folder holds, less the state folder's caches.
func (u *remoteUser) contents() map[string]string {
	all := map[string]string{}
	u.check(fs.WalkDir(os.DirFS(u.path(".")), ".", func(name string, _ fs.DirEntry, err error) error {
		if !strings.HasPrefix(name, ".frockhost/") || strings.HasSuffix(name, ".json") && strings.Contains(name, "/logins/") {
			data, _ := os.ReadFile(u.path(name)) // A folder has no content.
			all[name] = string(data)
		}
		return err
	}))
	return all
}

func (u *remoteUser) wantUnchanged(before map[string]string) {
	u.t.Helper()
	now := u.contents()
	maps.DeleteFunc(now, func(name, content string) bool {
		old, had := before[name]
		if had && old == content {
			delete(before, name)
		}
		return had && old == content
	})
	if len(now)+len(before) > 0 {
		u.t.Errorf("the folder had %q, and now has %q", before, now)
	}
}

func (u *remoteUser) git(args ...string) {
	u.t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		u.t.Skip(err)
	}
	cmd := u.command("git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
	cmd.Dir = u.path(".")
	if out, err := cmd.CombinedOutput(); err != nil {
		u.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

func (u *remoteUser) commit() {
	u.git("init")
	u.git("add", "-A")
	u.git("commit", "-m", "Add")
}

// colleague commits the user's folder, and returns the user of a fresh clone, who has only these variables.
func (u *remoteUser) colleague(env ...string) *remoteUser {
	other := newcomer(u.t, env...)
	u.commit()
	u.git("clone", ".", other.path("."))
	return other
}

func TestAServerFromNPMIsVerifiedOnAFreshCloneWithNoSecrets(t *testing.T) {
	t.Parallel()
	r := startRegistries(t)
	u := newcomer(t, r.Env()...)
	u.do(0, "add npm:@modelcontextprotocol/server-gitlab --env GITLAB_PERSONAL_ACCESS_TOKEN="+gitlabToken,
		"added gitlab 2025.4.25 as ./servers/gitlab", "set $GITLAB_PERSONAL_ACCESS_TOKEN")
	if files := u.filesWith(gitlabToken); files != nil {
		t.Errorf("the token is in %q", files)
	}
	u.colleague(r.Env()...).do(0, "verify --strict", "ok   gitlab", "PASS")
}

func TestAddFromRegistries(t *testing.T) {
	t.Parallel()
	u := newcomer(t, startRegistries(t).Env()...)
	empty := u.contents()
	u.do(1, "add npm:no-such-server --write out", "no-such-server")
	u.do(1, "add npm:example-greeter --offline", "offline")
	u.wantUnchanged(empty)

	u.do(0, "add npm:example-greeter@1.0.0", "added example-greeter 1.0.0")
	before := u.contents()
	u.do(1, "add npm:example-greeter@1.1.0", "is listed already", "frockhost update example-greeter")
	u.do(1, "add pypi:example-greeter", "choose another id with --id")
	u.do(1, "add pypi:example-greeter --id snake", "--prefix snake_")
	u.wantUnchanged(before)
	u.do(0, "add pypi:example-greeter==1.1.0 --id snake --prefix snake_", "added snake 1.1.0", "tool snake_goodbye")
	u.do(0, "call snake_hello", "hello of example-greeter 1.1.0")

	u.do(0, "remove example-greeter", "frockhost add servers/example-greeter")
	u.do(1, "add npm:example-greeter", "./servers/example-greeter exists, and is not listed")
	u.do(0, "add servers/example-greeter", "added example-greeter 1.0.0")
	u.do(0, "call hello", "hello of example-greeter 1.0.0")
}

func TestAServerIsInstalledWhereNoPackageCanWrite(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "npm", "node")
	r.Publish(installtest.NodeServer("one", "1.0.0", "first"), installtest.NodeServer("two", "1.0.0", "second"))
	u := newcomer(t, r.Env()...)
	writeFile(t, u.path(".mcp.json"), `{"mcpServers": {"one": {"command": "npx", "args": ["one"]}, "two": {"command": "npx", "args": ["two"]}}}`)
	during := func(look func()) {
		once := sync.OnceFunc(look)
		r.Intercept(func(http.ResponseWriter, *http.Request) bool { once(); return false })
	}
	u.do(0, "add builtin:files --write .")
	before := u.contents()

	during(func() {
		u.wantUnchanged(maps.Clone(before))
		writeFile(t, u.path("servers/one/mine.txt"), "mine")
	})
	u.do(1, "add npm:one", "./servers/one exists, and is not listed")
	u.check(errors.Join(os.Remove(u.path("servers/one/mine.txt")), os.Remove(u.path("servers/one")), os.Remove(u.path("servers"))))
	u.wantUnchanged(maps.Clone(before))

	during(func() { u.wantUnchanged(before) })
	u.do(0, "import .mcp.json")
	if out := u.do(0, "call second", "second of two"); strings.Contains(out, "newer") {
		t.Errorf("the moved files are taken for edits:\n%s", out)
	}
}

func TestAnInterruptedAddLeavesNothing(t *testing.T) {
	t.Parallel()
	r := installtest.Start(t, "npm")
	u := newcomer(t)
	empty, asked := u.contents(), make(chan struct{})
	tell := sync.OnceFunc(func() { close(asked) })
	r.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		tell()
		<-req.Context().Done()
		return true
	})
	cmd := u.command("frockhost", "add", "npm:slow", "--write", "out")
	cmd.Dir, cmd.Env = u.path("."), append(cmd.Env, r.Env()...)
	u.check(cmd.Start())
	select {
	case <-asked:
	case <-u.ctx.Done():
	}
	if len(u.contents()) == len(empty) {
		t.Error("the command has made nothing that it could leave behind")
	}
	u.check(cmd.Process.Signal(os.Interrupt))
	if code := exitCode(cmd.Wait()); code != exitFailed {
		t.Errorf("the exit code is %d", code)
	}
	u.wantUnchanged(empty)
}

func TestAddsThatRunTogetherAreAllKept(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	var adders sync.WaitGroup
	for source, code := range map[string]int{"builtin:files": 0, "builtin:fetch": 0, "builtin:code": 0, "builtin:none": 1} {
		adders.Go(func() { u.do(code, "add "+source) })
	}
	adders.Wait()
	u.do(0, "verify", "PASS: 3 packages")
}

func TestAddRemoteServerKeepsALoginOnlyIfItSucceeds(t *testing.T) {
	t.Parallel()
	s, u := newProtectedTracker(t), newcomer(t)
	u.do(0, "add builtin:code")
	before := u.contents()

	// The server lets the user log in, and then fails.
	s.With(func() {
		s.Intercept = func(w http.ResponseWriter, _ *http.Request, _ string) bool {
			w.WriteHeader(http.StatusBadGateway)
			return true
		}
	})
	u.do(1, "add "+s.URL+"/mcp", "To log in")
	u.do(1, "wrap t --id t --add --url "+s.URL+"/mcp", "To log in")
	u.wantUnchanged(before)

	s.With(func() { s.Intercept = nil })
	u.do(0, "add "+s.URL+"/mcp", "To log in", "added remote 0.1.0 as ./servers/remote", "so its code is not pinned")
	u.do(0, "call whoami", "you are Bearer [secret:login.remote]")

	// A login that was there before outlasts a failure.
	before = u.contents()
	s.With(func() { s.Intercept = func(http.ResponseWriter, *http.Request, string) bool { return true } })
	u.do(1, "wrap servers/remote")
	u.wantUnchanged(before)
}

func TestAddRemoteServerKeepsItsTokenOutOfTheFiles(t *testing.T) {
	t.Parallel()
	const token = "tulip-0a1b2c3d"
	s, u := newTracker(t, httptest.NewServer), newcomer(t)
	s.With(func() {
		s.Intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
			refuse := r.Header.Get("Authorization") != "Bearer "+token
			if refuse {
				w.WriteHeader(http.StatusForbidden)
			}
			return refuse
		}
	})
	u.want(0, []string{"add", s.URL + "/mcp", "--id", "tracker", "--header", "Authorization: Bearer " + token}, "set $TRACKER_AUTHORIZATION")
	if files := u.filesWith(token); files != nil {
		t.Errorf("the token is in %q", files)
	}
	u.env = []string{"TRACKER_AUTHORIZATION=" + token}
	u.do(0, "call whoami", "you are Bearer [secret:tracker_authorization]")
}

func TestAddFromGit(t *testing.T) {
	t.Parallel()
	author, u := newcomer(t), newcomer(t)
	u.check(copyProbe(author.path("probe")))
	author.commit()
	author.git("tag", "v1.0.0")
	source := "git+file://" + strings.ReplaceAll(filepath.ToSlash(author.path(".")), " ", "%20") + "//probe?ref="
	empty := u.contents()
	u.do(1, "add "+source+"v9", "v9")
	u.wantUnchanged(empty)
	u.do(0, "add "+source+"v1.0.0 --prefix p_", "added probe 1.0.0", "tool p_echo", "hook tools/pre-execute")
	u.do(1, "add "+source+"main", "is listed already", "frockhost update probe")
	u.do(0, `call p_echo {"text":"hello"}`, "hello")
}

// installByHand puts a server with the tool "recall" among the node_modules of dir.
func (u *remoteUser) installByHand(dir, name string) {
	if _, err := exec.LookPath("node"); err != nil {
		u.t.Skip(err)
	}
	dir = u.path(filepath.Join(dir, "node_modules", name))
	writeFile(u.t, filepath.Join(dir, "package.json"), `{"name": "`+name+`", "version": "1.0.0"}`)
	writeFile(u.t, filepath.Join(dir, "index.js"), installtest.NodeServer(name, "1.0.0", "recall").Files["index.js"])
}

func TestAScriptOfTheProjectIsPinnedAsACopyOfWhatItImports(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	u.installByHand(".", "@scope/server-memory")
	for name, content := range map[string]string{
		"package.json":       `{"name": "shop", "version": "2.0.0", "type": "module"}`,
		".gitignore":         "node_modules\ntools\n.env\n",
		".env":               "TOKEN=tulip-0a1b2c3d",
		"tools/token.json":   "tulip-0a1b2c3d",
		"tools/notes.js":     `import "./lib/start.js";`,
		"tools/lib/start.js": `import "@scope/server-memory/index.js";`,
	} {
		writeFile(t, u.path(name), content)
	}
	u.do(0, "add tools/notes.js", "added notes 2.0.0 as ./servers/notes", "its interpreter, node, is not pinned")
	if files := u.filesWith("tulip-0a1b2c3d"); len(files) != 2 {
		t.Errorf("the token is in %q", files)
	}
	other := u.colleague()
	other.do(0, "verify --strict", "PASS")
	other.do(0, "call recall", "recall of @scope/server-memory")
}

func TestAnNPMPackageOfTheProjectIsPinnedWhereItIs(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	u.installByHand("memory", "@scope/server-memory")
	writeFile(t, u.path("memory/package.json"), `{"name": "memory-mcp"}`)
	writeFile(t, u.path("memory/index.js"), `require("@scope/server-memory")`)
	const add = "add memory/index.js"
	u.do(0, add, "added memory", "as ./memory", "all of ./memory is pinned")
	u.do(1, add, "./memory is listed already")
}

func TestTheHostsThatALoginIsGrantedAreNamed(t *testing.T) {
	t.Parallel()
	s, u := newProtectedTracker(t), newcomer(t)
	issuer := httptest.NewServer(s)
	defer issuer.Close()
	s.With(func() { s.Issuer = issuer.URL })
	// A login may lead by itself only to public hosts, so the user names this one once, for a login that is then kept.
	address, wrap := issuer.Listener.Addr().String(), "wrap t --id t --url "+s.URL+"/mcp"
	if out := u.do(0, wrap+" --http "+address); strings.Contains(out, "for its login") {
		t.Errorf("a host that the user named is reported:\n%s", out)
	}
	u.do(0, wrap+" --add", "its http grant also names "+address+", for its login")
}
