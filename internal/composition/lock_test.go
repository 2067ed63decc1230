package composition

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/manifest"
)

func sampleLock(t testing.TB) *Lock {
	pin := NewPin("./a", newManifest(t, "a", tools("write", "read"), postHook, `"permissions": ["store", "http"]`))
	pin.Artifacts = map[string]manifest.Digest{"linux/amd64": manifest.Sum([]byte("l")), "darwin/arm64": manifest.Sum([]byte("d"))}
	pin.Build = &Build{Recipe: 1, Go: "go1.26.0"}
	return &Lock{Version: lockVersion, Project: "abcdefgh23456789", Packages: []Pin{pin, NewPin("builtin:files", newManifest(t, "files", tools("list")))}}
}

func encoded(t testing.TB, l *Lock) string {
	t.Helper()
	data, err := l.encode()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestLockSurvivesSaveAndLoad(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "frockhost.lock")
	if _, err := LoadLock(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("no lock yet: %v", err)
	}
	shuffled := sampleLock(t)
	slices.Reverse(shuffled.Packages[0].Tools)
	slices.Reverse(shuffled.Packages)
	if err := shuffled.Save(path); err != nil {
		t.Fatal(err)
	}
	got, err := LoadLock(path)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got, sampleLock(t))
	equal(t, got.Platforms(), []string{"darwin/arm64", "linux/amd64"})
	if pin, ok := got.Find("builtin:files"); !ok || pin.ID != "files" {
		t.Errorf("Find = %v, %v", pin, ok)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("files left: %v", entries)
	}
}

func TestSaveLeavesAnEqualLockAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "frockhost.lock")
	l := sampleLock(t)
	checkedOut := "\ufeff" + strings.ReplaceAll(encoded(t, l), "\n", "\r\n")
	if err := os.WriteFile(path, []byte(checkedOut), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := LoadLock(path)
	equal(t, err, nil)
	equal(t, loaded, l)

	equal(t, l.Save(path), nil)
	equal(t, mustRead(t, path), checkedOut)

	l.Packages[0].Manifest = "junk"
	if l.Save(path) == nil {
		t.Error("saved a lock that could not be loaded")
	}
	equal(t, mustRead(t, path), checkedOut)

	l.Packages = l.Packages[1:]
	equal(t, l.Save(path), nil)
	equal(t, mustRead(t, path), encoded(t, l))
}

func TestBadLocks(t *testing.T) {
	good := encoded(t, sampleLock(t))
	edit := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	for _, c := range []struct{ source, want string }{
		{"", "invalid JSON"},
		{good[:len(good)/2], "invalid JSON"},
		{good + "{}", "invalid JSON"},
		{"{}", `"version" must be from 1 to 2`},
		{edit("abcdefgh", "../"), `"project" must be`},
		{`{"packages": {"new": "shape"}, "version": 3}`, "has version 3, and this frockhost reads only up to version 2; upgrade"},
		{edit("  \"project", "<<<<<<< HEAD\r\n  \"project"), "x.lock:3:1: the lock has an unresolved merge conflict"},
		{edit(`"id"`, `"ID"`), `x.lock:7:7: unknown field "ID"`},
		{edit(`"id": "a"`, `"id": "a", "id": "b"`), "duplicate"},
		{edit(`"id": "a"`, `"id": 1`), `unexpected value at "/packages/0/id"`},
		{edit(`"id": "a"`, `"id": ""`), "is not a package id"},
		{edit("builtin:files", "./a"), "pinned twice"},
		{edit(`"manifest": "sha256:`, `"manifest": "sha256:0`), `package "./a": manifest: `},
		{edit(`amd64": "sha256:`, `amd64": "sha256:../`), "artifact for linux/amd64"},
		{edit("linux/amd64", "linux"), "is not a platform"},
	} {
		if _, err := parseLock("x.lock", []byte(c.source)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestChanges(t *testing.T) {
	old := sampleLock(t)
	equal(t, old.Changes(sampleLock(t)), nil)
	equal(t, old.Changes(nil), []string{
		"a: added at 1.0.0, from ./a",
		"a: gains tools read, write",
		"a: gains hook tools/post-execute",
		"a: gains permissions http, store",
		"files: added at 1.0.0, from builtin:files",
		"files: gains tool list",
	})

	pin := NewPin("./a", newManifest(t, "a", tools("read", "erase"), `"permissions": ["store", "tcp"]`))
	pin.Version = "2.0.0\x1b"
	pin.Artifacts = map[string]manifest.Digest{"linux/amd64": manifest.Sum([]byte("new")), "linux/arm64": manifest.Sum(nil)}
	pin.Build = &Build{Recipe: 1, Go: "go1.26.1"}
	equal(t, (&Lock{Packages: []Pin{pin}}).Changes(old), []string{
		`a: version changed from 1.0.0 to 2.0.0\x1b`,
		"a: manifest changed",
		"a: code changed for linux/amd64",
		"a: toolchain changed from go1.26.0 to go1.26.1",
		"a: gains platform linux/arm64",
		"a: loses platform darwin/arm64",
		"a: gains tool erase",
		"a: loses tool write",
		"a: loses hook tools/post-execute",
		"a: gains permission tcp",
		"a: loses permission http",
		"files: removed (was 1.0.0, from builtin:files)",
		"files: loses tool list",
	})
}

func FuzzLock(f *testing.F) {
	f.Add(encoded(f, sampleLock(f)))
	f.Add(`{"version": 1}`)
	f.Fuzz(func(t *testing.T, source string) {
		l, err := parseLock("x.lock", []byte(source))
		if err != nil {
			return
		}
		again, err := parseLock("x.lock", []byte(encoded(t, l)))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, encoded(t, again), encoded(t, l))
		equal(t, again.Changes(l), nil)
	})
}

func TestTheLargestLockFitsItsLimits(t *testing.T) {
	pin := sampleLock(t).Packages[0]
	pin.Tools = nil
	for i := range 256 {
		pin.Tools = append(pin.Tools, fmt.Sprintf("t%063d", i))
	}
	var l Lock
	for i := range maxPackages {
		pin.Source = fmt.Sprintf("./p%d", i)
		l.Packages = append(l.Packages, pin)
	}
	data, err := l.encode()
	if err != nil || len(data) > maxLockSize || schema.ExceedsValues(data, maxLockValues) {
		t.Errorf("a lock of %d bytes could not be read again (%v)", len(data), err)
	}
}
