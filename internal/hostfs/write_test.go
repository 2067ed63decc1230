//go:build unix

package hostfs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteKeepsLinkAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(WriteAtomic(target, []byte("old")), os.Chmod(target, 0o640), os.Symlink("target", link), WriteAtomic(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(target)
	if err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(target); string(data) != "new" || info.Mode() != 0o640 {
		t.Errorf("the target holds %q with mode %v", data, info.Mode())
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Join(dir, "folder")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	err := WriteAtomic(folder, []byte("new"))
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
		t.Errorf("got the error %v and the files %v", err, entries)
	}
}
