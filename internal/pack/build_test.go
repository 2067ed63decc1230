package pack

import (
	"archive/zip"
	"context"
	"debug/buildinfo"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/frockhost/frockhost/internal/composition"
)

// goFiles returns a Go module that has a dependency behind a relative replace. It imports nothing from the
// standard library, so it builds quickly.
func goFiles() map[string]string {
	return map[string]string{
		"demo/frock.json": document("go", "."),
		"demo/go.mod":     "module demo\n\ngo 1.26\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../lib\n",
		"demo/main.go":    "package main\n\nimport \"example.com/lib\"\n\nfunc main() {\n\tprintln(lib.Word())\n}\n",
		"lib/go.mod":      "module example.com/lib\n\ngo 1.26\n",
		"lib/lib.go":      "package lib\n\nfunc Word() string {\n\treturn `hello\nworld`\n}\n",
	}
}

func goFixture(t *testing.T) *fixture {
	t.Helper()
	return newFixture(t, "repo", goFiles())
}

func TestBuildRunsAndIsRecorded(t *testing.T) {
	f := goFixture(t)
	tmp := t.TempDir()
	t.Setenv("GOTMPDIR", tmp)
	pin := f.pin()
	program := f.blobPath(pin.Artifacts[thisPlatform])
	if out, err := exec.CommandContext(t.Context(), program).CombinedOutput(); err != nil || string(out) != "hello\nworld\n" {
		t.Errorf("the program gives %q, %v", out, err)
	}
	info, err := buildinfo.ReadFile(program)
	f.must(err)
	if want := (composition.Build{Recipe: recipe, Go: info.GoVersion}); *pin.Build != want {
		t.Errorf("recorded %+v, want %+v", *pin.Build, want)
	}
	wantText(t, info.String(), "CGO_ENABLED=0", "-trimpath=true")
	wantText(t, strings.Join(f.progress, "\n"), "building demo for "+thisPlatform, "building demo for "+ciPlatform)
	if left, _ := os.ReadDir(tmp); len(left) > 0 || len(f.warnings) > 0 {
		t.Errorf("left the files %v and the warnings %q", left, f.warnings)
	}

	t.Setenv("PATH", t.TempDir())
	f.Packer = &Packer{Blobs: f.Blobs}
	f.must(f.fromLock(pin))
	f.wantProblem(f.compare(pin), "there is no go command on the PATH", "Install Go")
}

func TestBuildIsReproducible(t *testing.T) {
	pin := goFixture(t).pin()
	settings := []string{"GOFLAGS=-tags=extra", "GOAMD64=v3", "GOARM64=v9.0", "GOEXPERIMENT=fieldtrack", "GOOS=plan9", "CGO_ENABLED=1"}
	for name, disturb := range map[string]func(*testing.T, *fixture){
		"another path": func(*testing.T, *fixture) {},
		"environment": func(t *testing.T, _ *fixture) {
			for _, setting := range settings {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
		},
		"go env -w": func(t *testing.T, f *fixture) {
			// The test keeps the user's own Go settings, which may say where the build cache is.
			path, err := exec.CommandContext(t.Context(), "go", "env", "GOENV").Output()
			f.must(err)
			own, _ := os.ReadFile(strings.TrimSpace(string(path)))
			f.write("goenv", string(own)+"\n"+strings.Join(settings, "\n"))
			t.Setenv("GOENV", f.path("goenv"))
		},
		"go.work, a profile and git": func(_ *testing.T, f *fixture) {
			f.write("go.work", "go 1.26\n\nuse ./demo\nuse ./lib\n")
			f.write("demo/default.pgo", "not a profile")
			f.write(".git/HEAD", "not a repository")
		},
		"CRLF": func(_ *testing.T, f *fixture) {
			for name, content := range goFiles() {
				f.write(name, strings.ReplaceAll(content, "\n", "\r\n"))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "mes données/dépôt 2", goFiles())
			disturb(t, f)
			f.must(f.compare(pin))
		})
	}
}

