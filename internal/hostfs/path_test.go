package hostfs

import (
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	for _, tc := range []struct{ dir, path, name string }{ // An empty name means that path is outside dir.
		{"/a", "/a", "."},
		{"/a", "/a/b/c", "b/c"},
		{"/a", "/a/..b", "..b"},
		{"/", "/a", "a"},
		{"a", "a/b", "b"},
		{"/a", "/ab", ""},
		{"/a/b", "/a", ""},
		{"/a", "a/b", ""},
	} {
		dir, path, want := filepath.FromSlash(tc.dir), filepath.FromSlash(tc.path), tc.name != ""
		if name, ok := Below(dir, path); ok != want || ok && filepath.ToSlash(name) != tc.name {
			t.Errorf("Below(%q, %q) = %q, %v", dir, path, name, ok)
		}
		if Within(path, "other", dir) != want || WithinClean(tc.path, "other", tc.dir) != want {
			t.Errorf("%q is in %q: want %v from both", path, dir, want)
		}
	}
	if Within("/a/../b", "/a") {
		t.Error("a path that climbs out of a folder is within it")
	}
}
