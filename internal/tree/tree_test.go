//go:build unix

package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

// files maps paths to contents. "-> TARGET" is a link, and a content that starts with "#!" is executable.
type files map[string]string

var server = files{"main.js": "run()", "bin/é x": "#!/bin/sh", "lib/a.js": "a", "lib.js": "", "lib/.bin/x": "-> ../../bin/é x"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) addTo(t testing.TB, dir string) string {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path)))
		switch target, isLink := strings.CutPrefix(content, "-> "); {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o700))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

func archiveOf(t testing.TB, dir string) []byte {
	t.Helper()
	var b bytes.Buffer
	must(t, Write(t.Context(), &b, dir))
	return b.Bytes()
}

func stored(t testing.TB, f files) (*blobs.Store, manifest.Digest) {
	t.Helper()
	store, err := blobs.Open(t.TempDir())
	must(t, err)
	d, err := store.Put(bytes.NewReader(archiveOf(t, f.addTo(t, t.TempDir()))))
	must(t, err)
	return store, d
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %s", err, part)
	}
}

// The lock of every wrapped server pins a hash of the archive, so the archive's format must never change.
func TestTheFormatIsFixed(t *testing.T) {
	got := archiveOf(t, files{"a/b": "#!", "a.c": "hi", "z": "-> ./a/"}.addTo(t, t.TempDir()))
	const want = "frockhost tree 1\n" + "f\x00\x03\x00\x00\x00\x02a.chi" + "x\x00\x03\x00\x00\x00\x02a/b#!" + "l\x00\x01\x00\x00\x00\x01za"
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnotherMachineGivesTheSameArchive(t *testing.T) {
	there := server.addTo(t, t.TempDir())
	files{
		"frock.json": "{}", ".npmrc": "token", "lib/.DS_Store": "x", ".git/HEAD": "x", "lib/__pycache__/a.pyc": "x",
		"node_modules/.package-lock.json": "{}", "node_modules/.cache/x": "x",
	}.addTo(t, there)
	must(t, os.MkdirAll(filepath.Join(there, "node_modules/@skipped"), 0o755))
	must(t, errors.Join(os.Chmod(filepath.Join(there, "main.js"), 0o664), os.Chmod(filepath.Join(there, "bin/é x"), 0o755)))
	if !bytes.Equal(archiveOf(t, there), archiveOf(t, server.addTo(t, t.TempDir()))) {
		t.Error("the archives differ")
	}
}

func TestWriteRefuses(t *testing.T) {
	for _, f := range []files{{"a/l": "-> ../../x"}, {"a/l": "-> /etc"}, {"here": "-> .", "a/l": "-> ../here/.."}} {
		wantError(t, Write(t.Context(), io.Discard, f.addTo(t, t.TempDir())), `the link "a/l" leads to`)
	}
	wantError(t, Write(t.Context(), io.Discard, files{`a\b`: ""}.addTo(t, t.TempDir())), "no backslash")

	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	wantError(t, Write(t.Context(), io.Discard, dir), `"pipe" is a socket, pipe or device`)

	dir = files{"a": "", "b": ""}.addTo(t, t.TempDir())
	must(t, errors.Join(os.Truncate(filepath.Join(dir, "a"), blobs.MaxSize/2), os.Truncate(filepath.Join(dir, "b"), blobs.MaxSize/2)))
	wantError(t, Write(t.Context(), io.Discard, dir), `with "b" the folder is larger than the limit of 1 GiB`)
}

func TestAChangedCopyIsNeverHandedOut(t *testing.T) {
	store, d := stored(t, server)
	dir := t.TempDir()
	root, err := Materialize(store, dir, d)
	must(t, err)
	for _, change := range []files{
		{"main.js": "ran()"}, {"lib/.bin/x": "-> ../a.js"}, {"lib": "gone"}, {"lib/__pycache__/a.pyc": "planted"},
		{"../" + d.Hex(): "-> " + server.addTo(t, t.TempDir())},
	} {
		change.addTo(t, root)
		if intact(root, d) {
			t.Errorf("%v goes unnoticed", change)
		}
		_, err = Materialize(store, dir, d)
		if err != nil || !intact(root, d) {
			t.Errorf("%v is not undone: %v", change, err)
		}
	}
	if got, err := os.ReadFile(filepath.Join(root, "lib/.bin/x")); string(got) != "#!/bin/sh" {
		t.Errorf("through the link: %q, %v", got, err)
	}

	files{"main.js": "ran()"}.addTo(t, root)
	must(t, store.Remove(d))
	if root, err := Materialize(store, dir, d); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no blob: %q, %v", root, err)
	}
}

