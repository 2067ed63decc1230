package statedir

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPrepare(t *testing.T) {
	for _, tc := range []struct {
		name, folder string
		files        map[string]string // nil: the folder does not exist
		wantIgnore   string
		wantMode     os.FileMode
	}{
		{"new", "mes données/état", nil, "*\n", 0o700},
		{"empty", "state", map[string]string{}, "*\n", 0o700},
		{"half prepared", "state", map[string]string{".gitignore": ""}, "*\n", 0o700},
		{"default name, in use", DefaultName, map[string]string{"blob": "x"}, "*\n", 0o700},
		{"the user's own", "project", map[string]string{"main.go": "x"}, "", 0o755},
		{"the user's own ignore file", "project", map[string]string{".gitignore": "bin\n"}, "bin\n", 0o755},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), tc.folder)
			if tc.files != nil {
				must(t, os.Mkdir(dir, 0o755))
				must(t, os.Chmod(dir, 0o755))
			}
			for name, content := range tc.files {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			}
			must(t, Prepare(dir))
			must(t, Prepare(dir))
			if got, _ := os.ReadFile(filepath.Join(dir, ".gitignore")); string(got) != tc.wantIgnore {
				t.Errorf(".gitignore = %q, want %q", got, tc.wantIgnore)
			}
			info, err := os.Stat(dir)
			must(t, err)
			if got := info.Mode().Perm(); got != tc.wantMode && runtime.GOOS != "windows" {
				t.Errorf("mode = %o, want %o", got, tc.wantMode)
			}
		})
	}
}

func TestPrepareErrors(t *testing.T) {
	file := filepath.Join(t.TempDir(), "taken")
	must(t, os.WriteFile(file, []byte("keep"), 0o600))
	for dir, want := range map[string]string{"": "no name", file: "is a file", filepath.Join(file, "below"): "below"} {
		if err := Prepare(dir); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--state") {
			t.Errorf("Prepare(%q) = %v, want %q and a remedy", dir, err, want)
		}
	}
}
