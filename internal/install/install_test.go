//go:build unix

package install_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/install/installtest"
	"github.com/frockhost/frockhost/internal/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, programs ...string) *installtest.Registry {
	t.Helper()
	r := installtest.Start(t, programs...)
	r.Setenv()
	return r
}

func create(t *testing.T, spec install.Spec) (string, install.Server) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "servers", "one")
	server, err := install.Create(t.Context(), dir, spec)
	if err != nil {
		t.Fatal(err)
	}
	return dir, server
}

// call starts a server of installtest, and returns what it answers to a call.
func call(t *testing.T, dir string, server install.Server) string {
	t.Helper()
	argv := slices.Clone(server.Command)
	if minor, ok := strings.CutPrefix(argv[0], "python"); ok {
		argv[0] = must(install.FindPython(t.Context(), minor, func(string) bool { return true }))
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(`{"id": 1, "method": "tools/call", "params": {"name": "hello"}}`+"\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func TestCreateInstallsAnExactVersionThatRuns(t *testing.T) {
	r := start(t, "npm", "uv", "python3")
	for _, version := range []string{"1.0.0", "1.2.0", "2.0.0"} {
		r.Publish(installtest.NodeServer("@team/greeter", version, "hello"))
		r.Upload(installtest.PythonServer("greeter", version, "hello"))
	}
	for _, source := range []string{"npm:@team/greeter@^1", "pypi:Greeter<2"} {
		dir, server := create(t, must(install.Parse(source)))
		wantText(t, call(t, dir, server), "greeter 1.2.0")
		if server.Version != "1.2.0" || server.SemVer != "1.2.0" || server.Description != "A server for tests." || len(server.Notes) > 0 {
			t.Errorf("%s gave %+v", source, server)
		}
		spec := must(install.MadeFor(dir))
		if !reflect.DeepEqual(spec, server.Spec) {
			t.Errorf("the folder was made for %+v, want %+v", spec, server.Spec)
		}
		spec.Version = ""
		if newest := must(install.Newest(t.Context(), spec)); newest != "2.0.0" {
			t.Errorf("the newest version of %s is %s", spec, newest)
		}
		for _, entry := range must(os.ReadDir(dir)) {
			content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			if strings.Contains(string(content), "127.0.0.1") || strings.Contains(string(content), os.TempDir()) {
				t.Errorf("%s tells of this machine:\n%s", entry.Name(), content)
			}
		}
	}
	if _, err := install.MadeFor(t.TempDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder gave %v", err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

// write writes a file, which is a program if its folder is called bin.
func write(t *testing.T, path, content string) {
	t.Helper()
	mode := fs.FileMode(0o644)
	if filepath.Base(filepath.Dir(path)) == "bin" {
		mode = 0o755
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)); err != nil {
		t.Fatal(err)
	}
}

func read(path ...string) string { return string(must(os.ReadFile(filepath.Join(path...)))) }

// names lists a folder.
func names(dir ...string) string {
	found, _ := fs.Glob(os.DirFS(filepath.Join(dir...)), "*")
	return strings.Join(found, " ")
}

// clone copies the files at the top of dir, which are those that are committed, to a new folder.
func clone(t *testing.T, dir string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "a clone")
	for _, entry := range must(os.ReadDir(dir)) {
		if !entry.IsDir() {
			write(t, filepath.Join(to, entry.Name()), read(dir, entry.Name()))
		}
	}
	return to
}

func reinstall(t *testing.T, dir string) (install.Outcome, error) {
	t.Helper()
	deps, err := install.Locked(dir)
	if err != nil {
		return install.Outcome{}, err
	}
	return deps.Install(t.Context())
}

// wantSameFiles fails unless the folders would get one pin.
func wantSameFiles(t *testing.T, a, b string) {
	t.Helper()
	var first, second bytes.Buffer
	if err := errors.Join(tree.Write(t.Context(), &first, a), tree.Write(t.Context(), &second, b)); err != nil {
		t.Fatal(err)
	}
	if changes := must(tree.Diff(&first, &second)); len(changes) > 0 {
		t.Errorf("the folders differ: %q", changes)
	}
}

// run runs npm or uv as a user would, in dir.
func run(t *testing.T, dir string, argv ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestParseReadsPackagesAndRefusesEverythingElse(t *testing.T) {
	for source, want := range map[string]string{
		"npm:left-pad": "npm:left-pad", "npm:@a/b@next": "npm:@a/b@next", "npm:a@>=1.2 <2 || 3.x": "npm:a@>=1.2 <2 || 3.x",
		"pypi:Mcp_Server.Git": "pypi:mcp-server-git", "pypi:a[x, y] == 1.0rc1": "pypi:a[x,y]==1.0rc1", "pypi:a@1.2": "pypi:a==1.2",
		"pypi:a@latest": "pypi:a", "pypi:a>=1, <2": "pypi:a>=1,<2", "pypi:a==1.*": "pypi:a==1.*",
	} {
		if spec, err := install.Parse(source); err != nil || spec.String() != want || !install.IsSource(source) {
			t.Errorf("%s gave %s, %v", source, spec, err)
		}
	}
	for _, source := range []string{
		"npm:", "npm:-g", "npm:user/repo", "npm:./here", "npm:a.tgz", "npm:a@b.tgz", "npm:a@..", "npm:a@git+ssh://h/r", "npm:a@file:b", "npm:a@npm:b",
		"pypi:-e .", "pypi:a @ https://h/a.whl", "pypi:a-1-py3-none-any.whl", "pypi:a\n-r b", "pypi:a==1 --hash=x", "pip:a", "a",
	} {
		_, err := install.Parse(source)
		wantError(t, err, "does not name a package in a registry")
	}
	for _, spec := range []install.Spec{{With: []string{"--index-url=x"}}, {Bin: "../sh"}, {Python: "./python"}} {
		spec.Registry, spec.Name = install.PyPI, "a"
		_, err := install.Create(t.Context(), filepath.Join(t.TempDir(), "a"), spec)
		wantError(t, err, "not")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("npm:@a/b@^1.2")
	f.Add("pypi:a[b,c]>=1,<2")
	f.Fuzz(func(t *testing.T, source string) {
		spec, err := install.Parse(source)
		if err != nil {
			return
		}
		if again, err := install.Parse(spec.String()); err != nil || !reflect.DeepEqual(again, spec) {
			t.Errorf("%q gave %#v, and then %#v, %v", source, spec, again, err)
		}
	})
}

func TestAnInstallThatFailsOrIsInterruptedLeavesNothing(t *testing.T) {
	r := start(t, "npm", "uv", "python3")
	r.Publish(installtest.NodeServer("greeter", "1.0.0"))
	r.Upload(installtest.PythonServer("greeter", "1.0.0"))
	project, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("NODE_DISABLE_COMPILE_CACHE", "1")
	dir := filepath.Join(project, "servers", "greeter")
	for _, registry := range []install.Registry{install.NPM, install.PyPI} {
		r.Intercept(nil)
		_, err := install.Create(t.Context(), dir, install.Spec{Registry: registry, Name: "absent"})
		wantError(t, err, "cannot install absent", "Check the package's name.")

		ctx, interrupt := context.WithCancel(t.Context())
		r.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
			isDownload := strings.Contains(req.URL.Path, "-1.0.0")
			if isDownload {
				interrupt()
				<-req.Context().Done()
			}
			return isDownload
		})
		if _, err := install.Create(ctx, dir, install.Spec{Registry: registry, Name: "greeter"}); !errors.Is(err, context.Canceled) {
			t.Errorf("an interrupted install from %s gave %v", registry, err)
		}
		if left := names(project) + names(temp); left != "" {
			t.Errorf("installs from %s left %s", registry, left)
		}
	}
}

func TestADownloadThatGoesOnIsStoppedAndLeavesNothing(t *testing.T) {
	r := start(t, "npm", "uv", "python3")
	node, python := installtest.NodeServer("greeter", "1.0.0"), installtest.PythonServer("greeter", "1.0.0")
	padding := strings.Repeat("x", 8<<20)
	node.Files["padding"], python.Files["a-padding"] = padding, padding
	r.Publish(node)
	r.Upload(python)
	var clones []string
	for _, spec := range []install.Spec{greeter, pythonGreeter} {
		dir, _ := create(t, spec)
		clones = append(clones, clone(t, dir))
	}

	install.LowerLimit(t, 4<<20)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("NODE_DISABLE_COMPILE_CACHE", "1")
	// Each download lacks its last bytes, so only the limit can end it.
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodGet || !strings.Contains(req.URL.Path, "-1.0.0") || req.URL.RawQuery != "" || req.Header.Get("Range") != "" {
			return false
		}
		whole := must(http.Get(r.URL() + req.URL.Path + "?whole"))
		defer whole.Body.Close()
		content := must(io.ReadAll(whole.Body))
		w.Write(content[:len(content)-100])
		http.NewResponseController(w).Flush()
		<-req.Context().Done()
		return true
	})
	for _, dir := range clones {
		before := names(dir)
		_, err := reinstall(t, dir)
		wantError(t, err, "more than 4 MiB")
		if left := names(temp) + names(os.Getenv("npm_config_cache"), "_cacache") + names(os.Getenv("UV_CACHE_DIR")); left != "" || names(dir) != before {
			t.Errorf("the folder holds %s, and elsewhere there is %q", names(dir), left)
		}
	}
}

