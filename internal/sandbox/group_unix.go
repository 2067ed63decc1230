//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// detached returns the attributes that give a child a session of its own. The child then has no terminal, gets
// no Ctrl-C, and leads a process group that it cannot leave.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func killGroup(p *os.Process) {
	// The kill fails only if no process of the group is left.
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
}