func TestBuildSeesNoSecrets(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "canary")
	tc, err := findToolchain(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	env := (&job{Packer: new(Packer)}).goCommand(t.Context(), tc, t.TempDir(), "build").Environ()
	if slices.Contains(env, "GITHUB_TOKEN=canary") || !slices.Contains(env, "PATH="+os.Getenv("PATH")) {
		t.Error("want the PATH in the build's environment, and not the token")
	}
}

func TestMismatchIsExplained(t *testing.T) {
	f := goFixture(t)
	pin := f.pin()
	built := *pin.Build
	pin.Build.Go = "go1.25.1"
	f.must(f.compare(pin)) // A pin that records another Go version still passes, because its digest matches.

	f.edit("lib/lib.go", "hello", "goodbye")
	f.wantProblem(f.compare(pin), "made with go1.25.1; this toolchain is "+built.Go, "GOTOOLCHAIN=go1.25.1")
	pin.Build.Recipe++
	f.wantProblem(f.compare(pin), "made with build recipe")
	*pin.Build = built
	f.wantProblem(f.compare(pin), "the artifact differs from the lock", "the sources or their dependencies changed")
}

func TestConvertedEmbeddedFileIsNamed(t *testing.T) {
	f := goFixture(t)
	f.write("demo/main.go", "package main\n\nimport _ \"embed\"\n\n//go:embed prompt.txt\nvar prompt string\n\nfunc main() { println(prompt) }\n")
	f.write("demo/prompt.txt", "one\ntwo\n")
	pin := f.pin()
	f.write("demo/prompt.txt", "one\r\ntwo\r\n")
	f.wantProblem(f.compare(pin), "prompt.txt has CRLF line endings", ".gitattributes")
}

func TestAbsoluteReplaceChangesTheProgramAndWarns(t *testing.T) {
	f := goFixture(t)
	pin := f.pin()
	f.edit("demo/go.mod", "../lib", strconv.Quote(f.path("lib")))
	f.wantProblem(f.compare(pin), "the artifact differs")
	f.pin()
	if len(f.warnings) != 2 {
		t.Fatalf("got the warnings %q, want one from Compare and one from Pin", f.warnings)
	}
	wantText(t, f.warnings[1], "replaces example.com/lib with an absolute path", "go.mod:7")
}

func TestBuildFailures(t *testing.T) {
	for _, tt := range []struct{ name, file, from, to, want string }{
		{"compiler error", "demo/main.go", "lib.Word", "lib.Nothing", "main.go:6:14: undefined: lib.Nothing"},
		{"library", "demo/main.go", "package main", "package demo", "is a library, not a main package"},
		{"cgo", "demo/main.go", "\nimport", "\nimport \"C\"\nimport", "without cgo"},
		{"untidy module", "demo/go.mod", "require example.com/lib v0.0.0", "", "example.com/lib"},
		{"missing entry", "demo/frock.json", `"."`, `"cmd/demo"`, `entry "cmd/demo" is not a folder`},
		{"file as entry", "demo/frock.json", `"."`, `"main.go"`, `entry "main.go" is not a folder`},
		{"broken manifest", "demo/frock.json", `"id"`, `"idd"`, "frock.json:2:"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Setenv("GOFLAGS", "-mod=mod")
			t.Setenv("GOPROXY", "off")
			f := goFixture(t)
			f.edit(tt.file, tt.from, tt.to)
			mod := f.read("demo/go.mod")
			f.wantProblem(f.fromSource(), tt.want)
			if _, err := os.Stat(f.path("demo/go.sum")); f.read("demo/go.mod") != mod || !errors.Is(err, fs.ErrNotExist) {
				t.Error("the build wrote to go.mod or go.sum")
			}
		})
	}
}

func TestUnsupportedPlatform(t *testing.T) {
	f := goFixture(t)
	_, _, err := f.Pin(t.Context(), f.member, []string{"plan9/arm64"})
	f.wantProblem(err, "the build for plan9/arm64 failed", "unsupported GOOS/GOARCH pair plan9/arm64")
}

