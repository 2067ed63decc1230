package program

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/manifest"
)

// TestMain lets the test binary also act as the confined program that the tests start.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "fetch":
		proxy, _ := url.Parse(os.Getenv("HTTP_PROXY"))
		for _, target := range os.Args[2:] {
			// The proxy is named explicitly, because Go would not use the environment's proxy for a loopback
			// address.
			fmt.Println(fetch(http.ProxyURL(proxy), target), fetch(nil, target))
		}
	case "reach":
		for _, request := range os.Args[2:] {
			fmt.Println(reach(request))
		}
	case "hold":
		// The memory is mapped outside the heap, since the race detector would add three times as much for heap
		// memory.
		held := must(syscall.Mmap(-1, 0, 40<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE))
		time.Sleep(must(time.ParseDuration(os.Args[2])))
		fmt.Println(len(held))
	case "operate":
		operate(os.Args[2])
	case "meddle":
		meddle()
	default:
		os.Exit(m.Run())
	}
}

func fetch(proxy func(*http.Request) (*url.URL, error), target string) string {
	res, err := (&http.Client{Transport: &http.Transport{Proxy: proxy}}).Get(target)
	if err != nil {
		return "unreachable"
	}
	defer res.Body.Close()
	return fmt.Sprint(res.StatusCode)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// write makes executable files, each of which holds its own name unless it is given as NAME=CONTENT.
func write(t *testing.T, dir string, files ...string) {
	t.Helper()
	for _, file := range files {
		name, content, ok := strings.Cut(file, "=")
		if !ok {
			content = name + "\n"
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func skipUnlessConfined(t *testing.T) {
	t.Helper()
	probe := sandbox.Program{Argv: []string{"/bin/sh"}, Dir: "/", Proxy: true}
	if err := probe.Check(); err != nil {
		t.Skip(err)
	}
}

// newSpec returns a spec as specIn does, and skips the test if the system cannot confine programs fully.
func newSpec(t *testing.T, grants string, files ...string) Spec {
	t.Helper()
	skipUnlessConfined(t)
	return specIn(t, grants, files...)
}

// specIn returns the spec of a package with these grants, in a new folder with these files.
func specIn(t *testing.T, grants string, files ...string) Spec {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my café")
	write(t, dir, append(files, composition.FileName+"=version: 1\npackages: [{source: builtin:command, grants: {"+grants+"}}]\n"+
		"secrets: {token: {env: PROGRAM_TEST_TOKEN}, key: {file: key.txt}}")...)
	file := must(composition.Load(filepath.Join(dir, composition.FileName)))
	return Spec{
		Package: composition.Package{Member: file.Members()[0], Manifest: &manifest.Manifest{ID: "pkg"}},
		File:    file, StateDir: filepath.Join(dir, ".frockhost"),
		// The program is marked as a one-call command and not a server, since without FUSE a server is refused a
		// folder that holds a secret's file.
		OneCall: true,
	}
}

// run runs a program to its end, and returns the process and its standard output.
func run(t *testing.T, s Spec, argv ...string) (*Process, string) {
	t.Helper()
	logs := t.TempDir()
	s.Argv, s.Stdout, s.Stderr = argv, must(os.Create(filepath.Join(logs, "out"))), must(os.Create(filepath.Join(logs, "err")))
	defer s.Stdout.Close()
	defer s.Stderr.Close()
	p, err := Start(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	<-p.Done()
	t.Logf("%v; stderr: %s", p.Err(), must(os.ReadFile(s.Stderr.Name())))
	return p, strings.TrimSpace(string(must(os.ReadFile(s.Stdout.Name()))))
}

// access says which of the files a program can read, and which of them it can change.
func access(t *testing.T, s Spec, files ...string) string {
	t.Helper()
	const script = `for f; do grep -q . "$f" && echo "r:$f"; (echo more >> "$f") && echo "w:$f"; done`
	_, out := run(t, s, append([]string{"sh", "-c", script, "sh"}, files...)...)
	return strings.Join(strings.Fields(out), " ")
}

// exitCode returns the code with which an ended program exited, or -1 if it did not end by itself.
func exitCode(p *Process) int {
	if exit, ok := errors.AsType[*ExitError](p.Err()); ok {
		return exit.Code
	}
	return -1
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
