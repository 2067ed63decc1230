package sandbox

import (
	"os"
	"syscall"
)

// detached keeps Ctrl-C from reaching the child.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(p *os.Process) {
	// The kill fails only if the process has already ended.
	_ = p.Kill()
}
