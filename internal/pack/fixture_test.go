package pack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func document(kind, entry string) string {
	return fmt.Sprintf(`{
  "schemaVersion": 1, "id": "demo", "version": "1.0.0",
  "runtime": {"kind": %q, "entry": %q},
  "permissions": ["store"],
  "tools": [{"name": "count", "description": "Counts.", "inputSchema": {"type": "object"}}]
}
`, kind, entry)
}

// A fixture is a folder with a package in demo/, and a packer for it.
type fixture struct {
	*Packer
	t        *testing.T
	root     string
	state    string
	member   composition.Member
	progress []string
	warnings []string
}

func newFixture(t *testing.T, folder string, files map[string]string) *fixture {
	t.Helper()
	f := &fixture{t: t, root: filepath.Join(t.TempDir(), folder)}
	f.member = composition.Member{Source: "./demo", Reference: composition.Reference{Dir: f.path("demo")}}
	for name, content := range files {
		f.write(name, content)
	}
	f.forget()
	return f
}

func execFixture(t *testing.T) *fixture {
	t.Helper()
	return newFixture(t, "repo", map[string]string{
		"demo/frock.json": document("exec", "bin/demo"),
		"demo/bin/demo":   "a program",
	})
}

// forget gives f a new packer and an empty blob store, as in a fresh clone.
func (f *fixture) forget() {
	f.state = f.t.TempDir()
	store, err := blobs.Open(f.state)
	f.must(err)
	f.Packer = &Packer{
		Blobs:    store,
		Progress: func(message string) { f.progress = append(f.progress, message) },
		Warn:     func(p composition.Problem) { f.warnings = append(f.warnings, p.Error()) },
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *fixture) read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	f.must(err)
	return string(data)
}

func (f *fixture) write(name, content string) {
	f.t.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) edit(name, from, to string) {
	f.t.Helper()
	content := f.read(name)
	if !strings.Contains(content, from) {
		f.t.Fatalf("%s has no %q", name, from)
	}
	f.write(name, strings.Replace(content, from, to, 1))
}

func (f *fixture) blobPath(d manifest.Digest) string {
	f.t.Helper()
	file, err := f.Blobs.Open(d)
	f.must(err)
	f.must(file.Close())
	return file.Name()
}

func (f *fixture) tamper(d manifest.Digest) {
	f.t.Helper()
	path := f.blobPath(d)
	f.must(os.Remove(path))
	f.must(os.WriteFile(path, []byte("tampered"), 0o500))
}

func (f *fixture) pin(platforms ...string) composition.Pin {
	f.t.Helper()
	pin, _, err := f.Pin(f.t.Context(), f.member, platforms)
	f.must(err)
	return pin
}

func (f *fixture) compare(pin composition.Pin) error {
	_, err := f.Compare(f.t.Context(), f.member, pin)
	return err
}

func (f *fixture) fromLock(pin composition.Pin) error {
	_, err := f.FromLock(f.t.Context(), f.member, pin)
	return err
}

func (f *fixture) fromSource() error {
	_, err := f.FromSource(f.t.Context(), f.member)
	return err
}

// wantProblem checks that err is a problem of f's package that says each of parts.
func (f *fixture) wantProblem(err error, parts ...string) {
	f.t.Helper()
	p, ok := errors.AsType[*composition.Problem](err)
	if !ok || p.Source != f.member.Source {
		f.t.Fatalf("got %#v, want a problem of %s", err, f.member.Source)
	}
	wantText(f.t, p.Error(), parts...)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}
