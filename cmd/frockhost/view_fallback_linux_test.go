package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// inOwnMounts runs a script in namespaces of its own, in which it can take /dev/fuse away or mount a file
// system that has no extended attributes.
func inOwnMounts(t *testing.T, composition, script string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "frockhost.yaml"), []byte(composition), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, realProgram(t))
	cmd.Dir, cmd.Env = dir, environment(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

const shellInProject = `version: 1
packages:
  - source: builtin:command
    grants: {workspace: [{path: ., access: write}], commands: {sh: {argv: [sh, -c], args: true}}}
`

// tryWrites is a script in which a sandboxed command writes an existing file, a new file, and a new file in a
// subfolder.
const tryWrites = `mkdir sub && touch old && "$0" lock >/dev/null &&
	"$0" call run_command '{"name": "sh", "args": ["echo x >old; echo x >sub/new; echo x >new"]}'
	echo "written:" $(grep -lsx x old sub/new new) .`

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func TestWithoutFUSEDoctorAndErrorsNameTheRemedy(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	const noDevice = "! test -e /dev/fuse || mount --bind /dev/null /dev/fuse || exit; "
	wantAll(t, inOwnMounts(t, shellInProject, noDevice+`"$0" doctor`), "NO  views", "warn FUSE: not available", "chmod 666 /dev/fuse")
	wantAll(t, inOwnMounts(t, shellInProject, noDevice+tryWrites), "written: old sub/new .", "frockhost: without FUSE", "chmod 666 /dev/fuse")
}

func TestWhereNoFileCanBeMarkedNoneIsMadeBesideTheComposition(t *testing.T) {
	needViews(t)
	t.Parallel()
	wantAll(t, inOwnMounts(t, shellInProject, tryWrites), "written: old sub/new new .")
	const onRamfs = `export FROCKHOST_STATE=$PWD/state; mkdir ram && mount -t ramfs none ram && cp frockhost.yaml ram && cd ram || exit; `
	wantAll(t, inOwnMounts(t, shellInProject, onRamfs+tryWrites), "written: old sub/new .")
}