func TestConcurrentCallersShareOneCopy(t *testing.T) {
	store, d := stored(t, server)
	dir := t.TempDir()
	var wg sync.WaitGroup
	opened := make([]*os.File, 8)
	for i := range opened {
		wg.Go(func() {
			root, err := Materialize(store, dir, d)
			if err == nil {
				opened[i], err = os.Open(filepath.Join(root, "main.js"))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	last, err := os.Stat(filepath.Join(dir, d.Hex(), "main.js"))
	must(t, err)
	for _, f := range opened {
		info, err := f.Stat()
		must(t, errors.Join(err, f.Close()))
		if !os.SameFile(info, last) {
			t.Error("a copy was replaced while in use")
		}
	}
}

func TestSweep(t *testing.T) {
	kept, unused := manifest.Sum([]byte("a")), manifest.Sum([]byte("b"))
	dir := files{kept.Hex() + "/x": "", unused.Hex() + "/x": "", "partial/x": ""}.addTo(t, t.TempDir())
	for _, run := range []struct {
		dry  bool
		left int
	}{{true, 3}, {false, 1}} {
		n, err := Sweep(dir, func(d manifest.Digest) bool { return d == kept }, run.dry)
		must(t, err)
		if left, _ := os.ReadDir(dir); n != 1 || len(left) != run.left {
			t.Errorf("dry %v: swept %d and left %v", run.dry, n, left)
		}
	}
	_, err := os.Stat(filepath.Join(dir, kept.Hex()))
	must(t, err)
}

// A process that is suspended while it unpacks a tree holds a lock and has half a copy. Other processes must not
// wait for it.
func TestAnUnpackingThatIsSuspendedDelaysNobody(t *testing.T) {
	store, d := stored(t, server)
	name := partialName()
	dir := files{name + "/main.js": "ru"}.addTo(t, t.TempDir())
	unlock, err := statedir.Lock(dir, name)
	must(t, err)
	defer unlock()
	survives := func() bool {
		root, err := Materialize(store, dir, d)
		if err != nil || !intact(root, d) {
			t.Fatalf("Materialize = %q, %v", root, err)
		}
		if n, err := Sweep(dir, func(manifest.Digest) bool { return false }, false); n != 1 || err != nil {
			t.Fatalf("Sweep = %d, %v", n, err)
		}
		_, err = os.Stat(filepath.Join(dir, name, "main.js"))
		return err == nil
	}
	if !survives() {
		t.Error("the work of a suspended process is gone")
	}
	unlock()
	if survives() {
		t.Error("the work of a killed process is left")
	}
}

func TestDiff(t *testing.T) {
	dir := server.addTo(t, t.TempDir())
	before := archiveOf(t, dir)
	files{"main.js": "ran()", "new\n": ""}.addTo(t, dir)
	must(t, errors.Join(os.Remove(filepath.Join(dir, "lib.js")), os.Chmod(filepath.Join(dir, "bin/é x"), 0o600)))
	got, err := Diff(bytes.NewReader(before), bytes.NewReader(archiveOf(t, dir)))
	must(t, err)
	if want := []string{`no longer executable: "bin/é x"`, `removed: "lib.js"`, `changed: "main.js"`, `added: "new\n"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestArgv(t *testing.T) {
	root := server.addTo(t, t.TempDir())
	got := Argv([]string{"node", "main.js", "./lib", "lib", ".", "--with=lib/a.js", "absent/x", "../x", "/bin", ""}, root)
	want := []string{"node", root + "/main.js", root + "/lib", "lib", root, "--with=" + root + "/lib/a.js", "absent/x", "../x", "/bin", ""}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInterpreter(t *testing.T) {
	root := files{"a": "#!/usr/bin/env -S node --x\r\n", "b": "#! /bin/sh", "c": "\x7fELF x"}.addTo(t, t.TempDir())
	for program, want := range map[string]string{"python3": "python3", "./a": "node", "b": "/bin/sh", "c": ""} {
		if got := Interpreter([]string{program, "a"}, root); got != want {
			t.Errorf("%s: got %q, want %q", program, got, want)
		}
	}
}

func record(k kind, name, content string) string {
	head, _ := binary.Append(nil, binary.BigEndian, header{k, uint16(len(name)), uint32(len(content))})
	return string(head) + name + content
}

var badArchives = map[string]string{
	"frockhost tree 2\n":                                           "upgrade frockhost",
	"\x7fELF":                                                      "not an archive",
	firstLine + "f\x00":                                            "damaged",
	firstLine + record(plain, "a", "xy")[:9]:                       `ends inside "a"`,
	firstLine + record(plain, "../a", ""):                          "not a path inside",
	firstLine + record('d', "a", ""):                               "neither a file nor a link",
	firstLine + record(link, "a", ".."):                            "leads out",
	firstLine + record(plain, "a", "") + record(plain, "a", ""):    "out of order",
	firstLine + record(link, "a", ".") + record(link, "a/b", ".."): "inside a file or link",
}

func TestBadArchivesAreRefused(t *testing.T) {
	for archive, want := range badArchives {
		wantError(t, extract(strings.NewReader(archive), filepath.Join(t.TempDir(), "copy")), want)
	}
}

// FuzzRead checks that an archive which read accepts is the only encoding of its entries, and that no entry
// leads out of the tree.
func FuzzRead(f *testing.F) {
	f.Add(string(archiveOf(f, server.addTo(f, f.TempDir()))))
	for archive := range badArchives {
		f.Add(archive)
	}
	f.Fuzz(func(t *testing.T, archive string) {
		again := firstLine
		err := read(strings.NewReader(archive), func(e entry, content io.Reader) error {
			if !filepath.IsLocal(e.path) || !filepath.IsLocal(filepath.Join(filepath.Dir(e.path), e.target)) {
				t.Errorf("%+v leads out", e)
			}
			data, err := io.ReadAll(content)
			again += record(e.kind, e.path, string(data))
			return err
		})
		if err == nil && again != archive {
			t.Errorf("%q reads as %q", archive, again)
		}
	})
}

// BenchmarkMaterialize times the hashing of an unpacked tree that precedes each start of a server, for 4,000
// files of 6 KiB.
func BenchmarkMaterialize(b *testing.B) {
	f := files{}
	for i := range 4000 {
		f[fmt.Sprintf("node_modules/%d/%d.js", i/10, i)] = strings.Repeat("x", 6<<10)
	}
	store, d := stored(b, f)
	dir := b.TempDir()
	_, err := Materialize(store, dir, d)
	must(b, err)
	for b.Loop() {
		_, err := Materialize(store, dir, d)
		must(b, err)
	}
}
