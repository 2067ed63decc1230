//go:build unix

package install_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/install/installtest"
)

var pythonGreeter = install.Spec{Registry: install.PyPI, Name: "greeter"}

func pythonServerWith(metadata ...string) installtest.Wheel {
	w := installtest.PythonServer("greeter", "1.0", "hello")
	w.Metadata = metadata
	return w
}

func TestNoCodeOfAPythonPackageOrOfTheProjectRuns(t *testing.T) {
	r, ran, project := start(t, "uv", "python3"), t.TempDir(), t.TempDir()
	mark := func(name string) string { return fmt.Sprintf("import os; open(%q, 'w')\n", filepath.Join(ran, name)) }
	r.UploadSource("built", "1.0", table{
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'setup'\nbackend-path = ['.']\n", "setup.py": mark("setup"),
	})
	w := pythonServerWith()
	w.Files["early.pth"] = mark("pth")
	r.Upload(w)

	venv := filepath.Join(project, ".venv")
	write(t, filepath.Join(venv, "pyvenv.cfg"), "home = /usr/bin\n")
	write(t, filepath.Join(venv, "bin", "python3"), "#!/bin/sh\ntouch "+filepath.Join(ran, "venv")+"\nexit 1\n")
	projects := installtest.Start(t)
	write(t, filepath.Join(project, "uv.toml"), fmt.Sprintf("[[index]]\nurl = %q\n", projects.URL()+"/simple/"))
	write(t, filepath.Join(project, ".python-version"), "3.99\n")
	path, python := os.Getenv("PATH"), must(exec.LookPath("python3"))
	t.Chdir(project)
	for name, value := range (table{
		"PATH": filepath.Join(venv, "bin") + ":" + path, "VIRTUAL_ENV": venv, "TMPDIR": project, "UV_NO_CONFIG": "0", "XDG_CONFIG_HOME": t.TempDir(),
	}) {
		t.Setenv(name, value)
	}

	_, err := install.Create(t.Context(), "built", install.Spec{Registry: install.PyPI, Name: "built"})
	wantError(t, err, "built==1.0 has no usable wheels", "Only wheels are installed")
	server := must(install.Create(t.Context(), "greeter", pythonGreeter))
	if names(ran) != "" || projects.Requests() > 0 {
		t.Fatalf("these ran: %q, and the project's index got %d requests", names(ran), projects.Requests())
	}

	call(t, "greeter", server)
	out, _ := run(t, project, "uv", "pip", "install", "built")
	more, _ := run(t, "/", "uv", "pip", "install", "--config-file="+filepath.Join(project, "uv.toml"), "--python="+python, "--target="+t.TempDir(), "built")
	if names(ran) != "pth setup venv" || projects.Requests() == 0 {
		t.Errorf("the server and uv itself ran %q:\n%s%s", names(ran), out, more)
	}
}

func TestRequirementsThatCouldRunCodeAreRefused(t *testing.T) {
	hash := " --hash=sha256:" + strings.Repeat("a", 64)
	for line, want := range (table{
		"--index-url https://example.com":        `requirements.txt:4 cannot be installed safely: "--index-url" is an option`,
		"-e .":                                   "is an option",
		"b @ https://example.com/b.whl" + hash:   "comes from a URL or a file",
		"git+https://example.com/b":              "comes from a URL or a file",
		"./b" + hash:                             "comes from a URL or a file",
		"b==1.tar.gz" + hash:                     "is not of the form",
		"b>=1" + hash:                            "is not of the form",
		"b==1 --no-binary=b" + hash:              "is not of the form",
		"b==1 ; os_name == 'a' -r other" + hash:  "is not of the form",
		"b==1 ; os_name == '${HOME}'" + hash:     "is not of the form",
		"b==1":                                   "has no hash",
		"b==1 ; os_name != 'nt'" + hash + " # c": "needs Python 3.99",
	}) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "frock.install.json"), `{"version": 1, "package": "pypi:a", "python": "3.99"}`)
		write(t, filepath.Join(dir, "requirements.txt"), "# A comment.\r\na==1 \\\r\n"+hash+"\r\n"+line)
		_, err := reinstall(t, dir)
		wantError(t, err, want)
	}
}