func TestNoPathInAPackageLeadsOutOfItsFolder(t *testing.T) {
	r, outside := start(t, "npm", "uv", "python3"), t.TempDir()
	escape := strings.Repeat("../", 32) + outside[1:] + "/escaped"
	node := installtest.NodeServer("greeter", "1.0.0")
	node.Fields["bin"] = table{"greeter": "index.js", escape: "index.js"}
	r.Publish(node)
	create(t, greeter)

	inFile, inScript := installtest.PythonServer("in-file", "1.0"), installtest.PythonServer("in-script", "1.0")
	inFile.Files[escape], inScript.Scripts[escape] = "", "in_script:main"
	r.Upload(inFile, inScript)
	for _, name := range []string{"in-file", "in-script"} {
		project := t.TempDir()
		// uv may leave the entry out or refuse the wheel.
		if _, err := install.Create(t.Context(), filepath.Join(project, "a"), install.Spec{Registry: install.PyPI, Name: name}); err != nil && names(project) != "" {
			t.Errorf("%s left %s", name, names(project))
		}
	}
	if names(outside) != "" {
		t.Errorf("a package wrote %s", names(outside))
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, name := range []string{"HOME", "XDG_DATA_HOME", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	_, err := install.Newest(t.Context(), install.Spec{Registry: install.NPM, Name: "a"})
	wantError(t, err, "npm is needed", "Install Node.js")
	_, err = install.Newest(t.Context(), install.Spec{Registry: install.PyPI, Name: "a", Python: "3.12"})
	wantError(t, err, "needs Python 3.12", "uv python install 3.12")

	managed := filepath.Join(os.Getenv("UV_PYTHON_INSTALL_DIR"), "cpython-3.12.1-linux-x86_64-gnu", "bin", "python3.12")
	write(t, managed, "a program")
	_, err = install.Newest(t.Context(), install.Spec{Registry: install.PyPI, Name: "a", Python: "3.12"})
	wantError(t, err, "uv is needed", "Install uv")

	bin := filepath.Join(t.TempDir(), "bin")
	t.Setenv("PATH", bin)
	for version, want := range (table{"0.9.30": `uv 0.11.15 or later is needed`, "0.11.14": `is "0.11.14"`, "0.11.15": "was asked to pip"}) {
		write(t, filepath.Join(bin, "uv"), "#!/bin/sh\n[ $1 = --version ] && echo 'uv "+version+" (abc)' && exit\necho was asked to $1 >&2; exit 1")
		_, err = install.Newest(t.Context(), install.Spec{Registry: install.PyPI, Name: "a", Python: "3.12"})
		wantError(t, err, want)
	}
}

func TestARecordOfANewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "frock.install.json"), `{"version": 2, "package": "npm:a"}`)
	_, err := install.Locked(dir)
	wantError(t, err, "has version 2", "Upgrade frockhost.")
}
