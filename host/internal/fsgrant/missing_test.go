package fsgrant_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
)

func TestOnlyOrdinaryFoldersOfTheProjectAreMade(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "project")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(outside, filepath.Join(dir, "link")), os.Symlink("gone", filepath.Join(dir, "dangling"))); err != nil {
		t.Skip(err)
	}
	file, err := composition.Parse(filepath.Join(dir, composition.FileName), []byte("version: 1\nsecrets: {s: {file: keys/token}}\npackages: [{source: ./plugin}]"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"notes/daily": true, ".cache": true, "v1.2": true,
		"../beside": false, "link/through": false, "dangling/below": false, "notes.db": false, ".git/hooks": false, ".frockhost/x": false,
		"keys/token": false, "plugin/data": false, ".env": false, ".mcp.json/x": false, "frockhost.lock/x": false,
	} {
		path := filepath.Join(dir, name)
		err := fsgrant.MakeMissing(file, path, filepath.Join(dir, ".frockhost"))
		if _, missing := os.Stat(path); (missing == nil) != want || (err == nil) != want {
			t.Errorf("%s: made is %v, with the error %v", name, missing == nil, err)
		}
	}
}
