package gitrepo

import (
	"encoding/pem"
	"errors"
	"io/fs"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/gittest"
)

// A fixture is a publisher's repository, and a user's state folder.
type fixture struct {
	*gittest.Repo
	t      *testing.T
	url    string
	state  string
	limits limits
	secure bool // secure has serve speak HTTPS.
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Repo: gittest.Init(t, t.TempDir()), t: t, state: t.TempDir(), limits: defaultLimits}
	f.url, f.limits.pause = "file://"+filepath.ToSlash(f.Dir), 0
	f.Git("config", "user.name", "test")
	f.Git("config", "user.email", "test@localhost")
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// commit commits files, given as names and contents in turn, and returns the commit.
func (f *fixture) commit(files ...string) string {
	f.t.Helper()
	gittest.Write(f.t, f.Dir, files...)
	f.Commit()
	return f.Git("rev-parse", "HEAD")
}

// object stores an object without any of git's checks, and returns its id.
func (f *fixture) object(kind, content string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "object")
	f.must(os.WriteFile(path, []byte(content), 0o600))
	return f.Git("hash-object", "-w", "--literally", "-t", kind, path)
}

// commitTree points the default branch at a new commit of tree.
func (f *fixture) commitTree(tree string) string {
	f.t.Helper()
	commit := f.Git("commit-tree", "-m", "By hand", tree)
	f.Git("update-ref", "HEAD", commit)
	return commit
}

func (f *fixture) remote(ref string) *Remote {
	r := New(f.state, f.url, ref)
	r.limits = f.limits
	return r
}

func (f *fixture) fetch(ref, commit string) (*Revision, error) {
	return f.remote(ref).Fetch(f.t.Context(), commit, func(r *Revision) error { return r.CheckLinks("pkg") })
}

// checkout fetches a commit and unpacks it.
func (f *fixture) checkout(ref, commit string) *Checkout {
	f.t.Helper()
	revision, err := f.fetch(ref, commit)
	f.must(err)
	c, err := revision.Checkout(f.t.Context())
	f.must(err)
	f.t.Cleanup(c.Remove)
	return c
}

func (f *fixture) wantFile(c *Checkout, name, want string) {
	f.t.Helper()
	got, err := os.ReadFile(filepath.Join(c.Root, name))
	if err != nil || string(got) != want {
		f.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

// leftBehind lists what the folder of revisions holds besides its own plumbing.
func (f *fixture) leftBehind() (names []string) {
	f.t.Helper()
	err := fs.WalkDir(os.DirFS(folderIn(f.state)), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && name != "." && name != "locks" && d.Name() != ".gitignore" {
			names = append(names, name)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		f.must(err)
	}
	return names
}

// wantRefusal checks that fetching a commit fails with each of parts, and leaves nothing behind.
func (f *fixture) wantRefusal(commit string, parts ...string) {
	f.t.Helper()
	_, err := f.fetch("", commit)
	wantError(f.t, err, parts...)
	if left := f.leftBehind(); len(left) > 0 {
		f.t.Errorf("left behind: %q", left)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// serve puts the repository on a loopback server, behind meddle.
func (f *fixture) serve(meddle func(w http.ResponseWriter, r *http.Request, backend http.Handler)) {
	f.t.Helper()
	program, err := exec.LookPath("git")
	f.must(err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + f.Dir, "GIT_HTTP_EXPORT_ALL=1"},
		Stderr: f.t.Output(), Logger: log.New(f.t.Output(), "", 0),
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, backend) }))
	if f.secure {
		server.StartTLS()
		authority := filepath.Join(f.t.TempDir(), "ca.pem")
		f.must(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
		f.t.Setenv("GIT_SSL_CAINFO", authority)
	} else {
		server.Start()
	}
	f.t.Cleanup(server.Close)
	f.t.Setenv("no_proxy", "*")
	f.url = server.URL + "/.git"
}

// script writes a shell script, and returns its path.
func (f *fixture) script(name, body string) string {
	f.t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		f.t.Skip("this test needs sh")
	}
	dir := f.t.TempDir()
	gittest.Write(f.t, dir, name, "#!/bin/sh\n"+body+"\n")
	return filepath.Join(dir, name)
}
