package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if _, err := ReadSmall(path, 1<<20); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, make([]byte, 2<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadSmall(path, 2<<20); err != nil || len(data) != 2<<20 {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	for path, want := range map[string]string{path: "limit of 1 MiB", dir: "is a directory", os.DevNull: "not a regular file"} {
		_, err := ReadSmall(path, 1<<20)
		if e, ok := errors.AsType[*fs.PathError](err); !ok || e.Path != path || !strings.Contains(e.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
