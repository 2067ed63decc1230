//go:build amd64 || arm64

package sandbox

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// isolating returns the description of this machine's sandbox, or skips the test if the machine has no user
// namespaces.
func isolating(t *testing.T) system {
	t.Helper()
	s := confining(t)
	if err := s.namespaces(); err != nil {
		t.Skip(err)
	}
	return s
}

func withoutNamespaces(s system) system {
	s.trial = func() error { return errors.New("they are turned off") }
	return s
}

// eachSystem runs test with and without namespaces, at this Landlock version and at an old one.
func eachSystem(t *testing.T, test func(t *testing.T, s system)) {
	old := func(s system) system { s.landlock = min(s.landlock, 2); return s }
	t.Run("namespaces", func(t *testing.T) { test(t, isolating(t)) })
	t.Run("namespaces, old Landlock", func(t *testing.T) { test(t, old(isolating(t))) })
	t.Run("none", func(t *testing.T) { test(t, withoutNamespaces(confining(t))) })
	t.Run("none, old Landlock", func(t *testing.T) { test(t, old(withoutNamespaces(confining(t)))) })
}

// shell returns a program that runs script in dir, with a home and no grants.
func shell(t *testing.T, dir, script string) Program {
	home := t.TempDir()
	return Program{
		Argv: []string{"/bin/sh", "-c", script}, Dir: dir, Own: []string{home}, Memory: 1 << 30,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home},
	}
}

// folder returns a new folder that holds files, each with its name as its content.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my café")
	check(t, os.Mkdir(dir, 0o755))
	for _, name := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	return dir
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		t.Skip(err)
	}
	return path
}

// A session is a running program with its input and output.
type session struct {
	*ProcessTree
	in  io.Writer
	out *bufio.Reader
}

func open(t *testing.T, s system, p Program) session {
	t.Helper()
	stdin, in, err := os.Pipe()
	check(t, err)
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	check(t, err)
	defer stdout.Close()
	t.Cleanup(func() { in.Close(); out.Close() })
	p.Stdin, p.Stdout, p.Stderr = stdin, stdout, stdout
	f, err := s.startProgram(p)
	check(t, err)
	t.Cleanup(func() { f.Kill(); <-f.Done() })
	return session{f, in, bufio.NewReader(out)}
}

func (s session) expect(t *testing.T, want string) {
	t.Helper()
	if line, err := s.out.ReadString('\n'); line != want+"\n" {
		t.Fatalf("got %q (%v), want %q", line, err, want)
	}
}

// finish returns the program's output and exit code, once no process holds the output open.
func (s session) finish(t *testing.T) (output string, exit int) {
	t.Helper()
	all, err := io.ReadAll(s.out)
	check(t, err)
	exit, err = s.Wait()
	check(t, err)
	return strings.TrimSpace(string(all)), exit
}

func succeeds(t *testing.T, s system, p Program) string {
	t.Helper()
	output, exit := open(t, s, p).finish(t)
	if exit != 0 {
		t.Errorf("%q ended with %d: %s", p.Argv, exit, output)
	}
	return output
}

func fails(t *testing.T, s system, p Program) {
	t.Helper()
	if output, exit := open(t, s, p).finish(t); exit == 0 {
		t.Errorf("%q succeeded: %s", p.Argv, output)
	}
}

