package blobs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/frockhost/frockhost/manifest"
)

const content = "a program"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored returns a store that holds content, and that blob's digest and path.
func stored(t *testing.T) (*Store, manifest.Digest, string) {
	t.Helper()
	s, err := Open(filepath.Join(t.TempDir(), "état du dépôt"))
	must(t, err)
	d, err := s.Put(strings.NewReader(content))
	must(t, err)
	path, err := s.path(d)
	must(t, err)
	return s, d, path
}

func wantIntact(t *testing.T, s *Store, d manifest.Digest) {
	t.Helper()
	f, err := s.Open(d)
	must(t, err)
	defer f.Close()
	opened, err := io.ReadAll(f)
	must(t, err)
	read, err := s.Read(d)
	must(t, err)
	if string(opened) != content || string(read) != content {
		t.Errorf("Open gives %q and Read gives %q, want %q", opened, read, content)
	}
	if left, _ := os.ReadDir(s.partial); len(left) > 0 {
		t.Errorf("partial files are left: %v", left)
	}
}

func wantRefused(t *testing.T, s *Store, d manifest.Digest, want error) {
	t.Helper()
	if f, err := s.Open(d); f != nil || !errors.Is(err, want) {
		t.Errorf("Open = %v, %v; want %v", f, err, want)
	}
	if data, err := s.Read(d); data != nil || !errors.Is(err, want) {
		t.Errorf("Read = %q, %v; want %v", data, err, want)
	}
}

func TestPutAndRemove(t *testing.T) {
	s, d, _ := stored(t)
	if d != manifest.Sum([]byte(content)) || !s.Has(d) {
		t.Errorf("digest %s, Has %v", d, s.Has(d))
	}
	wantIntact(t, s, d)
	must(t, s.Remove(d))
	must(t, s.Remove(d))
	if s.Has(d) {
		t.Error("Has a removed blob")
	}
	wantRefused(t, s, d, fs.ErrNotExist)
}

func TestTamperedBlobIsRefusedUntilPutRepairsIt(t *testing.T) {
	for name, plant := range map[string]func(path string) error{
		"one byte":  func(path string) error { return os.WriteFile(path, []byte("A program"), blobMode) },
		"emptied":   func(path string) error { return os.WriteFile(path, nil, blobMode) },
		"extended":  func(path string) error { return os.WriteFile(path, []byte(content+"\n"), blobMode) },
		"a folder":  func(path string) error { return os.MkdirAll(filepath.Join(path, "inner"), 0o700) },
		"a symlink": func(path string) error { return os.Symlink("elsewhere", path) },
	} {
		t.Run(name, func(t *testing.T) {
			s, d, path := stored(t)
			must(t, os.Remove(path))
			if err := plant(path); err != nil {
				t.Skip("this system cannot make it:", err)
			}
			wantRefused(t, s, d, ErrCorrupt)
			_, err := s.Put(strings.NewReader(content))
			must(t, err)
			wantIntact(t, s, d)
		})
	}
}

// A blob may be a running program. Writing to its file would fail with "text file busy", or corrupt the process.
func TestPutNeverWritesToAnExistingFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace an open file")
	}
	s, d, path := stored(t)
	held, err := s.Open(d)
	must(t, err)
	defer held.Close()
	first, err := held.Stat()
	must(t, err)
	sameAfterPut := func() bool {
		_, err := s.Put(strings.NewReader(content))
		must(t, err)
		now, err := os.Stat(path)
		must(t, err)
		return os.SameFile(first, now)
	}
	if !sameAfterPut() {
		t.Error("Put replaced an intact blob")
	}
	must(t, os.Chmod(path, 0o700))
	must(t, os.WriteFile(path, []byte("changed"), 0))
	if sameAfterPut() {
		t.Error("Put repaired a blob in place")
	}
}

func TestOpenGivesAReadOnlyProgram(t *testing.T) {
	s, d, path := stored(t)
	must(t, os.Chmod(path, 0o644)) // A CI cache restores files without their executable bit.
	f, err := s.Open(d)
	must(t, err)
	defer f.Close()
	if _, err := f.WriteString("x"); err == nil {
		t.Error("the file can be written")
	}
	info, err := f.Stat()
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode() != blobMode {
		t.Errorf("mode %v, want it executable and read-only", info.Mode())
	}
}

func TestMalformedDigestNamesNoFile(t *testing.T) {
	s, d, _ := stored(t)
	for _, bad := range []manifest.Digest{"", "sha256:", "sha256:..", "sha256:../sha256/" + manifest.Digest(d.Hex())} {
		if _, err := s.Read(bad); err == nil || s.Has(bad) || s.Remove(bad) == nil {
			t.Errorf("%q was taken for a digest", bad)
		}
	}
	wantIntact(t, s, d)
}

func TestFailedPutLeavesNothing(t *testing.T) {
	s, d, _ := stored(t)
	broken := errors.New("broken")
	if _, err := s.Put(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("Put: %v, want the reader's error", err)
	}
	if s.Has(manifest.Sum([]byte("half"))) {
		t.Error("the half that was read is stored")
	}
	wantIntact(t, s, d)
}

func TestConcurrentPutsIntoADeletedFolder(t *testing.T) {
	s, d, _ := stored(t)
	must(t, os.RemoveAll(filepath.Dir(s.whole)))
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			_, err := s.Put(strings.NewReader(content))
			if err := errors.Join(err, s.Check(d)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantIntact(t, s, d)
}

func TestOpenSweepsOnlyAbandonedFiles(t *testing.T) {
	s, _, _ := stored(t)
	dead, live := filepath.Join(s.partial, "dead"), filepath.Join(s.partial, "live")
	must(t, os.WriteFile(dead, nil, 0o600))
	must(t, os.WriteFile(live, nil, 0o600))
	must(t, os.Chtimes(dead, time.Time{}, time.Now().Add(-2*abandonedAfter)))
	_, err := Open(filepath.Dir(s.partial))
	must(t, err)
	if left, _ := os.ReadDir(s.partial); len(left) != 1 || left[0].Name() != "live" {
		t.Errorf("left %v, want only live", left)
	}
}
