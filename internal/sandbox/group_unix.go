//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// detached gives the child a session of its own: it has no terminal, Ctrl-C
// reaches only the host, and it leads a process group that it cannot leave.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // fails only if none is left
}
