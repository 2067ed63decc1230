package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/bundler"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

func cmdOnlyFrockhost(ts *testscript.TestScript, _ []string) {
	path, err := exec.LookPath("frockhost")
	ts.Check(err)
	ts.Setenv("PATH", filepath.Dir(path))
}

// A jsProject is a composition of one new js package.
type jsProject struct {
	*testing.T
	file, dir string
	opts      host.Options
}

func newJSProject(t *testing.T) *jsProject {
	root := t.TempDir()
	p := &jsProject{T: t, file: filepath.Join(root, composition.FileName), dir: filepath.Join(root, "words")}
	p.opts = host.Options{Bundler: bundler.Build, Sandbox: host.SandboxBestEffort, StateDir: filepath.Join(root, "state")}
	p.check(os.WriteFile(p.file, []byte("version: 1\npackages: []\n"), 0o600))
	_, err := scaffold.New(p.dir, "js", p.file)
	p.check(err)
	return p
}

func (p *jsProject) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// lock writes and pins a version of the package that counts n words in any text. It returns the path of the
// stored bundle.
func (p *jsProject) lock(n string) (stored string) {
	p.Helper()
	p.check(os.WriteFile(filepath.Join(p.dir, "words.ts"), []byte("export const words = () => Array("+n+")"), 0o600))
	_, err := host.Lock(p.Context(), p.file, &p.opts)
	p.check(err)
	script, _, err := bundler.Build(p.Context(), p.dir, "index.ts")
	p.check(err)
	_, hex, _ := strings.Cut(string(manifest.Sum(script)), ":")
	p.check(filepath.WalkDir(p.opts.StateDir, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, hex) {
			stored = path
		}
		return err
	}))
	return stored
}

// serves checks that a new host runs the version of the package that counts n words.
func (p *jsProject) serves(opts host.Options, n string) {
	p.Helper()
	h, err := host.Open(p.Context(), p.file, &opts)
	p.check(err)
	defer h.Close()
	run, err := h.Begin(p.Context(), nil)
	p.check(err)
	defer run.Close()
	res, err := run.Call(p.Context(), "count_words", []byte(`{"text": ""}`))
	p.check(err)
	if want := `{"words":` + n + `}`; res.Content != want {
		p.Fatalf("got %s, want %s", res.Content, want)
	}
}

func TestJSGenerations(t *testing.T) {
	p := newJSProject(t)
	oldest := p.lock("1")
	// A bundle that is already stored runs in a host that has no bundler.
	stored := p.opts
	stored.Bundler = nil
	p.serves(stored, "1")

	second := p.lock("2")
	script, err := os.ReadFile(second)
	p.check(err)
	p.check(os.Chmod(second, 0o600))
	p.check(os.WriteFile(second, bytes.Replace(script, []byte("Array(2)"), []byte("Array(9)"), 1), 0o600))
	if _, err := host.Open(t.Context(), p.file, &p.opts); err == nil || !strings.Contains(err.Error(), "does not hash to its pin") {
		t.Fatalf("a changed bundle gave %v", err)
	}
	stored.FallBack = true
	p.serves(stored, "1")

	state, err := host.OpenState(p.file, &p.opts)
	p.check(err)
	defer state.Close()
	var first string
	for g, err := range state.Generations(t.Context()) {
		p.check(err)
		if g.Status == "active" {
			first = g.ID
		}
	}
	p.lock("2") // Locking again restores the stored bundle.
	p.serves(p.opts, "2")
	_, err = host.Revert(t.Context(), p.file, first, &stored)
	p.check(err)
	p.serves(p.opts, "1")

	// gc removes the bundle that is no longer pinned, and no other.
	old := time.Now().Add(-48 * time.Hour)
	for _, path := range []string{oldest, second} {
		p.check(os.Chtimes(path, old, old))
	}
	_, err = state.GC(t.Context(), nil)
	p.check(err)
	if _, err := os.Stat(second); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the second bundle is kept: %v", err)
	}
	p.serves(stored, "1")
}
