// Package gittest runs real git for tests, with none of the user's settings.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Repo is a real git repository for a test, with none of the user's settings. Its methods fail the test on an
// error.
type Repo struct {
	Dir string
	t   *testing.T
}

// Init makes dir a repository with no commit, and gives the test an empty HOME. Without git it skips the test.
func Init(t *testing.T, dir string) *Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			// Setenv makes the test restore the variable when it ends.
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r := &Repo{Dir: dir, t: t}
	r.Git("init", "-b", "main")
	return r
}

// Git runs a git command in the repository, and returns what it prints.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...) //nolint:gosec // They are a test's.
	cmd.Dir = r.Dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit commits every file.
func (r *Repo) Commit() {
	r.t.Helper()
	r.Git("add", "-A")
	r.Git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Start")
}

// Write writes files in dir, given as names and contents in turn.
func Write(t *testing.T, dir string, files ...string) {
	t.Helper()
	for ; len(files) > 1; files = files[2:] {
		path := filepath.Join(dir, files[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[1]), 0o700); err != nil { //nolint:gosec // Some are scripts.
			t.Fatal(err)
		}
	}
}
