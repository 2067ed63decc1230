package scaffold

import (
	"errors"
	"os"
	"testing"
)

func TestChangesAreTakenBack(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("a"), 0o600))
	var c Changes
	must(t, errors.Join(c.MakeFolder("x/y/"), c.Write("x/new", []byte("b")), c.Write("old", []byte("c"))))
	c.Undo()
	if entries, _ := os.ReadDir("."); len(entries) != 1 || read(t, "old") != "a" {
		t.Errorf("the folder holds %v", entries)
	}
}
