package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"
)

func TestChangesAreTakenBack(t *testing.T) {
	t.Chdir(t.TempDir())
	var c Changes
	err := errors.Join(os.WriteFile("old", []byte("a"), 0o600), os.Mkdir("kept", 0o700), os.WriteFile("kept/file", nil, 0o600),
		c.MakeFolder("x/y/"), c.Write("x/new", []byte("b")), c.Write("old", []byte("c")), c.Rename("old", "x/moved"),
		c.Change("kept/file", os.Remove), c.RemoveFolder("kept"))
	if err != nil {
		t.Fatal(err)
	}
	c.Undo()
	var left []string
	_ = fs.WalkDir(os.DirFS("."), ".", func(path string, _ fs.DirEntry, _ error) error {
		left = append(left, path)
		return nil
	})
	if old, _ := os.ReadFile("old"); string(old) != "a" || !slices.Equal(left, []string{".", "kept", "kept/file", "old"}) {
		t.Errorf("the folder holds %q, and old holds %q", left, old)
	}
}