// proxy serves example.com/lib v1.0.0 as the user's module proxy, into an empty
// module cache, and counts the requests for a toolchain.
func proxy(t *testing.T) (toolchains *atomic.Int32) {
	t.Helper()
	toolchains = new(atomic.Int32)
	files := goFiles()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/example.com/lib/@v/v1.0.0") {
		case ".info":
			_, _ = w.Write([]byte(`{"Version": "v1.0.0"}`))
		case ".mod":
			_, _ = w.Write([]byte(files["lib/go.mod"]))
		case ".zip":
			z := zip.NewWriter(w)
			for _, name := range []string{"go.mod", "lib.go"} {
				file, _ := z.Create("example.com/lib@v1.0.0/" + name)
				_, _ = file.Write([]byte(files["lib/"+name]))
			}
			_ = z.Close()
		default:
			if strings.HasPrefix(r.URL.Path, "/golang.org/toolchain/") {
				toolchains.Add(1)
			}
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"GOPROXY": server.URL, "GOPRIVATE": "none", "GONOPROXY": "none", "GONOSUMDB": "example.com"} {
		t.Setenv(name, value)
	}
	emptyModuleCache(t)
	return toolchains
}

func emptyModuleCache(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("GOMODCACHE", dir)
	t.Cleanup(func() { // go makes the module cache's folders read-only, which would keep them from being removed.
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
	})
	return dir
}

func TestBuildUsesTheUsersProxyAndModuleCache(t *testing.T) {
	proxy(t)
	f := goFixture(t)
	f.write("demo/go.mod", "module demo\n\ngo 1.26\n\nrequire example.com/lib v1.0.0\n")
	f.wantProblem(f.fromSource(), "missing go.sum entry", "go mod tidy")
	tidy := exec.CommandContext(t.Context(), "go", "mod", "tidy")
	tidy.Dir = f.member.Dir
	if out, err := tidy.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	cache := emptyModuleCache(t)
	f.forget()
	f.must(f.fromSource())
	_, err := os.Stat(filepath.Join(cache, "example.com", "lib@v1.0.0", "lib.go"))
	f.must(err)

	// A CI cache brings back the stored program without the modules. Only a fetch gets them for an offline check.
	pin := f.pin()
	emptyModuleCache(t)
	f.builder.found, f.Offline = nil, true
	f.wantProblem(f.compare(pin), "Nothing is downloaded while offline", "frockhost fetch")
	f.Offline = false
	f.must(f.Fetch(t.Context(), f.member, pin))
	f.Offline = true
	f.must(f.compare(pin))
}

func TestPackageCannotDownloadAToolchain(t *testing.T) {
	toolchains := proxy(t)
	t.Setenv("GOTOOLCHAIN", "auto")
	f := goFixture(t)
	f.edit("demo/go.mod", "go 1.26", "go 1.999.0")
	t.Chdir(f.member.Dir)
	f.wantProblem(f.fromSource(), "requires go >= 1.999.0", "Install a newer Go")
	if toolchains.Load() != 0 {
		t.Error("go.mod made the build ask for a toolchain")
	}

	t.Setenv("GOTOOLCHAIN", "go1.999.0") // Unlike a package's go.mod, the user's GOTOOLCHAIN may ask for another toolchain.
	f.forget()
	f.wantProblem(f.fromSource(), "go1.999.0")
	if toolchains.Load() == 0 {
		t.Error("the user's GOTOOLCHAIN was ignored")
	}
}

func TestCancelledBuildLeavesNothing(t *testing.T) {
	f := goFixture(t)
	tmp := t.TempDir()
	t.Setenv("GOTMPDIR", tmp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.Progress = func(string) { cancel() }
	if _, err := f.FromSource(ctx, f.member); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 || len(f.builder.slots) > 0 {
		t.Errorf("left the files %v and %d turns taken", left, len(f.builder.slots))
	}
}

func TestBuildsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b builder
		var running atomic.Int32
		for range maxBuilds() + 2 {
			go func() {
				if b.acquire(t.Context()) == nil {
					running.Add(1)
				}
			}()
		}
		synctest.Wait()
		if got := int(running.Load()); got != maxBuilds() || got > runtime.GOMAXPROCS(0) {
			t.Errorf("%d builds run, want %d", got, maxBuilds())
		}
		b.release()
		synctest.Wait()
		if got := int(running.Load()); got != maxBuilds()+1 {
			t.Errorf("%d builds have started after one ended, want %d", got, maxBuilds()+1)
		}
	})
}
