package install_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/install/installtest"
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
