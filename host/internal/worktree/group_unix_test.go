//go:build unix

package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/frockhost/frockhost/internal/gittest"
)

// A terminal sends Ctrl-C to its foreground process group. So the test runs again as the leader of a process
// group of its own, and interrupts that group while git runs.
func TestGitSurvivesAnInterruptOfTheHostsGroup(t *testing.T) {
	const asLeader = "WORKTREE_TEST_LEADER"
	if os.Getenv(asLeader) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Dir = gittest.Init(t, t.TempDir()).Dir
		cmd.Env = append(os.Environ(), asLeader+"=1", "GORACE=atexit_sleep_ms=0")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	save := fmt.Sprintf("!kill -INT -%d && echo saved", os.Getpid())
	out, err := git{settings: []string{"alias.save", save}}.run(t.Context(), "save")
	must(t, err)
	equal(t, out, "saved")
	<-interrupted
}
