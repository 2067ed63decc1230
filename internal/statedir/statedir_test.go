package statedir

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const ownerEnv = "STATEDIR_TEST_OWNER"

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerEnv); dir != "" {
		unlock, err := Lock(dir, "session")
		fmt.Println(err)
		if err == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
			unlock()
		}
		return
	}
	m.Run()
}

func wantHeld(t *testing.T, dir, name string, pid int) {
	t.Helper()
	_, err := Lock(dir, name)
	if held, ok := errors.AsType[*HeldError](err); !ok || held.PID != pid {
		t.Fatalf("Lock(%.20q) = %v, want it held by %d", name, err, pid)
	}
}

func TestLockEndsWithItsProcess(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	owner := exec.CommandContext(t.Context(), self)
	owner.Env = append(os.Environ(), ownerEnv+"="+dir)
	_, err = owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the owner said %q", line)
	}
	wantHeld(t, dir, "session", owner.Process.Pid)

	must(t, owner.Process.Kill())
	_ = owner.Wait()
	unlock, err := Lock(dir, "session")
	must(t, err)
	defer unlock()
	wantHeld(t, dir, "session", os.Getpid())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPrepare(t *testing.T) {
	for _, tc := range []struct {
		name, folder string
		files        map[string]string // files is nil if the folder does not exist beforehand.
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

func TestLockNamesAreText(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "state")
	for _, name := range []string{"", "a", "A", "../../out", "nul\x00", "CON", strings.Repeat("é", 5000)} {
		unlock, err := Lock(dir, name)
		must(t, err)
		defer unlock()
		wantHeld(t, dir, name, os.Getpid())
	}
	if entries, _ := os.ReadDir(root); len(entries) != 1 {
		t.Errorf("files outside the state folder: %v", entries)
	}
}

func TestLockExcludesWhileFilesComeAndGo(t *testing.T) {
	dir := t.TempDir()
	var owners, turns atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for turns.Load() < 500 {
				unlock, err := Lock(dir, "s")
				if _, held := errors.AsType[*HeldError](err); held {
					continue
				}
				if err != nil {
					t.Error(err)
					return
				}
				if owners.Add(1) != 1 {
					t.Error("two owners at once")
				}
				runtime.Gosched()
				turns.Add(1)
				owners.Add(-1)
				unlock()
			}
		})
	}
	wg.Wait()
	// Windows cannot remove a file that is open.
	if left, _ := os.ReadDir(filepath.Join(dir, "locks")); len(left) != 1 && runtime.GOOS != "windows" {
		t.Errorf("locks holds %v, want only .gitignore", left)
	}
}
