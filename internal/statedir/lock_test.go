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
		if fmt.Println(err); err == nil {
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

func TestUnlockTwiceSparesTheNextOwner(t *testing.T) {
	dir := t.TempDir()
	first, err := Lock(dir, "s")
	must(t, err)
	first()
	second, err := Lock(dir, "s")
	must(t, err)
	defer second()
	first()
	wantHeld(t, dir, "s", os.Getpid())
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
