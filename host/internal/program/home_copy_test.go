//go:build unix

package program

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestACopyFollowsNoLinkAndIsMadeOnce(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(
		os.MkdirAll(at("home/sub"), 0o700), os.WriteFile(at("home/sub/note"), []byte("kept"), 0o600),
		os.WriteFile(at("outside"), nil, 0o600), os.Symlink(at("outside"), at("home/link")), syscall.Mkfifo(at("home/pipe"), 0o600),
		CopyHome(at("home"), at("scratch/copy")),
		os.WriteFile(at("home/sub/note"), []byte("later"), 0o600),
		CopyHome(at("home"), at("scratch/copy")),
	)
	if err != nil {
		t.Fatal(err)
	}
	note, _ := os.ReadFile(at("scratch/copy/sub/note"))
	target, _ := os.Readlink(at("scratch/copy/link"))
	entries, _ := os.ReadDir(at("scratch/copy"))
	if string(note) != "kept" || target != at("outside") || len(entries) != 2 {
		t.Errorf("the copy has the note %q, a link to %q and the entries %v", note, target, entries)
	}
}
