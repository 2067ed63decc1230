package edit

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
)

// withPackage opens the composition at path, and lists a package in it.
func withPackage(t *testing.T, path string) *Document {
	t.Helper()
	d, err := Open(path)
	must(t, err)
	_, err = d.Add(Package{Source: "builtin:files"})
	must(t, err)
	return d
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestAMissingCompositionIsMadeOnSavingAndNotBefore(t *testing.T) {
	for _, name := range []string{composition.FileName, "sub/frockhost.JSON"} {
		path := filepath.Join(t.TempDir(), name)
		d := withPackage(t, path)
		if _, err := os.Stat(path); err == nil || !d.IsNew() {
			t.Errorf("%s exists before it is saved", name)
		}
		must(t, d.Save())
		must(t, d.Remove("builtin:files"))
		must(t, d.Save())
		if got := contentOf(t, path); got != string(Starter(path)) {
			t.Errorf("adding and removing a package leaves\n%s", got)
		}
	}
}

func TestSavingNeverOverwritesALaterChange(t *testing.T) {
	for _, tt := range []struct{ opened, later string }{{"", "# mine"}, {"version: 1\n", "version: 1 # mine\n"}, {"version: 1\n", ""}} {
		path := filepath.Join(t.TempDir(), composition.FileName)
		if tt.opened != "" {
			must(t, os.WriteFile(path, []byte(tt.opened), 0o600))
		}
		d := withPackage(t, path)
		must(t, os.WriteFile(path, []byte(tt.later), 0o600))
		if err := d.Save(); err == nil || !strings.Contains(err.Error(), "run the command again") || contentOf(t, path) != tt.later {
			t.Errorf("got %v, and the file holds %q", err, contentOf(t, path))
		}
	}
}

func TestSavingKeepsALinkAndThePermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions, and links need a privilege")
	}
	t.Chdir(t.TempDir())
	must(t, os.Symlink("real.yaml", composition.FileName))
	must(t, withPackage(t, composition.FileName).Save()) // The link leads nowhere yet.
	must(t, os.Chmod("real.yaml", 0o640))
	d, err := Open(composition.FileName)
	must(t, err)
	must(t, d.Remove("builtin:files"))
	must(t, d.Save())

	info, err := os.Stat("real.yaml")
	must(t, err)
	if target, _ := os.Readlink(composition.FileName); target != "real.yaml" || info.Mode().Perm() != 0o640 || strings.Contains(contentOf(t, target), "builtin") {
		t.Errorf("the link leads to %q, with the mode %v", target, info.Mode())
	}
}

func TestEditsNameOnlyTheLinesThatChange(t *testing.T) {
	d := parsed(t, "version: 1\nsecrets: {}\npackages:\n- source: ./s\n  grants:\n    store: true\n- source: ./t\n")
	must(t, granting(Needs{TCP: []string{"db:1"}, Env: map[string]string{"A": "${secret:k}"}})(d))
	want := []Edit{
		{After: 1, Replaced: 1, Lines: []string{"secrets:", "  k: {env: K}"}},
		{After: 7, Lines: []string{`    tcp: ["db:1"]`, `    env: {A: "${secret:k}"}`}},
	}
	if got := d.Edits(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