func TestWheelsGiveTheSameFilesOnEveryMachine(t *testing.T) {
	r := start(t, "uv", "python3")
	w := pythonServerWith("Provides-Extra: loud", "Requires-Dist: voice; extra == 'loud'")
	w.Files["README.md"], w.Files["greeter-1.0.data/scripts/old-style"] = "of greeter", "#!python\nimport greeter, voice, added\ngreeter.main()\n"
	r.Upload(w, installtest.Wheel{Name: "voice", Version: "1.0", Files: table{"voice.py": "", "README.md": "of voice"}},
		installtest.Wheel{Name: "added", Version: "1.0", Files: table{"added.py": ""}})
	r.UploadSource("voice", "1.0", table{"setup.py": ""})
	dir, server := create(t, install.Spec{Registry: install.PyPI, Name: "greeter", Extras: []string{"loud"}, With: []string{"added>=1"}, Bin: "old-style"})
	wantText(t, call(t, dir, server), "greeter 1.0")
	site := filepath.Join(dir, "site-packages")
	if got := names(site, "bin") + "; " + read(site, "README.md"); got != "old-style; of voice" {
		t.Errorf("got %s", got)
	}
	wantText(t, read(site, "bin", "old-style"), "#!/usr/bin/env python3\n")
	if must(install.Locked(dir)).PerPlatform() {
		t.Errorf("pure wheels need a pin for each platform:\n%s", read(dir, "requirements.txt"))
	}

	r.Setenv()
	t.Setenv("UV_LINK_MODE", "symlink")
	t.Setenv("UV_NO_INSTALLER_METADATA", "1")
	fresh := clone(t, dir)
	must(reinstall(t, fresh))
	wantSameFiles(t, dir, fresh)

	r.Setenv()
	w.Files["README.md"] = "changed"
	r.Upload(w)
	_, err := reinstall(t, clone(t, dir))
	wantError(t, err, "not the one that was locked")
}

func TestEachPlatformGetsItsOwnWheels(t *testing.T) {
	r := start(t, "uv", "python3")
	r.Upload(pythonServerWith("Requires-Dist: core", "Requires-Dist: mac-only; sys_platform == 'darwin'"),
		installtest.Wheel{Name: "mac-only", Version: "1.0", Files: table{"mac_only.py": ""}})
	for _, platform := range []string{"manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "manylinux_2_34_x86_64", "macosx_11_0_arm64"} {
		r.Upload(installtest.Wheel{Name: "core", Version: "1.0", Tag: "cp38-abi3-" + platform, Files: table{"core.so": platform}})
	}
	dir, _ := create(t, pythonGreeter)
	deps := must(install.Locked(dir))
	if !deps.PerPlatform() {
		t.Error("native wheels share one pin")
	}
	for p, want := range map[install.Platform]string{{OS: "darwin", Arch: "arm64"}: "macosx_11_0_arm64", {OS: "linux", Arch: "amd64"}: "manylinux_2_17_x86_64"} {
		to := t.TempDir()
		if err := deps.InstallFor(t.Context(), to, p); err != nil {
			t.Fatal(err)
		}
		if files := names(to, "site-packages"); read(to, "site-packages", "core.so") != want || strings.Contains(files, "mac_only") != (p.OS == "darwin") {
			t.Errorf("%s gets %s, with the wheel for %s", p, files, read(to, "site-packages", "core.so"))
		}
	}
	err := deps.InstallFor(t.Context(), t.TempDir(), install.Platform{OS: "windows", Arch: "amd64"})
	if _, ok := errors.AsType[*install.UnsupportedError](err); !ok {
		t.Errorf("Windows got %v", err)
	}
	wantError(t, err, "core==1.0 has no wheel")
}

func TestAPackageForAnotherPythonSaysSo(t *testing.T) {
	r := start(t, "uv", "python3")
	w := pythonServerWith()
	w.Python = ">=3.99"
	r.Upload(w)
	_, err := install.Create(t.Context(), filepath.Join(t.TempDir(), "a"), pythonGreeter)
	wantError(t, err, "Python>=3.99", "uv python install")
}

func TestAPackageMayNeedAPatchReleaseOfPython(t *testing.T) {
	r := start(t, "uv", "python3")
	spec := pythonGreeter
	spec.Python = must(run(t, "/", "python3", "-c", "import sys; print(*sys.version_info[:2], sep='.', end='')"))
	python := must(install.FindPython(t.Context(), spec.Python, func(string) bool { return true }))
	w := installtest.PythonServer("greeter", "2.0", "hello")
	w.Python = ">=" + must(run(t, "/", python, "-c", "import sys; print(*sys.version_info[:3], sep='.', end='')"))
	r.Upload(pythonServerWith(), w)
	dir, server := create(t, spec)
	fresh := clone(t, dir)
	must(reinstall(t, fresh))
	wantText(t, call(t, fresh, server), "greeter 2.0")
}

func TestALockThatIsALinkToAnotherFileIsNotQuoted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "server")
	write(t, filepath.Join(dir, "frock.install.json"), `{"version": 1, "package": "pypi:a", "python": "3.99"}`)
	for target, want := range (table{"../credentials": "is a link that leads out", "own.txt": "tulip"}) {
		write(t, filepath.Join(dir, target), "token=tulip\n")
		link := filepath.Join(dir, "requirements.txt")
		if err := errors.Join(os.RemoveAll(link), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
		_, err := reinstall(t, dir)
		wantError(t, err, want)
	}
}
