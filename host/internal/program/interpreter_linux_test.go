package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerGetsThePythonBehindAShim(t *testing.T) {
	out, err := exec.Command("python3", "-c", `import sys; print("%d.%d" % sys.version_info[:2], sys.executable, end="")`).Output()
	if err != nil {
		t.Skipf("there is no python3; .ci/setup/packages.sh installs it: %v", err)
	}
	minor, python, _ := strings.Cut(string(out), " ")
	s, manager := newSpec(t, ""), t.TempDir()
	s.OneCall = false
	// Like pyenv's, these shims run a program of the manager's, which the sandbox does not show.
	shim := "=#!/bin/sh\nexec " + filepath.Join(manager, "libexec", "run") + ` "$@"`
	write(t, manager, "shims/python3"+shim, "shims/python"+minor+shim, "libexec/run=#!/bin/sh\nexec "+python+` "$@"`)
	t.Setenv("PATH", filepath.Join(manager, "shims"))
	for _, name := range []string{"PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	for name, want := range map[string]string{"python3": "ran", "python" + minor: "ran", filepath.Join(manager, "shims", "python3"): ""} {
		_, got := run(t, s, name, "-c", `import json; print("ran")`)
		equal(t, got, want)
	}
}

func TestAServerGetsTheNodeBehindAShim(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		t.Skipf("there is no node; .ci/setup installs it: %v", err)
	}
	s, manager := newSpec(t, ""), t.TempDir()
	s.OneCall = false
	// Like those of mise and Volta, this shim is a link to the manager, which needs a file that the sandbox does not show.
	write(t, manager, "bin/manager=#!/bin/sh\nexec "+filepath.Join(manager, "versions", "run")+` "$@"`, "versions/run=#!/bin/sh\nexec "+node+` "$@"`)
	shim := filepath.Join(manager, "bin", "node")
	if err := os.Symlink("manager", shim); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(shim))
	for name, want := range map[string]string{"node": "ran", shim: ""} {
		_, got := run(t, s, name, "-p", `"ran"`)
		equal(t, got, want)
	}
}

func TestAPythonThatAPackageCouldHaveWrittenIsNotAskedItsVersion(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	s := newSpec(t, "workspace: [{path: ./tools, access: write}]", "tools/python3=#!/bin/sh\n: > "+ran)
	s.OneCall, s.Argv = false, []string{"python3.99"}
	t.Setenv("PATH", filepath.Join(s.File.Dir(), "tools"))
	if err := Check(s); err == nil || !strings.Contains(err.Error(), "uv python install 3.99") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("the package's program ran unconfined")
	}
	ungranted := newSpec(t, "")
	ungranted.OneCall, ungranted.Argv = false, s.Argv
	if err := Check(ungranted); err == nil || !exists(ran) {
		t.Errorf("where no package can write it, the program did not run: %v", err)
	}
}
