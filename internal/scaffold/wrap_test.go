package scaffold

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/manifest"
)

func TestDraftTakesTheVersionOfTheServersOwnPackage(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"package.json":        {Data: []byte(`{"version": "9.0.0"}`)},
		"s/package.json":      {Data: []byte(charset.Mark + `{"version": "1.2.3", "description": "A <b>."}`)},
		"s/dist/package.json": {Data: []byte(`{"type": "module"}`)},
		"s/dist/main.js":      {},
	}); err != nil {
		t.Fatal(err)
	}
	text, err := Server{Dir: dir, ID: "s", Command: []string{"node", filepath.Join(dir, "s/dist/main.js"), "/elsewhere"}}.Draft()
	if err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Parse("draft", text)
	if err != nil {
		t.Fatal(err)
	}
	if m.Version != "1.2.3" || m.Description != "A <b>." || !slices.Equal(m.Runtime.Command, []string{"node", "./s/dist/main.js", "/elsewhere"}) {
		t.Errorf("the draft is %s", text)
	}
}

func TestDraftLeavesOtherPackagesAlone(t *testing.T) {
	_, err := Server{Dir: "../../examples/plugins/guard", ID: "s", Command: []string{"node"}}.Draft()
	if err == nil || !strings.Contains(err.Error(), "manifest of a go package") {
		t.Errorf("got %v", err)
	}
}
