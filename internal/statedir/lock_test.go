package statedir

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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
