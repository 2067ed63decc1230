//go:build unix

package gitrepo

import (
	"os/exec"
	"syscall"
)

// detach gives cmd a session of its own. There ssh finds no terminal to prompt on, and one signal stops git with all
// the helpers that it has started.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