func TestRealPrograms(t *testing.T) {
	both := func(t *testing.T, p Program, want string) {
		for _, s := range []system{withoutNamespaces(confining(t)), isolating(t)} {
			if got := succeeds(t, s, p); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	t.Run("node", func(t *testing.T) {
		p, node := shell(t, "/", ""), tool(t, "node")
		p.Argv = []string{node, "-e", `require("crypto").randomUUID(); require("fs").writeFileSync(process.env.HOME + "/f", "from a child");
			console.log(require("child_process").execSync("cat ~/f").toString())`}
		both(t, p, "from a child")
	})
	t.Run("git", func(t *testing.T) {
		tool(t, "git")
		p := shell(t, folder(t, "a"), "git init -q && git add a && git -c user.name=n -c user.email=n@example.com commit -qm first && git log --format=%s")
		p.Roots = []Root{{p.Dir, true}}
		if got := succeeds(t, isolating(t), p); !strings.HasSuffix(got, "first") {
			t.Errorf("got %q", got)
		}
		p.Dir = folder(t, "a")
		p.Roots = []Root{{p.Dir, true}}
		// Without namespaces a program may not set file modes, so this program must fail.
		fails(t, withoutNamespaces(confining(t)), p)
	})
	t.Run("go test", func(t *testing.T) {
		// Sharing the user's build cache, with the flag that plugins are built with, saves compiling the
		// standard library again.
		paths, err := exec.Command(tool(t, "go"), "env", "GOROOT", "GOCACHE").Output()
		check(t, err)
		root, cache, _ := strings.Cut(strings.TrimSpace(string(paths)), "\n")
		p := shell(t, folder(t), "go test -trimpath -count=1 -vet=off .")
		check(t, os.WriteFile(p.Dir+"/go.mod", []byte("module m\n"), 0o644))
		check(t, os.WriteFile(p.Dir+"/m_test.go", []byte("package m\nimport \"testing\"\nfunc TestM(t *testing.T) { t.TempDir() }\n"), 0o644))
		p.Roots, p.Read = []Root{{p.Dir, false}, {cache, true}}, []string{root}
		p.Env = append(p.Env, "GOCACHE="+cache, "GOROOT="+root, "CGO_ENABLED=0", "GOTOOLCHAIN=local")
		check(t, os.MkdirAll(p.Own[0]+"/.config/go/telemetry", 0o755))
		check(t, os.WriteFile(p.Own[0]+"/.config/go/telemetry/mode", []byte("off"), 0o644))
		both(t, p, "ok  \tm")
	})
	t.Run("script", func(t *testing.T) {
		p := shell(t, "/", "")
		p.Argv = []string{writeFile(t, []byte("#!/bin/sh\necho \"<$1|$2>\" >/dev/stdout; head -c1 /etc/passwd"), 0o755), "", "a b"}
		both(t, p, "<|a b>")
	})
}

func TestProgramExit(t *testing.T) {
	s := confining(t)
	for script, want := range map[string]int{"exit 7": 7, "kill -9 $$": 137} {
		p := shell(t, "/", script)
		p.Mode = Off
		if _, exit := open(t, s, p).finish(t); exit != want {
			t.Errorf("%s: got %d, want %d", script, exit, want)
		}
	}
}

func TestProgramThatCannotStart(t *testing.T) {
	s, dir := confining(t), folder(t)
	check(t, os.Symlink(t.TempDir(), dir+"/out"))
	for want, change := range map[string]func(*Program){
		"cannot execute /no/such": func(p *Program) { p.Argv = []string{"/no/such"} },
		"cannot enter /no/such":   func(p *Program) { p.Dir = "/no/such" },
		"cannot grant /no/such":   func(p *Program) { p.Roots = []Root{{Path: "/no/such"}} },
		"absolute path":           func(p *Program) { p.Argv = []string{"sh"} },
		"no program":              func(p *Program) { p.Argv = nil },
		"NUL byte":                func(p *Program) { p.Env = []string{"A=\x00"} },
		"a link in a writable":    func(p *Program) { p.Roots, p.Read = []Root{{dir, true}}, []string{dir + "/out"} },
	} {
		p := shell(t, "/", "true")
		change(&p)
		if _, err := s.startProgram(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGrantsThatNeedNamespaces(t *testing.T) {
	s, dir := withoutNamespaces(confining(t)), folder(t, "lock", "sub/a")
	for _, tc := range []struct {
		root      Root
		protected Protected
		proxy     bool
		need      string
	}{
		{Root{dir, true}, Protected{dir + "/lock", false}, false, "workspace"},
		{Root{dir, true}, Protected{dir + "/absent", false}, false, "workspace"},
		{Root{dir, false}, Protected{dir + "/lock", true}, false, "workspace"},
		{Root{dir, false}, Protected{dir + "/lock", false}, true, "http or tcp"},
		{Root{dir, false}, Protected{dir + "/lock", false}, false, ""},
		{Root{dir + "/sub", true}, Protected{dir + "/lock", true}, false, ""},
	} {
		p := shell(t, dir, "cat sub/a")
		p.Roots, p.Protected, p.Proxy = []Root{tc.root}, []Protected{tc.protected}, tc.proxy
		if tc.need != "" {
			_, err := s.startProgram(p)
			if e, ok := errors.AsType[*NamespaceError](err); !ok || e.Need != tc.need || !strings.Contains(e.Error(), "turned off") {
				t.Errorf("%+v: got %v", tc, err)
			}
			p.Mode = BestEffort
		}
		succeeds(t, s, p)
	}
	if g := s.programSupport(); !g[0].Enforced || g[1].Enforced || !strings.Contains(g[1].Detail, "turned off") {
		t.Errorf("got %+v", g)
	}
}
